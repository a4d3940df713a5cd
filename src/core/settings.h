/* One immutable reading of the configuration, shared between threads. Durations are microseconds
 * and sizes are bytes. */
#pragma once
#include "base/arena.h"
#include "core/credentials.h"
#include "core/listen_address.h"
#include "core/routing.h"

enum compat { COMPAT_NONE, COMPAT_BUCKETLESS, COMPAT_DOUBLED_BUCKET };
enum warm_level { WARM_NONE, WARM_METADATA, WARM_FOOTERS, WARM_DATA };

/* Indexed by their enums. */
extern const char *const DIALECT_NAMES[2], *const COMPAT_NAMES[3], *const WARM_LEVEL_NAMES[4];

/* Decoded once and never normalised. Either may be empty. */
struct object_name {
    struct str bucket, key;
};

/* Reads "oss://bucket/key", or the same with s3, s3a or s3n. The key is taken literally. */
bool object_name_parse(struct str uri, struct object_name *name);

/* A bucket and a key prefix with no slash at either end. `bucket` is NULL when not set. */
struct location {
    char *bucket, *prefix;
};

static inline bool location_in_bucket(struct location location, struct str bucket) {
    return location.bucket && str_eq(str_from(location.bucket), bucket);
}

/* What follows `location` in the name's key, by whole segments; absent if it lies elsewhere. */
struct str path_below(struct location location, struct object_name name);

struct table_rule {
    char *glob; /* of "database.table" */
    struct location location;
    enum warm_level warm;
    uint64_t quota; /* for each matching table; 0 for none */
    bool cache, pin, event_triggered;
};

/* A key that engines may sign with. */
struct catalog_key {
    struct credentials *credentials;
    bool uses_role; /* a local key: the store sees the catalog's role instead */
};

/* A source of temporary credentials. Strings are NULL unless set. */
struct role_settings {
    enum role_provider {
        ROLE_NONE,
        ROLE_ECS,
        ROLE_URI,
        ROLE_OIDC,
        ROLE_AWS_IMDS,
        ROLE_AWS_CONTAINER,
        ROLE_AWS_WEB_IDENTITY,
        ROLE_FILE,
    } provider;
    char *endpoint; /* of the metadata service or STS, or the credentials URI */
    char *name, *role_arn, *oidc_provider_arn, *session_name, *token_file, *file;
};

/* The first is NULL. */
extern const char *const ROLE_PROVIDER_NAMES[ROLE_FILE + 1];

/* A Paimon REST catalog. `uri` is NULL when there is none; other strings are NULL unless set. */
struct rest_settings {
    char *uri;
    struct listen_address listen; /* `text` is NULL on a host that only opens tokens */
    char *advertise;              /* always set */
    char *seal_key_file;
    struct seal_keys *seal_keys; /* its contents */
    char *warehouse;             /* the catalog's name for itself, sent to /v1/config */
    char *bearer_token;          /* the daemon's own */
    struct credentials *dlf_key; /* likewise */
    char *dlf_region;
    enum dlf_signing { DLF_SIGNING_DEFAULT, DLF_SIGNING_OPENAPI } dlf_signing;
};

struct catalog_option {
    char *name, *value;
};

struct catalog {
    char *name;
    struct location warehouse;
    uint64_t store_id; /* the same across restarts for the same origin */
    unsigned formats;  /* a bit for each enum table_format */
    enum dialect dialect;
    enum compat compat;
    struct routing *routing;
    struct catalog_option *options; /* those that route, to merge with vended ones */
    size_t option_count;
    struct credentials *own_key; /* from `options`, or NULL; also the first of `keys` */
    struct catalog_key *keys;
    size_t key_count;
    struct role_settings role;
    struct rest_settings rest;
    struct table_rule *tables;
    size_t table_count;
};

struct settings {
    refcount refs;
    struct listen_address *listen;
    size_t listen_count;
    char **host_names;
    size_t host_name_count;
    unsigned workers;
    unsigned max_connections;
    int64_t idle_timeout;
    int64_t drain_timeout;
    char *access_log; /* NULL for none */
    struct {
        struct listen_address listen;
        char *token_file;
        char *token; /* its contents, or NULL */
    } admin;
    struct {
        char **dirs;
        size_t dir_count;
        uint64_t capacity, memory;
        uint64_t reserve; /* free space to leave on each disk */
        int64_t lease;
        bool head;
    } cache;
    struct {
        char *ca_file; /* NULL for the system's */
        int64_t connect_timeout, stall_timeout;
    } upstream;
    struct {
        int64_t interval, max_interval;
        uint64_t bandwidth; /* bytes a second; 0 for no limit */
    } refresh;
    struct catalog *catalogs;
    size_t catalog_count;
    struct arena memory; /* holds every string and array above */
};

/* Empty settings, for the loader to fill. */
struct settings *settings_new(void);

/* Both accept NULL. */
struct settings *settings_retain(struct settings *settings);
void settings_release(struct settings *settings);

/* The shares of `cache.memory`, in eighths. */
enum memory_share { MEMORY_FOR_FILLS = 5, MEMORY_FOR_TRANSFERS = 2, MEMORY_FOR_SIGNED_CHUNKS = 1 };

static inline uint64_t memory_share(const struct settings *settings, enum memory_share share) {
    return settings->cache.memory / 8 * share;
}

/* NULL if there is none. */
const struct catalog *settings_catalog(const struct settings *settings, struct str name);
/* The first matching rule, else the defaults. */
const struct table_rule *catalog_table_rule(const struct catalog *catalog, struct str database,
                                            struct str table);
/* Whether its warehouse or one of its tables' locations is in `bucket`. */
bool catalog_names_bucket(const struct catalog *catalog, struct str bucket);
/* NULL if the catalog does not list it. */
const struct catalog_key *catalog_find_key(const struct catalog *catalog, struct str id);

/* Appends a table's key prefix, with no slash at its end, and returns its bucket. NULL if it has
 * no `location` and the catalog no warehouse. */
const char *catalog_table_location(const struct catalog *catalog, struct str database,
                                   struct str table, struct buf *prefix);
