/* A read's lifetime, and how it waits. */
#include "base/alloc.h"
#include "core/object_headers.h"
#include "io/clock.h"
#include "io/spares.h"
#include "reader/read_state.h"

#define LONGEST_POLL (32 * MILLISECOND)

static _Thread_local struct spares spares;

static void on_wake(struct task *task) {
    struct read *read = CONTAINER_OF(task, struct read, waiter.wake);
    if (read->closed) {
        spares_give_back(&spares, read, sizeof *read);
        return;
    }
    object_lock(read->object);
    read->waiter.wake_posted = false;
    object_unlock(read->object);
    read->request.wake(read->request.arg);
}

static struct read *read_new(const struct read_request *request) {
    struct read *read = spares_take(&spares, sizeof *read);
    *read = (struct read){.request = *request,
                          .key = credentials_print(request->caller->key),
                          .waiter = {.loop = loop_current(), .wake.run = on_wake}};
    return read;
}

struct read *read_open(struct reader *reader, const struct read_request *request) {
    struct read *read = read_new(request);
    read->object = object_open(reader, request->name);
    object_unlock(read->object);
    return read;
}

struct read *read_fork(struct read *parent, const struct read_request *request) {
    struct read *read = read_new(request);
    read->object = parent->object;
    read->version = parent->version;
    read->facts = parent->facts;
    object_lock(read->object);
    read->object->users++;
    read->version->refs++;
    object_unlock(read->object);
    return read;
}

void read_close(struct read *read) {
    struct reader *reader = read->object->shard->reader;
    if (read->poll_timer)
        event_free(read->poll_timer);
    if (read->failure) {
        reply_free(read->failure);
        free(read->failure);
    }
    if (read->streaming)
        reader->streams--;

    object_lock(read->object);
    if (read->trail.object)
        read->object->trail = read->trail;
    read_detach(read);
    version_release(reader, read->version);
    read->closed = true;
    bool wake_frees_it = read->waiter.wake_posted;
    object_release_and_unlock(read->object);
    if (!wake_frees_it)
        spares_give_back(&spares, read, sizeof *read);
}

void read_attach(struct read *read, struct fill *fill) {
    fill->refs++;
    read->fill = fill;
    read->poll_pause = 0;
}

void read_detach(struct read *read) {
    waiter_cancel(&read->waiter);
    if (read->fill)
        fill_release(read->fill);
    read->fill = NULL;
}

static void on_poll(evutil_socket_t fd UNUSED, short events UNUSED, void *arg) {
    struct read *read = arg;
    read->request.wake(read->request.arg);
}

enum read_status read_wait_for_room(struct read *read) {
    if (!read->poll_timer)
        read->poll_timer = timer_new(on_poll, read);
    read->poll_pause = MIN(read->poll_pause + 2 * MILLISECOND, LONGEST_POLL);
    timer_set(read->poll_timer, read->poll_pause);
    return READ_WAIT;
}

bool read_shares_failure(const struct read *read) {
    const struct fill *fill = read->fill;
    /* Another key's refusal is not ours. */
    if (!fill->failure || !key_print_eq(fill->key, read->key))
        return false;
    /* A guess was not retried, as a client's read must be. */
    if (fill->urgency == URGENCY_GUESSED && read->urgency != URGENCY_GUESSED)
        return false;
    /* What the store said of the object before this request came may no longer be so. */
    int status = fill->failure->status;
    return status == 0 || status >= 500 || fill->asked_at >= read->request.received_at;
}

enum read_status read_fail_with(struct read *read, const struct reply *failure) {
    if (!read->failure) {
        read->failure = NEW(struct reply);
        reply_copy(read->failure, failure);
    }
    read_detach(read);
    return READ_FAILED;
}

const struct read_facts *read_facts(const struct read *read) {
    return &read->facts;
}

void read_add_headers(struct read *read, enum dialect dialect, bool whole, struct buf *out) {
    const struct version *version = read->version;
    object_lock(read->object);
    if (dialect == read->request.caller->catalog->dialect)
        buf_add(out, buf_str(&version->headers));
    else
        object_headers_translate(buf_str(&version->headers), dialect, out);
    if (whole && version->content_md5)
        header_add(out, STR("Content-MD5"), str_from(version->content_md5));
    object_unlock(read->object);
}

uint64_t read_remaining(const struct read *read) {
    return read->span.end - read->cursor;
}

const struct reply *read_failure(const struct read *read) {
    return read->failure;
}

enum reason read_bypass_reason(const struct read *read) {
    return read->bypass_reason;
}
