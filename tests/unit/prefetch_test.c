/* Plays readers against the policy and a cache of blocks that fetches all it is told to. */
#include "core/prefetch.h"

#include <stdlib.h>

#include "parquet_writer.h"
#include "unit.h"

enum { GROUPS = 60, COLUMNS = 10 };
static const uint64_t CHUNK_SIZES[COLUMNS] = {300000, 900000, 600000, 70000,  500000,
                                              400000, 800000, 200000, 700000, 300000};

static struct cache {
    struct prefetch *policy;
    const struct column_map *map;
    bool held[GiB / BLOCK_BYTES], needed[GiB / BLOCK_BYTES];
    unsigned waits;      /* reads that found a block missing */
    unsigned prefetches; /* spans that had one missing */
} cache;
static struct habits habits;

static uint64_t below(uint64_t limit) {
    return (uint64_t)random() % limit;
}

static void open_plain(uint64_t size) {
    prefetch_free(cache.policy);
    cache = (struct cache){.policy = prefetch_new(size, (struct habit){&habits, 0})};
    srandom(1);
}

static void open_parquet(size_t groups, const uint64_t *sizes, size_t columns) {
    struct buf footer = {0};
    uint64_t size = write_footer(&footer, groups, sizes, columns);
    struct column_map *map = column_map_parse(buf_str(&footer), size);
    buf_free(&footer);
    open_plain(size);
    prefetch_set_columns(cache.policy, map);
    cache.map = map;
}

static void open_table(void) {
    open_parquet(GROUPS, CHUNK_SIZES, COLUMNS);
}

static bool mark(bool *blocks, struct span span) {
    bool any_new = false;
    for (uint64_t block = span.start / BLOCK_BYTES; block * BLOCK_BYTES < span.end; block++) {
        any_new |= !blocks[block];
        blocks[block] = true;
    }
    return any_new;
}

static void read_at(uint64_t start, uint64_t length) {
    struct span read = {start, start + length}, ahead[PREFETCH_MAX_SPANS];
    mark(cache.needed, read);
    cache.waits += mark(cache.held, read);
    for (size_t i = 0, count = prefetch_observe(cache.policy, read, ahead); i < count; i++)
        cache.prefetches += mark(cache.held, ahead[i]);
}

static void read_run(uint64_t start, uint64_t piece, uint64_t count) {
    for (uint64_t i = 0; i < count; i++)
        read_at(start + i * piece, piece);
}

static struct span chunks(size_t group, size_t first, size_t last) {
    const struct span *row = cache.map->chunks + group * cache.map->columns;
    return (struct span){row[first].start, row[last].end};
}

static void read_chunks(size_t group, size_t first, size_t last) {
    read_at(chunks(group, first, last).start, span_length(chunks(group, first, last)));
}

static void read_two_columns(size_t group) {
    read_chunks(group, 2, 2);
    read_chunks(group, 7, 7);
}

static uint64_t bytes_of(const bool *blocks) {
    uint64_t bytes = 0;
    for (size_t block = 0; block < COUNT_OF(cache.held); block++)
        bytes += blocks[block] * BLOCK_BYTES;
    return bytes;
}

static uint64_t wasted(void) {
    return bytes_of(cache.held) - bytes_of(cache.needed);
}

static uint64_t wasted_percent(void) {
    return 100 * wasted() / bytes_of(cache.needed);
}

START_TEST(a_scan_waits_twice_and_wastes_one_window) {
    open_plain(192 * MiB);
    read_run(5, MiB, 96);
    ck_assert_uint_eq(cache.waits, 2);
    ck_assert_uint_le(wasted(), PREFETCH_MAX_BYTES);
    ck_assert_uint_ge(wasted(), PREFETCH_MAX_BYTES / 2);
}
END_TEST

START_TEST(a_download_is_followed_from_its_first_read) {
    open_plain(64 * MiB);
    read_run(0, 8 * MiB, 8);
    ck_assert_uint_eq(cache.waits, 1);
    ck_assert_uint_eq(wasted(), 0);
}
END_TEST

START_TEST(small_reads_become_large_requests) {
    open_plain(64 * MiB);
    read_run(0, 8 * KiB, 8192);
    ck_assert_uint_eq(cache.waits, 1);
    ck_assert_uint_le(cache.prefetches, 50);
}
END_TEST

START_TEST(readers_are_followed_among_others) {
    open_plain(GiB);
    for (uint64_t step = 0; step < 64; step++) {
        for (uint64_t reader = 0; reader < 6; reader++)
            read_at((reader * 100 + step) * MiB + 1, MiB);
        read_at(900 * MiB + step * MiB, 100);
    }
    ck_assert_uint_eq(cache.waits, 6 * 2 + 64);
}
END_TEST

START_TEST(parts_may_arrive_out_of_order) {
    static const uint64_t order[] = {1, 0, 3, 2, 6, 4, 7, 5};
    open_plain(128 * MiB);
    for (uint64_t part = 0; part < 128; part++)
        read_at((round_down(part, 8) + order[part % 8]) * MiB, MiB);
    ck_assert_uint_le(cache.waits, 5);
}
END_TEST

START_TEST(a_second_scan_is_followed_too) {
    open_plain(64 * MiB);
    read_run(0, MiB, 64);
    memset(cache.held, 0, sizeof cache.held);
    read_run(0, MiB, 64);
    ck_assert_uint_eq(cache.waits, 2);
}
END_TEST

START_TEST(random_reads_fetch_next_to_nothing) {
    open_table();
    for (int i = 0; i < 500; i++)
        read_at(round_down(below(270 * MiB), _i ? BLOCK_BYTES : 1), BLOCK_BYTES);
    ck_assert_uint_le(wasted_percent(), 5);
}
END_TEST

START_TEST(strided_and_backward_reads_fetch_nothing) {
    open_plain(GiB);
    for (uint64_t i = 1; i < 100; i++) {
        read_at(i * 2 * MiB, MiB);
        read_at(GiB - i * MiB, MiB);
    }
    ck_assert_uint_eq(wasted(), 0);
}
END_TEST

START_TEST(short_runs_collapse_the_window_and_a_long_one_regains_it) {
    open_plain(GiB);
    for (uint64_t run = 1; run <= 50; run++)
        read_run(run * 16 * MiB, 256 * KiB, 2 + below(4));
    ck_assert_uint_le(wasted_percent(), 20);
    cache.waits = 0;
    read_run(900 * MiB, 256 * KiB, 400);
    ck_assert_uint_le(cache.waits, 7);
}
END_TEST

START_TEST(runs_of_one_length_are_fetched_to_that_length) {
    open_plain(GiB);
    for (uint64_t run = 1; run <= 10; run++)
        read_run(run * 64 * MiB, MiB, 10);
    ck_assert_uint_eq(cache.waits, 10 * 2);
    ck_assert_uint_le(wasted(), PREFETCH_MAX_BYTES);
}
END_TEST

START_TEST(columns_are_learnt_from_threads_in_any_order) {
    static const size_t order[][4] = {{0, 1, 2, 3}, {1, 0, 3, 2}, {3, 1, 0, 2}, {2, 0, 3, 1}};
    open_table();
    for (size_t group = 0; group < GROUPS; group++)
        read_two_columns(round_down(group, 4) + order[_i][group % 4]);
    ck_assert_uint_le(cache.waits, 2 * 4);
    ck_assert_uint_eq(wasted(), 0);
}
END_TEST

START_TEST(threads_may_split_the_file_and_merge_ranges) {
    open_table();
    for (size_t group = 0; group < GROUPS / 3; group++)
        for (size_t thread = 0; thread < 3; thread++)
            read_chunks(thread * GROUPS / 3 + group, 2, 4);
    ck_assert_uint_le(cache.waits, 3 * 3);
    ck_assert_uint_eq(wasted(), 0);
}
END_TEST

START_TEST(a_new_query_gets_only_its_own_columns) {
    open_table();
    for (size_t group = 0; group < GROUPS; group++)
        read_two_columns(group);
    memset(cache.held, 0, sizeof cache.held);
    memset(cache.needed, 0, sizeof cache.needed);
    cache.waits = 0;
    for (size_t group = 0; group < GROUPS; group++) {
        read_chunks(group, 2, 2);
        read_chunks(group, 5, 5);
    }
    ck_assert_uint_le(cache.waits, 2 * 2);
    ck_assert_uint_eq(wasted(), 0);
}
END_TEST

START_TEST(whole_row_groups_are_followed) {
    open_table();
    for (size_t group = 0; group < GROUPS; group++)
        read_chunks(group, 0, COLUMNS - 1);
    ck_assert_uint_le(cache.waits, 2);
}
END_TEST

START_TEST(a_lookup_in_one_row_group_fetches_nothing) {
    open_table();
    read_chunks(20, 0, 0);
    read_chunks(20, 1, COLUMNS - 1);
    ck_assert_uint_eq(wasted(), 0);
}
END_TEST

START_TEST(one_read_of_several_row_groups_fetches_nothing) {
    open_table();
    read_chunks(20, 0, 3 * COLUMNS - 1);
    ck_assert_uint_eq(wasted(), 0);
}
END_TEST

START_TEST(a_stream_opened_to_the_end_teaches_nothing) {
    open_table();
    for (size_t group = 0; group < 3; group++)
        prefetch_observe(cache.policy, (struct span){chunks(group, 2, 2).start, GiB}, NULL);
    read_two_columns(30);
    ck_assert_uint_eq(wasted(), 0);
}
END_TEST

START_TEST(skipping_row_groups_backs_prefetch_off) {
    static const uint64_t sizes[] = {9000, 9000, 500000, 9000, 9000, 9000, 200000, 300000};
    open_parquet(900, sizes, COUNT_OF(sizes));
    for (size_t group = 0; group < 900; group++)
        if (_i == 0 ? group % 2 == 0 : _i == 1 ? group % 10 < 3 : below(2))
            read_two_columns(group);
    ck_assert_uint_le(wasted_percent(), _i == 0 ? 0 : 15);
}
END_TEST

START_TEST(chunks_may_be_read_in_pieces) {
    static const uint64_t sizes[] = {5 * MiB, 4 * MiB, 9 * MiB};
    open_parquet(20, sizes, COUNT_OF(sizes));
    for (size_t group = 0; group < 20; group++) {
        struct span chunk = chunks(group, 1, 1);
        for (uint64_t at = chunk.start; at < chunk.end; at += 500000)
            read_at(at, MIN(500000, chunk.end - at));
    }
    ck_assert_uint_le(cache.waits, 5);
    ck_assert_uint_eq(wasted(), 0);
}
END_TEST

START_TEST(one_row_group_read_chunk_by_chunk_is_followed) {
    open_parquet(1, CHUNK_SIZES, COLUMNS);
    for (size_t column = 0; column < COLUMNS; column++)
        read_chunks(0, column, column);
    ck_assert_uint_le(cache.waits, 4);
}
END_TEST

/* The next file of a table, of which a query takes the columns with these digits. */
static void scan_file(size_t groups, size_t group, const char *columns) {
    open_parquet(groups, CHUNK_SIZES, COLUMNS);
    for (; *columns; columns++)
        read_chunks(group, (size_t)(*columns - '0'), (size_t)(*columns - '0'));
}

START_TEST(columns_are_learnt_from_two_files) {
    for (size_t file = 0; file < 6; file++) {
        scan_file(_i ? GROUPS : 1, _i ? 7 * file : 0, "1468");
        ck_assert_uint_eq(cache.waits, file < 2 ? 4 : 1);
        ck_assert_uint_eq(wasted(), 0);
    }
}
END_TEST

START_TEST(queries_that_start_with_other_columns_are_kept_apart) {
    for (size_t file = 0; file < 10; file++) {
        scan_file(1, 0, file % 2 ? "148" : "269");
        ck_assert_uint_eq(cache.waits, file < 4 ? 3 : 1);
        ck_assert_uint_eq(wasted(), 0);
    }
}
END_TEST

START_TEST(a_column_that_is_no_longer_taken_is_wasted_four_times) {
    for (size_t file = 0; file < 20; file++)
        scan_file(1, 0, "148");
    for (size_t file = 0; file < 6; file++) {
        scan_file(1, 0, "14");
        ck_assert_int_eq(wasted() > 0, file < 4);
    }
}
END_TEST

START_TEST(columns_that_are_only_begun_are_not_learnt) {
    for (size_t file = 0; file < 6; file++) {
        open_parquet(1, CHUNK_SIZES, COLUMNS);
        read_at(chunks(0, 1, 1).start, BLOCK_BYTES);
        read_at(chunks(0, 6, 6).start, BLOCK_BYTES);
        ck_assert_uint_eq(wasted(), 0);
    }
}
END_TEST

START_TEST(large_columns_share_the_window) {
    static const uint64_t sizes[] = {MiB, MiB, 60 * MiB, MiB, 60 * MiB};
    for (size_t file = 0; file < 2; file++) {
        open_parquet(1, sizes, COUNT_OF(sizes));
        for (size_t column = 0; column < COUNT_OF(sizes); column += 2)
            read_chunks(0, column, column);
    }
    open_parquet(1, sizes, COUNT_OF(sizes));
    read_chunks(0, 0, 0);
    ck_assert_uint_le(wasted(), PREFETCH_MAX_BYTES);
    ck_assert(cache.held[(chunks(0, 2, 2).start + 8 * MiB) / BLOCK_BYTES]);
    ck_assert(cache.held[(chunks(0, 4, 4).start + 8 * MiB) / BLOCK_BYTES]);
}
END_TEST

START_TEST(tiny_row_groups_share_requests) {
    static const uint64_t sizes[] = {3000, 3000, 3000, 3000, 3000, 3000, 3000, 3000};
    open_parquet(4000, sizes, COUNT_OF(sizes));
    for (size_t group = 0; group < 4000; group++)
        read_two_columns(group);
    ck_assert_uint_le(cache.waits, 2);
    ck_assert_uint_le(cache.prefetches, 4000 / 20);
}
END_TEST

START_TEST(a_parquet_file_may_be_downloaded_too) {
    open_table();
    read_run(0, MiB, 250);
    ck_assert_uint_eq(cache.waits, 1);
}
END_TEST

START_TEST(a_footer_brings_the_rest_of_a_small_file_only) {
    open_plain(MiB + (uint64_t)_i);
    read_at(MiB + (uint64_t)_i - 8, 8);
    ck_assert_uint_eq(wasted(), _i ? 0 : MiB - BLOCK_BYTES);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, a_footer_brings_the_rest_of_a_small_file_only, 0, 2);
    tcase_add_test(tests, a_scan_waits_twice_and_wastes_one_window);
    tcase_add_test(tests, a_download_is_followed_from_its_first_read);
    tcase_add_test(tests, small_reads_become_large_requests);
    tcase_add_test(tests, readers_are_followed_among_others);
    tcase_add_test(tests, parts_may_arrive_out_of_order);
    tcase_add_test(tests, a_second_scan_is_followed_too);
    tcase_add_loop_test(tests, random_reads_fetch_next_to_nothing, 0, 2);
    tcase_add_test(tests, strided_and_backward_reads_fetch_nothing);
    tcase_add_test(tests, short_runs_collapse_the_window_and_a_long_one_regains_it);
    tcase_add_test(tests, runs_of_one_length_are_fetched_to_that_length);
    tcase_add_loop_test(tests, columns_are_learnt_from_threads_in_any_order, 0, 4);
    tcase_add_test(tests, threads_may_split_the_file_and_merge_ranges);
    tcase_add_test(tests, a_new_query_gets_only_its_own_columns);
    tcase_add_test(tests, whole_row_groups_are_followed);
    tcase_add_test(tests, a_lookup_in_one_row_group_fetches_nothing);
    tcase_add_test(tests, one_read_of_several_row_groups_fetches_nothing);
    tcase_add_test(tests, a_stream_opened_to_the_end_teaches_nothing);
    tcase_add_loop_test(tests, skipping_row_groups_backs_prefetch_off, 0, 3);
    tcase_add_test(tests, chunks_may_be_read_in_pieces);
    tcase_add_test(tests, one_row_group_read_chunk_by_chunk_is_followed);
    tcase_add_loop_test(tests, columns_are_learnt_from_two_files, 0, 2);
    tcase_add_test(tests, queries_that_start_with_other_columns_are_kept_apart);
    tcase_add_test(tests, a_column_that_is_no_longer_taken_is_wasted_four_times);
    tcase_add_test(tests, columns_that_are_only_begun_are_not_learnt);
    tcase_add_test(tests, large_columns_share_the_window);
    tcase_add_test(tests, tiny_row_groups_share_requests);
    tcase_add_test(tests, a_parquet_file_may_be_downloaded_too);
}
