/* Much-read regions, which are locked in the page cache. The rig aborts on any wrong byte. */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#include "../disk/faults.h"
#include "../disk/rig.h"
#include "store/disk.h"
#include "unit.h"

#define OBJECT (2 * MiB)
#define LOCKABLE (2 * REGION_BYTES)

static const struct span SMALL = {MiB + 100, MiB + 200}, LARGE = {MiB, MiB + BLOCK_BYTES};

static struct store_object *object;

static void begin(void) {
    rig_begin();
    rig.lockable = LOCKABLE;
    rig_open(GiB);
    object = rig_object("t", 0, OBJECT);
    ck_assert(rig_put(object, (struct span){0, OBJECT}, VALUE_READ));
}

static void end(void) {
    store_object_release(object);
    rig_end();
    ck_assert_int_eq(rig_counter("locked_bytes"), 0);
}

static struct segment *segment(void) {
    return rig.store->disks[0].open[STREAM_NEW];
}

static uint64_t file_offset(struct span span) {
    return object->extents[0]->offset + span.start;
}

static bool is_locked(struct span span) {
    return segment()->hot.regions[file_offset(span) / REGION_BYTES].locked;
}

static void read_until_locked(struct span span) {
    RIG_AWAIT(rig_read(object, span) && is_locked(span));
}

static struct span regions_later(struct span span, uint64_t count) {
    return (struct span){span.start + count * REGION_BYTES, span.end + count * REGION_BYTES};
}

START_TEST(a_locked_region_stays_in_memory_and_needs_no_read) {
    read_until_locked(SMALL);
    ck_assert_int_eq(rig_counter("locked_bytes"), REGION_BYTES);
    fdatasync(segment()->fd);
    posix_fadvise(segment()->fd, 0, 0, POSIX_FADV_DONTNEED);
    *disk_faults = (struct disk_faults){.kinds = FAULT_READS | FAULT_NOWAIT, .error = EIO};
    ck_assert(rig_read(object, SMALL) && rig_read(object, LARGE));
    ck_assert_int_eq(disk_faults->calls, 0);
    disk_faults->kinds = 0;
}
END_TEST

START_TEST(a_region_that_is_read_once_is_not_locked) {
    ck_assert(rig_read(object, regions_later(LARGE, 1)));
    read_until_locked(SMALL);
    ck_assert(!is_locked(regions_later(LARGE, 1)));
}
END_TEST

START_TEST(reads_far_apart_do_not_add_up) {
    for (int i = 0; i < 4; i++) {
        ck_assert(rig_read(object, SMALL));
        RIG_AWAIT(segment()->hot.regions[file_offset(SMALL) / REGION_BYTES].reads == 0);
    }
    ck_assert(!is_locked(SMALL));
}
END_TEST

START_TEST(hot_regions_replace_cool_ones_within_the_bound) {
    for (uint64_t i = 0; i < 3; i++) {
        read_until_locked(regions_later(SMALL, i));
        ck_assert_int_le(rig_counter("locked_bytes"), LOCKABLE);
    }
    ck_assert(!is_locked(SMALL) && rig_read(object, SMALL));
}
END_TEST

START_TEST(a_locked_byte_that_another_program_changes_is_a_miss) {
    read_until_locked(SMALL);
    ck_assert(rig_read(object, LARGE));
    usleep(20000); /* time stamps may be as coarse as the kernel's tick */
    ck_assert(pwrite(segment()->fd, "damage", 6, (off_t)file_offset(SMALL)) == 6);
    ck_assert(!rig_read(object, _i ? LARGE : SMALL));
    ck_assert_int_eq(rig_counter("cache_corruptions"), 1);
}
END_TEST

START_TEST(a_copy_is_exact_whatever_is_to_follow_it) {
    static const size_t LENGTHS[] = {0, 1, 511, 512, 513, 4096, 5000};
    read_until_locked(SMALL);
    struct mapping *own = mapping_open(segment()->fd, segment()->limit);
    uint64_t offset = file_offset(SMALL);
    for (size_t i = 0; i < COUNT_OF(LENGTHS); i++) {
        for (size_t j = 0; j < COUNT_OF(LENGTHS); j++) {
            char copy[5001] = {0}, expected[5001] = {0};
            ck_assert(pread(segment()->fd, expected, LENGTHS[i], (off_t)offset) >= 0);
            struct str next = {mapping_address(own, 0), LENGTHS[j]};
            ck_assert(mapping_copy(own, offset, LENGTHS[i], copy, next));
            ck_assert_mem_eq(copy, expected, sizeof copy);
        }
    }
    mapping_close(own, segment()->limit);
}
END_TEST

START_TEST(a_locked_region_that_is_cut_off_is_a_miss_and_no_crash) {
    read_until_locked(SMALL);
    struct mapping *own = mapping_open(segment()->fd, segment()->limit);
    uint64_t offset = file_offset(SMALL);
    char byte;
    ck_assert(mapping_copy(own, offset, 1, &byte, STR_NONE));
    ck_assert(ftruncate(segment()->fd, (off_t)(offset - PAGE_BYTES)) == 0);
    ck_assert(!rig_read(object, SMALL));
    ck_assert(!mapping_copy(own, offset, 1, &byte, STR_NONE) &&
              !mapping_copy(own, offset, 1, &byte, STR_NONE));
}
END_TEST

/* As if the cut came during one of the store's writes, which hides it and extends the file. */
START_TEST(a_locked_region_that_becomes_a_hole_sends_no_zeros) {
    read_until_locked(LARGE);
    struct stat status;
    int fd = segment()->fd;
    ck_assert(fstat(fd, &status) == 0 && ftruncate(fd, MiB / 2) == 0);
    bool write_has_ended = _i;
    if (write_has_ended) {
        futimens(fd, (struct timespec[]){status.st_atim, status.st_mtim});
        rig_pass("next", 1, BLOCK_BYTES);
    } else {
        segment()->modified = 0;
        ck_assert(ftruncate(fd, status.st_size) == 0);
    }
    ck_assert(!rig_read(object, LARGE));
}
END_TEST

START_TEST(a_process_that_may_lock_nothing_reads_as_before) {
    *disk_faults = (struct disk_faults){.kinds = FAULT_LOCKS, .error = ENOMEM};
    RIG_AWAIT(rig_read(object, SMALL) && disk_faults->calls >= 2);
    ck_assert(rig_counter("locked_bytes") == 0 && rig_read(object, LARGE));
    disk_faults->kinds = 0;
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_checked_fixture(tests, begin, end);
    tcase_add_test(tests, a_process_that_may_lock_nothing_reads_as_before);
    struct rlimit lockable;
    if (getrlimit(RLIMIT_MEMLOCK, &lockable) == 0 && lockable.rlim_cur < LOCKABLE) {
        fputs("skipping the tests of locked regions: raise `ulimit -l`\n", stderr);
        return;
    }
    tcase_add_test(tests, a_locked_region_stays_in_memory_and_needs_no_read);
    tcase_add_test(tests, a_region_that_is_read_once_is_not_locked);
    tcase_add_test(tests, reads_far_apart_do_not_add_up);
    tcase_add_test(tests, hot_regions_replace_cool_ones_within_the_bound);
    tcase_add_loop_test(tests, a_locked_byte_that_another_program_changes_is_a_miss, 0, 2);
    tcase_add_test(tests, a_copy_is_exact_whatever_is_to_follow_it);
    tcase_add_test(tests, a_locked_region_that_is_cut_off_is_a_miss_and_no_crash);
    tcase_add_loop_test(tests, a_locked_region_that_becomes_a_hole_sends_no_zeros, 0, 2);
}
