#include "store/threads.h"

#include <unistd.h>

#include "base/log.h"
#include "io/clock.h"
#include "io/thread.h"
#include "store/proof.h"
#include "store/quota.h"
#include "store/read.h"
#include "store/recover.h"
#include "store/write.h"

#define CHORES_INTERVAL (250 * MILLISECOND)
#define BURST_TIME (400 * MILLISECOND)
#define USES_INTERVAL (60 * SECOND)
#define WATCH_INTERVAL (100 * MILLISECOND)
#define POLL_INTERVAL 200
#define OPEN_PATIENCE (2 * SECOND)
#define STOP_PATIENCE (5 * SECOND)
enum { CROWDED_PREEMPTIONS = 3 };

static struct store_io *io_of(struct disk_job *job) {
    return CONTAINER_OF(job, struct store_io, job);
}

void threads_complete(struct store_io *io, bool ok) {
    io->ok = ok;
    loop_post(io->loop, &io->done);
}

static void *run_opener(void *arg) {
    struct disk *disk = arg;
    struct error error;
    enum attach_result result = disk_attach(disk, &error);
    pthread_mutex_lock(&disk->lock);
    if (result != ATTACH_OK)
        disk->last_error = error;
    pthread_mutex_unlock(&disk->lock);
    disk->opened = result;
    return NULL;
}

static void *run_reader(void *arg) {
    struct disk *disk = arg;
    while (!disk_queue_drained(&disk->loads)) {
        struct disk_job *job = disk_queue_take(&disk->loads, 3600 * SECOND);
        if (job) {
            bool ok = read_span(io_of(job));
            disk_queue_finish(&disk->loads);
            threads_complete(io_of(job), ok);
        }
    }
    return NULL;
}

static void each_segment_in_use(struct disk *disk, void (*visit)(struct segment *segment)) {
    struct segment *segment;
    TAILQ_FOREACH (segment, &disk->segments, link)
        if (segment->state == SEGMENT_OPEN || segment->state == SEGMENT_SEALED)
            visit(segment);
}

struct schedule {
    int64_t chores_at, uses_at;
    unsigned generation;
};

static void do_what_is_due(struct disk *disk, struct schedule *schedule) {
    struct store *store = disk->store;
    int64_t now = clock_now();
    if (schedule->generation != store->generation && !disk->loading) {
        schedule->generation = store->generation;
        schedule->chores_at = now;
        heat_resize(&disk->heat, store->capacity / store->disk_count);
        quota_apply_limits(&store->index);
    }
    if (now >= schedule->chores_at) {
        schedule->chores_at = now + CHORES_INTERVAL;
        disk_check_health(disk);
        each_segment_in_use(disk, segment_inspect);
        disk_remove_empty_segments(disk);
        disk_save_summaries(disk);
        proof_sweep(disk);
        hot_review(disk);
    } else if (disk->has_drops && disk->healthy && !disk->eviction.victim) {
        disk_save_summaries(disk);
    }
    if (now >= schedule->uses_at && disk->healthy) {
        schedule->uses_at = now + USES_INTERVAL;
        each_segment_in_use(disk, segment_save_uses);
    }
}

struct burst {
    int64_t last_put_at, ends_at;
    long preemptions; /* at its start */
};

static void note_put(struct burst *burst) {
    int64_t now = clock_now();
    if (now - burst->last_put_at > CHORES_INTERVAL) {
        burst->ends_at = now + BURST_TIME;
        burst->preemptions = thread_preemptions();
    }
    burst->last_put_at = now;
}

/* Clients are served from the buffers meanwhile, so where cores are short, a short query gets them
 * first. A longer one needs those buffers for prefetch. */
static void make_way_for_queries(struct disk *disk, struct burst *burst) {
    if (clock_now() >= burst->ends_at ||
        thread_preemptions() - burst->preemptions < CROWDED_PREEMPTIONS)
        return;
    disk_queue_hold_back(&disk->puts, disk->store->deferrable, burst->ends_at);
    burst->last_put_at = clock_now();
}

/* Long work is done in short steps, each followed by a turn for one put. */
static void *run_keeper(void *arg) {
    struct disk *disk = arg;
    thread_prefer_latency();
    pthread_join(disk->opener, NULL);
    disk_queue_finish(&disk->puts);
    struct schedule schedule = {clock_now() + CHORES_INTERVAL, clock_now() + USES_INTERVAL, 0};
    struct burst burst = {0};
    while (!disk_queue_drained(&disk->puts)) {
        disk_queue_begin(&disk->puts);
        do_what_is_due(disk, &schedule);
        bool busy = disk->loading ? recover_step(disk) : evict_step(disk);
        disk_queue_finish(&disk->puts);
        if (!busy)
            make_way_for_queries(disk, &burst);
        struct disk_job *job = disk_queue_take(&disk->puts, busy ? 0 : CHORES_INTERVAL);
        if (job) {
            note_put(&burst);
            bool ok = write_span(disk, io_of(job));
            disk_queue_finish(&disk->puts);
            threads_complete(io_of(job), ok);
        }
    }
    while (disk->loading && disk->store->index.has_early_drops && recover_step(disk))
        disk->puts.progress_at = clock_now();
    disk_save_summaries(disk);
    each_segment_in_use(disk, segment_save_uses);
    return NULL;
}

static void fail_overdue(const struct disk *disk, struct disk_queue *queue) {
    for (struct disk_job *job; (job = disk_queue_take_overdue(queue));)
        threads_complete(io_of(job), false);
    if (queue->stalled)
        log_warn_limited("cache directory %s is not answering; reads go upstream", disk->dir);
}

static void *run_watcher(void *arg) {
    struct store *store = arg;
    while (!disk_queue_drained(&store->idle)) {
        disk_queue_take(&store->idle, WATCH_INTERVAL);
        for (struct disk *disk = store->disks; disk < store->disks + store->disk_count; disk++) {
            fail_overdue(disk, &disk->puts);
            fail_overdue(disk, &disk->loads);
        }
    }
    return NULL;
}

void threads_open(struct store *store) {
    struct disk *end = store->disks + store->disk_count;
    for (struct disk *disk = store->disks; disk < end; disk++) {
        disk_queue_begin(&disk->puts); /* the keeper finishes it */
        disk->opener = thread_start("disk-opener", run_opener, disk);
    }
    int64_t give_up_at = clock_now() + OPEN_PATIENCE;
    for (struct disk *disk = store->disks; disk < end; disk++)
        while (disk->opened == ATTACH_PENDING && clock_now() < give_up_at)
            usleep(POLL_INTERVAL);
}

bool threads_give_up(struct store *store) {
    bool ended = true;
    for (struct disk *disk = store->disks; disk < store->disks + store->disk_count; disk++) {
        if (disk->opened == ATTACH_PENDING) {
            pthread_detach(disk->opener);
            ended = false;
        } else {
            pthread_join(disk->opener, NULL);
        }
    }
    return ended;
}

void threads_start(struct store *store) {
    for (struct disk *disk = store->disks; disk < store->disks + store->disk_count; disk++) {
        disk->keeper = thread_start("disk-keeper", run_keeper, disk);
        for (size_t i = 0; i < DISK_READERS; i++)
            disk->readers[i] = thread_start("disk-reader", run_reader, disk);
    }
    disk_queue_init(&store->idle, 0);
    store->watcher = thread_start("disk-watcher", run_watcher, store);
}

/* Waits for as long as the thread's queue makes progress. */
static bool join_unless_hung(pthread_t thread, const struct disk_queue *queue, int64_t since) {
    while (pthread_tryjoin_np(thread, NULL) != 0) {
        if (clock_now() - MAX(since, queue->progress_at) > STOP_PATIENCE) {
            pthread_detach(thread);
            return false;
        }
        usleep(POLL_INTERVAL);
    }
    return true;
}

static bool join_disk(const struct disk *disk, int64_t since) {
    bool ended = join_unless_hung(disk->keeper, &disk->puts, since);
    for (size_t i = 0; i < DISK_READERS; i++)
        ended &= join_unless_hung(disk->readers[i], &disk->loads, since);
    if (!ended)
        log_warn("not waiting for cache directory %s, which is not answering", disk->dir);
    return ended;
}

bool threads_stop(struct store *store) {
    struct disk *end = store->disks + store->disk_count;
    for (struct disk *disk = store->disks; disk < end; disk++) {
        disk_queue_close(&disk->loads);
        disk_queue_close(&disk->puts);
    }
    bool ended = true;
    int64_t since = clock_now();
    for (struct disk *disk = store->disks; disk < end; disk++)
        ended &= join_disk(disk, since);
    disk_queue_close(&store->idle);
    pthread_join(store->watcher, NULL);
    return ended;
}
