#include "core/settings.h"

#include <fnmatch.h>

#include "base/alloc.h"
#include "core/seal.h"

const char *const DIALECT_NAMES[] = {"s3", "oss"};
const char *const COMPAT_NAMES[] = {"none", "bucketless", "doubled-bucket"};
const char *const WARM_LEVEL_NAMES[] = {"none", "metadata", "footers", "data"};
const char *const ROLE_PROVIDER_NAMES[] = {
    NULL, "ecs", "uri", "oidc", "aws-imds", "aws-container", "aws-web-identity", "file"};

bool object_name_parse(struct str uri, struct object_name *name) {
    if (!str_consume(&uri, STR("oss://")) && !str_consume(&uri, STR("s3://")) &&
        !str_consume(&uri, STR("s3a://")) && !str_consume(&uri, STR("s3n://")))
        return false;
    name->bucket = str_cut(&uri, '/');
    name->key = uri.p ? uri : STR("");
    return name->bucket.n > 0;
}

struct str path_below(struct location location, struct object_name name) {
    struct str prefix = str_from(location.prefix), rest = name.key.p ? name.key : STR("");
    if (!location_in_bucket(location, name.bucket) || !str_consume(&rest, prefix))
        return STR_NONE;
    return prefix.n == 0 || rest.n == 0 || str_consume(&rest, STR("/")) ? rest : STR_NONE;
}

struct settings *settings_new(void) {
    struct settings *settings = NEW(struct settings);
    settings->refs = 1;
    return settings;
}

struct settings *settings_retain(struct settings *settings) {
    if (settings)
        ref_take(&settings->refs);
    return settings;
}

static void catalog_release(struct catalog *catalog) {
    routing_release(catalog->routing);
    credentials_release(catalog->rest.dlf_key);
    seal_keys_free(catalog->rest.seal_keys);
    for (size_t i = 0; i < catalog->key_count; i++)
        credentials_release(catalog->keys[i].credentials);
}

void settings_release(struct settings *settings) {
    if (!settings || !ref_drop(&settings->refs))
        return;
    for (size_t i = 0; i < settings->catalog_count; i++)
        catalog_release(&settings->catalogs[i]);
    arena_free(&settings->memory);
    free(settings);
}

const struct catalog *settings_catalog(const struct settings *settings, struct str name) {
    for (size_t i = 0; i < settings->catalog_count; i++)
        if (str_eq(str_from(settings->catalogs[i].name), name))
            return &settings->catalogs[i];
    return NULL;
}

const struct table_rule *catalog_table_rule(const struct catalog *catalog, struct str database,
                                            struct str table) {
    static const struct table_rule DEFAULTS = {
        .warm = WARM_FOOTERS, .cache = true, .event_triggered = true};
    const struct table_rule *found = &DEFAULTS;
    if (catalog->table_count == 0 || table.n == 0)
        return found;
    BUF_ON_STACK(name, 1024);
    buf_add(&name, database);
    buf_add_char(&name, '.');
    buf_add(&name, table);
    const char *text = buf_cstr(&name);
    for (size_t i = 0; i < catalog->table_count && found == &DEFAULTS; i++)
        if (fnmatch(catalog->tables[i].glob, text, 0) == 0)
            found = &catalog->tables[i];
    buf_free(&name);
    return found;
}

bool catalog_names_bucket(const struct catalog *catalog, struct str bucket) {
    bool found = location_in_bucket(catalog->warehouse, bucket);
    for (size_t i = 0; i < catalog->table_count && !found; i++)
        found = location_in_bucket(catalog->tables[i].location, bucket);
    return found;
}

const struct catalog_key *catalog_find_key(const struct catalog *catalog, struct str id) {
    for (size_t i = 0; i < catalog->key_count; i++)
        if (str_eq(catalog->keys[i].credentials->id, id))
            return &catalog->keys[i];
    return NULL;
}

const char *catalog_table_location(const struct catalog *catalog, struct str database,
                                   struct str table, struct buf *prefix) {
    struct location location = catalog_table_rule(catalog, database, table)->location;
    if (location.bucket) {
        buf_add(prefix, str_from(location.prefix));
        return location.bucket;
    }
    location = catalog->warehouse;
    if (location.bucket)
        buf_printf(prefix, "%s%s%.*s.db/%.*s", location.prefix, *location.prefix ? "/" : "",
                   STR_ARG(database), STR_ARG(table));
    return location.bucket;
}
