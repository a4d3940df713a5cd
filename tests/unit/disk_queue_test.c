/* Holding jobs back. Each wait that should end early would otherwise outlast the test. */
#include "io/disk_queue.h"

#include "io/clock.h"
#include "io/thread.h"
#include "unit.h"

#define FOR_EVER (3600 * SECOND)

static struct disk_queue queue;
static struct disk_job jobs[] = {{.pressure = 60}, {.pressure = 40}};

static void begin(void) {
    disk_queue_init(&queue, FOR_EVER);
    ck_assert(disk_queue_push(&queue, &jobs[0]));
}

static void assert_held_until_the_deadline(uint64_t pressure) {
    int64_t until = clock_now() + 20 * MILLISECOND;
    disk_queue_hold_back(&queue, pressure, until);
    ck_assert_int_ge(clock_now(), until);
}

static void *interrupt(void *how) {
    if (*(int *)how == 0)
        disk_queue_push(&queue, &jobs[1]);
    else if (*(int *)how == 1)
        disk_queue_nudge(&queue);
    else
        disk_queue_close(&queue);
    return NULL;
}

START_TEST(pressure_a_nudge_or_the_close_ends_the_wait) {
    begin();
    assert_held_until_the_deadline(100);
    pthread_t other = thread_start("other", interrupt, &_i);
    disk_queue_hold_back(&queue, 100, clock_now() + FOR_EVER);
    pthread_join(other, NULL);
    ck_assert_ptr_eq(disk_queue_take(&queue, 0), &jobs[0]);
}
END_TEST

START_TEST(a_job_that_was_taken_presses_no_more) {
    begin();
    ck_assert(disk_queue_push(&queue, &jobs[1]));
    ck_assert_ptr_eq(disk_queue_take(&queue, 0), &jobs[0]);
    assert_held_until_the_deadline(41);
    disk_queue_hold_back(&queue, 40, clock_now() + FOR_EVER);
}
END_TEST

void add_tests(TCase *tests) {
    tcase_add_loop_test(tests, pressure_a_nudge_or_the_close_ends_the_wait, 0, 3);
    tcase_add_test(tests, a_job_that_was_taken_presses_no_more);
}
