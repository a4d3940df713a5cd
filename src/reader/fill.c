/* A fill's life: made, launched, answered, received, stored. */
#include "reader/fill.h"

#include "base/alloc.h"
#include "base/metrics.h"
#include "io/clock.h"

DEFINE_COUNTER(disk_reads_abandoned, "Disk reads given up as too slow, and fetched instead.");

#define DISK_PATIENCE (500 * MILLISECOND)

/* This thread's fills, newest first, from fill_new until their fetch or disk read ends. */
static _Thread_local LIST_HEAD(, fill) running;
static _Thread_local struct task exit_hook;

void waiter_cancel(struct waiter *waiter) {
    if (waiter->waiting)
        LIST_REMOVE(waiter, link);
    waiter->waiting = false;
}

void waiter_wake(struct waiter *waiter) {
    waiter_cancel(waiter);
    if (!waiter->wake_posted) {
        waiter->wake_posted = true;
        loop_post(waiter->loop, &waiter->wake);
    }
}

void fill_wait(struct fill *fill, struct waiter *waiter) {
    waiter_cancel(waiter);
    waiter->waiting = true;
    LIST_INSERT_HEAD(&fill->waiters, waiter, link);
}

void fill_release(struct fill *fill) {
    if (--fill->refs > 0)
        return;
    struct reader *reader = fill->object->shard->reader;
    fill_shrink_buffer(fill, 0);
    version_release(reader, fill->version);
    version_release(reader, fill->unchanged);
    if (fill->failure)
        reply_free(fill->failure);
    free(fill->failure);
    object_release(fill->object);
    free(fill);
}

void fill_set_state(struct fill *fill, enum fill_state state) {
    if (fill->state == FILL_LINGERING)
        fill_stop_lingering(fill);
    fill->state = state;
    if (state == FILL_LINGERING)
        fill_start_lingering(fill);
    while (!LIST_EMPTY(&fill->waiters))
        waiter_wake(LIST_FIRST(&fill->waiters));
    if (fill->listed && (state == FILL_DONE || fill_has_ended_badly(fill))) {
        fill->listed = false;
        TAILQ_REMOVE(&fill->object->fills, fill, link);
        fill_release(fill);
    }
}

void fill_note_use(struct fill *fill, struct span span) {
    if (fill->kind == FILL_DISK || fill->state == FILL_DONE)
        store_note_use(fill->version->stored, span);
    else if (span_length(fill->used) == 0)
        fill->used = span;
    else
        fill->used =
            (struct span){MIN(fill->used.start, span.start), MAX(fill->used.end, span.end)};
}

/* Drops the reference that kept the fill alive for its own loop. */
static void leave_and_unlock(struct fill *fill) {
    struct shard *shard = fill->object->shard;
    fill_release(fill);
    pthread_mutex_unlock(&shard->lock);
}

static void on_stored(struct task *task) {
    struct fill *fill = CONTAINER_OF(task, struct fill, io.done);
    object_lock(fill->object);
    if (fill->io.ok && span_length(fill->used))
        store_note_use(fill->version->stored, fill->used);
    fill_set_state(fill, fill->io.ok ? FILL_DONE : FILL_LINGERING);
    leave_and_unlock(fill);
}

/* Hands the whole blocks to the store; a suffix may start inside one. */
static bool start_storing(struct fill *fill) {
    uint64_t start = round_up(fill->span.start, BLOCK_BYTES);
    if (fill->kind != FILL_BYTES || start >= fill->span.end)
        return false;
    fill->io.object = fill->version->stored;
    fill->io.span = (struct span){start, fill->span.end};
    fill->io.data = fill->data + (start - fill->span.start);
    fill->io.done.run = on_stored;
    /* A small data file is all footer, but a scan of them must not outlast the hot set. */
    if (fill->for_footer && start > 0)
        fill->io.value = VALUE_METADATA;
    store_put(&fill->io);
    return true;
}

void fill_store_again(struct fill *fill) {
    fill->refs++; /* for this loop, until on_stored */
    fill_set_state(fill, FILL_STORING);
    store_put(&fill->io);
}

static void end_fetch_and_unlock(struct fill *fill, enum fill_state state) {
    struct reader *reader = fill->object->shard->reader;
    struct caller caller = fill->caller;
    LIST_REMOVE(fill, loop_link);
    reader->fetching--;
    if (fill->urgency == URGENCY_WARM)
        reader->warming--;
    fill->received = fill->written;
    if (state == FILL_DONE && start_storing(fill)) {
        fill_set_state(fill, FILL_STORING);
        object_unlock(fill->object);
    } else {
        fill_set_state(fill, state);
        // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): this loop still holds a reference
        leave_and_unlock(fill);
    }
    caller_release(&caller);
}

static bool on_answer(void *arg, const struct fetch_answer *answer) {
    struct fill *fill = arg;
    object_lock(fill->object);
    enum fill_state state = fill_learn_from_answer(fill, answer);
    /* A plain probe of what turned out not to be empty would download all of it. */
    if (state == FILL_RECEIVING && fill->kind == FILL_PROBE && span_length(answer->span) > 1)
        state = FILL_DONE;
    if (state != FILL_RECEIVING) {
        end_fetch_and_unlock(fill, state);
        return false;
    }
    if (fill->kind == FILL_BYTES) {
        fill->span = answer->span;
        fill_shrink_buffer(fill, span_length(fill->span));
    }
    fill_set_state(fill, state);
    object_unlock(fill->object);
    return true;
}

static void on_bytes(void *arg, struct str bytes) {
    struct fill *fill = arg;
    if (fill->kind == FILL_BYTES) {
        memcpy(fill->data + fill->written, bytes.p, bytes.n);
        fill->written += bytes.n;
    }
}

static void on_lull(void *arg) {
    struct fill *fill = arg;
    object_lock(fill->object);
    if (fill->received < fill->written) {
        fill->received = fill->written;
        fill_set_state(fill, FILL_RECEIVING);
    }
    object_unlock(fill->object);
}

static void on_fetched(void *arg, const struct reply *failure) {
    struct fill *fill = arg;
    object_lock(fill->object);
    end_fetch_and_unlock(fill, failure ? fill_learn_from_failure(fill, failure) : FILL_DONE);
}

static void stop_disk_deadline(struct fill *fill) {
    LIST_REMOVE(fill, loop_link);
    event_free(fill->disk_deadline);
    fill->disk_deadline = NULL;
}

static void on_loaded(struct task *task) {
    struct fill *fill = CONTAINER_OF(task, struct fill, io.done);
    object_lock(fill->object);
    if (fill->disk_deadline) {
        stop_disk_deadline(fill);
        fill->received = fill->io.ok ? span_length(fill->span) : 0;
        fill_set_state(fill, fill->io.ok ? FILL_DONE : FILL_VOID);
    }
    leave_and_unlock(fill);
}

/* The disk thread keeps the buffer; only the waiters move on. */
static void abandon_load(evutil_socket_t fd UNUSED, short events UNUSED, void *arg) {
    struct fill *fill = arg;
    metric_add(&metric_disk_reads_abandoned, 0, 1);
    stop_disk_deadline(fill);
    object_lock(fill->object);
    fill_set_state(fill, FILL_FAILED);
    // NOLINTNEXTLINE(clang-analyzer-unix.Malloc): this loop still holds a reference
    object_unlock(fill->object);
}

static void launch(struct fill *fill) {
    static const struct fetch_handler HANDLER = {on_answer, on_bytes, on_lull, on_fetched};
    fill->launched = true;
    if (fill->kind != FILL_DISK) {
        fill->fetch = fetch_start(&fill->request, &HANDLER, fill);
        return;
    }
    fill->io = (struct store_io){.object = fill->version->stored,
                                 .span = fill->span,
                                 .data = fill->data,
                                 .done.run = on_loaded};
    fill->disk_deadline = timer_new(abandon_load, fill);
    timer_set(fill->disk_deadline, DISK_PATIENCE);
    store_load(&fill->io);
}

static void launch_oldest_first(struct fill *fill) {
    if (fill && !fill->launched) {
        launch_oldest_first(LIST_NEXT(fill, loop_link));
        launch(fill);
    }
}

void fills_launch(void) {
    launch_oldest_first(LIST_FIRST(&running));
}

static void end_with_loop(struct task *hook UNUSED) {
    for (struct fill *fill; (fill = LIST_FIRST(&running));) {
        if (fill->kind == FILL_DISK) {
            abandon_load(-1, 0, fill);
        } else {
            fetch_cancel(fill->fetch);
            object_lock(fill->object);
            end_fetch_and_unlock(fill, FILL_VOID);
        }
    }
}

static struct version *retained(struct version *version) {
    if (version)
        version->refs++;
    return version;
}

static struct range range_of(const struct fill *fill, const struct fill_order *order) {
    if (fill->kind == FILL_HEAD || order->without_range)
        return (struct range){.kind = RANGE_WHOLE};
    if (fill->kind == FILL_PROBE)
        return (struct range){RANGE_BOUNDED, 0, 0};
    if (order->suffix)
        return (struct range){.kind = RANGE_SUFFIX, .last = MIN(order->suffix, fill->capacity)};
    return (struct range){RANGE_BOUNDED, fill->span.start, fill->span.end - 1};
}

static void prepare_fetch(struct fill *fill, const struct fill_order *order) {
    struct reader *reader = fill->object->shard->reader;
    reader->fetching++;
    if (fill->urgency == URGENCY_WARM)
        reader->warming++;
    fill->caller = caller_retain(order->caller);
    fill->key = credentials_print(order->caller->key);
    fill->unchanged = retained(order->unchanged);

    struct str key = fill->object->name, bucket = str_cut(&key, '/');
    enum purpose bytes_purpose = fill->urgency == URGENCY_GUESSED ? PURPOSE_PREFETCH : PURPOSE_FILL;
    fill->request = (struct fetch_request){
        .caller = &fill->caller,
        .endpoint = order->endpoint,
        .name = {bucket, key},
        .head_only = fill->kind == FILL_HEAD,
        .range = range_of(fill, order),
        .if_match = order->pinned ? order->pinned->etag : STR_NONE,
        .if_none_match = order->unchanged ? order->unchanged->etag : STR_NONE,
        .purpose = fill->kind == FILL_BYTES ? bytes_purpose : PURPOSE_LEASE,
    };
}

struct fill *fill_new(struct object *object, const struct fill_order *order) {
    struct fill *fill = NEW(struct fill);
    fill->object = object;
    fill->kind = order->kind;
    fill->urgency = order->urgency;
    uint64_t bytes = order->suffix ? order->suffix : span_length(order->span);
    if (bytes && !fill_take_buffer(fill, order->endpoint, bytes)) {
        free(fill);
        return NULL;
    }
    fill->span = order->span;
    fill->span.end = MIN(order->span.end, order->span.start + fill->capacity);
    fill->is_suffix = order->suffix > 0;
    fill->for_footer = order->for_footer;
    fill->io.value = order->value;
    fill->pinned = order->pinned != NULL;
    fill->version = retained(order->pinned);
    fill->asked_at = clock_now();
    if (fill->kind != FILL_DISK)
        prepare_fetch(fill, order);

    object->users++;
    fill->refs = 2; /* the object's list, and its own loop */
    fill->listed = true;
    TAILQ_INSERT_TAIL(&object->fills, fill, link);
    LIST_INSERT_HEAD(&running, fill, loop_link);
    loop_at_exit(&exit_hook, end_with_loop);
    return fill;
}
