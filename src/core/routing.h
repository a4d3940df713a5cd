/* Where a catalog's requests go: its options, or those merged with a token's. Immutable and shared
 * between threads. */
#pragma once
#include "base/error.h"
#include "base/refcount.h"
#include "core/classify.h"
#include "core/request.h"

struct endpoint {
    char *name;      /* a target's name, or "origin" */
    char *url;       /* scheme://host[:port], with no trailing slash */
    char *authority; /* host[:port], in lower case and without a default port */
    char *region;    /* empty if unknown */
    bool tls;
    bool path_style;
    bool is_lakecached; /* is sent the key that the engine presented */
};

/* The parts of "[scheme://]host[:port]". An IPv6 host keeps its brackets. */
struct address {
    struct str host;
    unsigned port;
    bool tls;
};

/* With no scheme it is https. The error never repeats a password in `url`. */
bool address_parse(struct str url, struct address *address, struct error *error);
/* Whether no bucket's name can be put in front: an IP address, or localhost. */
bool host_needs_path_style(struct str host);
/* Whether it is one of Alibaba Cloud's own. */
bool host_is_alibaba(struct str host);
/* Whether it is one of Amazon's own. */
bool host_is_amazon(struct str host);
/* The region in the name of a standard OSS or S3 endpoint; else absent. */
struct str host_region(struct str host);

/* Copies its arguments. `path_style` yields to what the host allows. */
void endpoint_init(struct endpoint *endpoint, struct str name, struct address address,
                   struct str region, bool path_style);
struct address endpoint_address(const struct endpoint *endpoint);

struct routing {
    refcount refs;
    uint64_t serial; /* unlike its address, never given to another */
    struct endpoint origin;
    struct endpoint *targets;
    size_t target_count;
    /* Where the misses of each class go; NULL for the origin. */
    const struct endpoint *get_routes[CLASS_COUNT], *head_routes[CLASS_COUNT];
    char *data_file_prefix, *changelog_file_prefix; /* NULL unless set */
};

/* An empty one, to be filled before it is shared. */
struct routing *routing_new(void);

/* Whether any miss goes to `target`. */
bool routing_uses(const struct routing *routing, const struct endpoint *target);

/* Both accept NULL. */
struct routing *routing_retain(struct routing *routing);
void routing_release(struct routing *routing);
