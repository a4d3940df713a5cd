/* A fill brings one span of an object into memory, from upstream or from disk, or only asks
 * upstream about the object. It runs on the loop that made it, whoever waits for it, and reads on
 * any loop take its bytes as they arrive.
 *
 * Functions expect the object's lock unless they say otherwise. */
#pragma once
#include "reader/object.h"
#include "upstream/fetch.h"

/* Who gets buffers and connections first. */
enum urgency {
    URGENCY_NEEDED,    /* a client is waiting for these very bytes */
    URGENCY_REQUESTED, /* a later part of its response */
    URGENCY_GUESSED,
    URGENCY_WARM,
};

enum fill_kind {
    FILL_BYTES,
    FILL_PROBE, /* a one-byte GET, for the lease */
    FILL_HEAD,
    FILL_DISK,
};

enum fill_state {
    FILL_ASKING,
    FILL_RECEIVING,
    FILL_STORING,
    FILL_DONE,
    FILL_LINGERING, /* the store did not take it, so it serves reads until its buffer is needed */
    FILL_VOID,      /* overtaken or unusable: look at the object again */
    FILL_CHANGED,   /* the origin no longer has the version that it was pinned to */
    FILL_FAILED,
};

/* A read waiting for a fill to move on. */
struct waiter {
    struct loop *loop;
    struct task wake;
    bool waiting, wake_posted;
    LIST_ENTRY(waiter) link;
};

struct fill_order {
    enum fill_kind kind;
    enum urgency urgency;
    enum store_value value;
    bool for_footer; /* which is stored as metadata, unless it starts the file */
    const struct caller *caller;
    const struct endpoint *endpoint;
    struct version *pinned;    /* NULL to take whichever version upstream has */
    struct version *unchanged; /* for a probe: a 304 may stand for this version */
    struct span span;          /* may be cut short for lack of memory */
    uint64_t suffix;           /* instead of `span`, while the size is unknown */
    bool without_range;        /* for a probe of an empty object */
};

struct fill {
    struct object *object;
    unsigned refs;
    enum fill_kind kind;
    enum urgency urgency;
    enum fill_state state;
    bool listed, pinned;
    struct key_print key;
    int64_t asked_at;
    struct version *version; /* unless pinned, NULL until answered */
    struct span span;        /* until answered, what was asked for; empty for a suffix */
    bool is_suffix, for_footer;
    char *data;
    size_t capacity;
    size_t received;
    struct span used; /* what clients took before the store had it */
    int answer_status;
    struct reply *failure; /* with FILL_FAILED, except from a disk */
    LIST_HEAD(, waiter) waiters;
    TAILQ_ENTRY(fill) link, lingering_link;
    int64_t lingering_since;

    /* Only its own loop touches the rest. */
    struct caller caller;
    struct fetch_request request;
    struct version *unchanged;
    struct fetch *fetch;
    size_t written;
    struct store_io io;
    struct event *disk_deadline;
    bool launched;
    LIST_ENTRY(fill) loop_link;
};

/* NULL when memory or the urgency's share is used up. Nothing is sent until fills_launch. */
struct fill *fill_new(struct object *object, const struct fill_order *order);
/* Without the lock: starts the fills that this thread has made. */
void fills_launch(void);

void fill_release(struct fill *fill);
void fill_wait(struct fill *fill, struct waiter *waiter);
void waiter_cancel(struct waiter *waiter);
/* Runs the waiter's task soon, once. */
void waiter_wake(struct waiter *waiter);

static inline bool fill_has_ended_badly(const struct fill *fill) {
    return fill->state >= FILL_VOID;
}

/* Counts a client's use of bytes taken from the fill. */
void fill_note_use(struct fill *fill, struct span span);

/* Offers a lingering fill to the store once more. */
void fill_store_again(struct fill *fill);
void fills_drop_lingering(struct object *object);
/* Without any lock. */
void fills_expire_lingering(struct reader *reader, int64_t now);

/* ---- For the files that implement fills ---- */

/* Moves to `state`, and wakes the waiters. */
void fill_set_state(struct fill *fill, enum fill_state state);

/* Gives the fill a buffer of up to `bytes`, if its urgency allows. */
bool fill_take_buffer(struct fill *fill, const struct endpoint *endpoint, uint64_t bytes);
void fill_shrink_buffer(struct fill *fill, uint64_t bytes);
void fill_start_lingering(struct fill *fill);
void fill_stop_lingering(struct fill *fill);

/* What an answer or a failure teaches about the object. Both return the fill's next state. */
enum fill_state fill_learn_from_answer(struct fill *fill, const struct fetch_answer *answer);
enum fill_state fill_learn_from_failure(struct fill *fill, const struct reply *failure);
