#include "core/name_facts.h"

#include "core/addressing.h"

/* `path` starts with "<database>.db/<table>/". */
static bool read_table_path(struct str path, struct name_facts *facts) {
    struct str database = str_cut(&path, '/'), table = str_cut(&path, '/');
    if (!path.p || table.n == 0 || !str_consume_end(&database, STR(".db")) || database.n == 0)
        return false;
    facts->database = database;
    facts->table = table;
    return true;
}

static void find_table(const struct catalog *catalog, struct object_name name,
                       struct name_facts *facts) {
    for (size_t i = 0; i < catalog->table_count; i++) {
        if (path_below(catalog->tables[i].location, name).n) {
            facts->table = str_from(catalog->tables[i].glob);
            facts->database = str_cut(&facts->table, '.');
            return;
        }
    }
    if (catalog->warehouse.bucket) {
        read_table_path(path_below(catalog->warehouse, name), facts);
        return;
    }
    while (name.key.p && !read_table_path(name.key, facts))
        str_cut(&name.key, '/');
}

static struct name_facts work_out(const struct catalog *catalog, const struct routing *routing,
                                  struct object_name name) {
    struct name_facts facts = {
        .kind = classify(name.key, (struct naming){catalog->formats, routing->data_file_prefix,
                                                   routing->changelog_file_prefix}),
        /* A catalog that vends a token for a table covers it, whatever the bucket. */
        .covered = !catalog->warehouse.bucket || routing != catalog->routing ||
                   catalog_names_bucket(catalog, name.bucket),
        .has_alias = key_has_alias(name.key, NULL),
    };
    find_table(catalog, name, &facts);
    facts.table_is_cached = catalog_table_rule(catalog, facts.database, facts.table)->cache;
    return facts;
}

enum { KNOWN_NAMES = 128, MAX_KNOWN_BYTES = 288 };

struct known_name {
    uint64_t catalog_serial, routing_serial; /* a catalog goes by that of its own routing */
    uintptr_t key_address;                   /* of the key that `facts` may point into */
    struct name_facts facts;
    size_t bucket_length, key_length;
    char text[MAX_KNOWN_BYTES]; /* the bucket, then the key */
};

static bool is_same(const struct known_name *known, const struct catalog *catalog,
                    const struct routing *routing, struct object_name name) {
    return known->catalog_serial == catalog->routing->serial &&
           known->routing_serial == routing->serial &&
           str_eq(name.bucket, (struct str){known->text, known->bucket_length}) &&
           str_eq(name.key, (struct str){known->text + known->bucket_length, known->key_length});
}

static struct str within_key(struct str part, const struct known_name *known, struct str key) {
    size_t offset = (uintptr_t)part.p - known->key_address;
    return offset < key.n ? (struct str){key.p + offset, part.n} : part;
}

struct name_facts name_facts(const struct catalog *catalog, const struct routing *routing,
                             struct object_name name) {
    static _Thread_local struct known_name names[KNOWN_NAMES];
    if (name.bucket.n == 0 || name.key.n == 0 || name.bucket.n + name.key.n > MAX_KNOWN_BYTES)
        return work_out(catalog, routing, name);

    struct known_name *known = &names[str_hash(name.key) % KNOWN_NAMES];
    if (!is_same(known, catalog, routing, name)) {
        known->catalog_serial = catalog->routing->serial;
        known->routing_serial = routing->serial;
        known->key_address = (uintptr_t)name.key.p;
        known->facts = work_out(catalog, routing, name);
        known->bucket_length = name.bucket.n;
        known->key_length = name.key.n;
        bytes_copy(known->text, name.bucket.p, name.bucket.n);
        bytes_copy(known->text + name.bucket.n, name.key.p, name.key.n);
    }
    struct name_facts facts = known->facts;
    facts.database = within_key(facts.database, known, name.key);
    facts.table = within_key(facts.table, known, name.key);
    return facts;
}
