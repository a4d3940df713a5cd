/* Remembering a name must never change what is said of it. The facts are in decide_test.c. */
#include "core/name_facts.h"

#include <stdio.h>

#include "config/options.h"
#include "settings_text.h"

#define UNIQUE "8b1f7c2e-3a4d-4e5f-9a0b-1c2d3e4f5a6b-0.parquet"
#define CATALOG(name, more) \
    name ": {options: {s3.endpoint: e, s3.region: r}, warehouse: 's3://" name "/wh', " more "}"

static struct name_facts facts_of(const struct catalog *catalog, const char *bucket,
                                  const char *key) {
    return name_facts(catalog, catalog->routing,
                      (struct object_name){str_from(bucket), str_from(key)});
}

START_TEST(tables_are_borrowed_from_the_name_at_hand) {
    struct settings *settings = settings_from(
        "catalogs: {" CATALOG("lake", "tables: {a.b: {location: 's3://lake/away'}}") "}");
    char first[] = "wh/db.db/t/x", second[] = "wh/db.db/t/x";
    char placed[] = "away/x", placed_again[] = "away/x";
    ck_assert_ptr_eq(facts_of(settings->catalogs, "lake", first).table.p, first + 9);
    struct name_facts facts = facts_of(settings->catalogs, "lake", second);
    ck_assert(facts.database.p == second + 3 && facts.table.p == second + 9);
    assert_str(facts_of(settings->catalogs, "lake", placed).table, "b");
    assert_str(facts_of(settings->catalogs, "lake", placed_again).table, "b");
    settings_release(settings);
}
END_TEST

START_TEST(the_bucket_and_the_catalog_count) {
    struct settings *settings =
        settings_from("catalogs: {" CATALOG("lake", "") ", " CATALOG("pond", "") "}");
    ck_assert(facts_of(&settings->catalogs[0], "lake", "x").covered);
    ck_assert(!facts_of(&settings->catalogs[0], "pond", "x").covered);
    ck_assert(facts_of(&settings->catalogs[1], "pond", "x").covered);
    settings_release(settings);
}
END_TEST

/* Each is freed before the next is made, so addresses come round again. */
START_TEST(new_settings_are_heeded) {
    for (int i = 0; i < 20; i++) {
        struct settings *settings = settings_from(
            i % 2 ? "catalogs: {" CATALOG("lake", "tables: {db.t: {cache: true}}") "}"
                  : "catalogs: {" CATALOG("lake", "tables: {db.t: {cache: false}}") "}");
        ck_assert_int_eq(facts_of(settings->catalogs, "lake", "wh/db.db/t/x").table_is_cached,
                         i % 2);
        settings_release(settings);
    }
}
END_TEST

START_TEST(each_token_has_its_own_prefix) {
    struct settings *settings = settings_from("catalogs: {" CATALOG("lake", "") "}");
    struct object_name name = {STR("lake"), STR("wh/db.db/t/own-" UNIQUE)};
    for (int i = 0; i < 20; i++) {
        struct catalog_option prefix = {"data-file.prefix", i % 2 ? "own-" : "other-"};
        struct buf ignored = {0};
        struct routing *routing = options_merge(
            settings->catalogs, (struct option_list){&prefix, 1}, &ignored, &(struct error){0});
        ck_assert_int_eq(name_facts(settings->catalogs, routing, name).kind.class,
                         i % 2 ? CLASS_DATA : CLASS_NONE);
        routing_release(routing);
        buf_free(&ignored);
    }
    settings_release(settings);
}
END_TEST

START_TEST(names_of_every_length_are_told_apart) {
    struct settings *settings = settings_from("catalogs: {" CATALOG("lake", "") "}");
    for (int length = 1; length < 400; length++) {
        for (int i = 0; i < 600; i++) {
            char key[512];
            int number = i / 2;
            sprintf(key, "wh/db.db/%0*d/%s" UNIQUE, length, number, number % 3 ? "data-" : "part-");
            struct name_facts facts = facts_of(settings->catalogs, "lake", key);
            if (facts.kind.class != (number % 3 ? CLASS_DATA : CLASS_NONE) ||
                facts.table.p != key + 9 || facts.table.p[facts.table.n] != '/')
                ck_abort_msg("wrong facts of %s", key);
        }
    }
    settings_release(settings);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_test(tests, tables_are_borrowed_from_the_name_at_hand);
    tcase_add_test(tests, the_bucket_and_the_catalog_count);
    tcase_add_test(tests, new_settings_are_heeded);
    tcase_add_test(tests, each_token_has_its_own_prefix);
    tcase_add_test(tests, names_of_every_length_are_told_apart);
}
