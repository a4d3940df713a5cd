#include "io/disk_queue.h"

#include "io/clock.h"

void disk_queue_init(struct disk_queue *queue, int64_t patience) {
    *queue = (struct disk_queue){.lock = PTHREAD_MUTEX_INITIALIZER, .patience = patience};
    STAILQ_INIT(&queue->jobs);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&queue->changed, &monotonic);
    pthread_condattr_destroy(&monotonic);
}

bool disk_queue_push(struct disk_queue *queue, struct disk_job *job) {
    job->queued_at = clock_now();
    pthread_mutex_lock(&queue->lock);
    bool accepted = !queue->closed && !queue->stalled;
    if (accepted) {
        if (queue->unfinished++ == 0)
            queue->progress_at = job->queued_at;
        STAILQ_INSERT_TAIL(&queue->jobs, job, link);
        queue->pressure += job->pressure;
    }
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
    return accepted;
}

/* With the lock held. False if there is a reason not to wait at all. */
static bool await_change(struct disk_queue *queue, int64_t wait) {
    if (wait <= 0 || queue->nudged || queue->closed)
        return false;
    int64_t until = clock_read(CLOCK_MONOTONIC) + wait;
    pthread_cond_timedwait(&queue->changed, &queue->lock,
                           &(struct timespec){until / SECOND, until % SECOND * 1000});
    return true;
}

static void remove_first(struct disk_queue *queue) {
    queue->pressure -= STAILQ_FIRST(&queue->jobs)->pressure;
    STAILQ_REMOVE_HEAD(&queue->jobs, link);
}

void disk_queue_hold_back(struct disk_queue *queue, uint64_t pressure, int64_t until) {
    pthread_mutex_lock(&queue->lock);
    while (queue->pressure < pressure && await_change(queue, until - clock_now())) {
    }
    pthread_mutex_unlock(&queue->lock);
}

struct disk_job *disk_queue_take(struct disk_queue *queue, int64_t wait) {
    pthread_mutex_lock(&queue->lock);
    if (STAILQ_EMPTY(&queue->jobs))
        await_change(queue, wait);
    queue->nudged = false;
    struct disk_job *job = STAILQ_FIRST(&queue->jobs);
    if (job)
        remove_first(queue);
    pthread_mutex_unlock(&queue->lock);
    return job;
}

void disk_queue_begin(struct disk_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    if (queue->unfinished++ == 0)
        queue->progress_at = clock_now();
    pthread_mutex_unlock(&queue->lock);
}

void disk_queue_finish(struct disk_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->unfinished--;
    queue->progress_at = clock_now();
    queue->stalled = false;
    pthread_mutex_unlock(&queue->lock);
}

void disk_queue_nudge(struct disk_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->nudged = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_signal(&queue->changed);
}

struct disk_job *disk_queue_take_overdue(struct disk_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    int64_t too_old = clock_now() - queue->patience;
    queue->stalled = queue->unfinished > 0 && queue->progress_at < too_old;
    struct disk_job *job = STAILQ_FIRST(&queue->jobs);
    if (job && (queue->stalled || job->queued_at < too_old)) {
        remove_first(queue);
        queue->unfinished--;
    } else {
        job = NULL;
    }
    pthread_mutex_unlock(&queue->lock);
    return job;
}

void disk_queue_close(struct disk_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    queue->closed = true;
    pthread_mutex_unlock(&queue->lock);
    pthread_cond_broadcast(&queue->changed);
}

bool disk_queue_drained(struct disk_queue *queue) {
    pthread_mutex_lock(&queue->lock);
    bool drained = queue->closed && STAILQ_EMPTY(&queue->jobs);
    pthread_mutex_unlock(&queue->lock);
    return drained;
}
