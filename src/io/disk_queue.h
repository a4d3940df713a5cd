/* Work waiting for the threads of one disk. A disk may hang for any length of time, so jobs do
 * not wait for ever: a watcher takes back the overdue ones. */
#pragma once
#include <pthread.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct disk_job {
    STAILQ_ENTRY(disk_job) link;
    int64_t queued_at;
    uint64_t pressure; /* what leaving it in the queue costs */
};

struct disk_queue {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    STAILQ_HEAD(, disk_job) jobs;
    size_t unfinished; /* queued or running */
    uint64_t pressure; /* of those queued */
    int64_t patience;
    _Atomic int64_t progress_at;
    bool nudged, closed;
    _Atomic bool stalled; /* there is work, and none has finished within `patience` */
};

void disk_queue_init(struct disk_queue *queue, int64_t patience);
/* False when the queue is stalled or closed. */
bool disk_queue_push(struct disk_queue *queue, struct disk_job *job);
/* NULL after `wait`, after a nudge, or once drained. Follow each job with disk_queue_finish. */
struct disk_job *disk_queue_take(struct disk_queue *queue, int64_t wait);
/* Returns once the queued jobs' pressure has reached `pressure`, at `until`, or after a nudge. */
void disk_queue_hold_back(struct disk_queue *queue, uint64_t pressure, int64_t until);
/* Counts a thread's own work as a job, so that a hang in it is noticed too. Finish it likewise. */
void disk_queue_begin(struct disk_queue *queue);
void disk_queue_finish(struct disk_queue *queue);
void disk_queue_nudge(struct disk_queue *queue);
/* Updates `stalled`, and removes one job that should wait no longer, if there is any. */
struct disk_job *disk_queue_take_overdue(struct disk_queue *queue);
void disk_queue_close(struct disk_queue *queue);
/* Closed and empty. */
bool disk_queue_drained(struct disk_queue *queue);
