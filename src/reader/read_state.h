/* What the files that implement reads share. Functions expect the object's lock unless they say
 * otherwise. */
#pragma once
#include "reader/fill.h"
#include "reader/read.h"
#include "reader/warm.h"

/* A first request is this long so that the parts after it never make a read slower than one GET. */
#define FIRST_PART_BYTES (2 * MiB)

struct read {
    struct read_request request;
    struct object *object;
    struct version *version; /* once authorized */
    struct read_facts facts;
    struct key_print key;
    enum urgency urgency; /* URGENCY_NEEDED for a client; the daemon's own reads rank lower */
    bool wants_footer;

    struct waiter waiter;
    struct fill *fill; /* being awaited or copied from */
    bool closed;
    struct event *poll_timer; /* while there is no room for a fill */
    int64_t poll_pause;

    /* Authorizing. */
    unsigned questions;
    bool asked_itself;          /* rather than joining another read's question */
    bool past_end, maybe_empty; /* what 416s have shown */
    bool nothing_to_prefetch;

    /* Pulling. */
    struct span span;
    uint64_t cursor, planned_to;
    uint64_t first_missing;
    bool gated;     /* upstream has yet to answer for `first_missing` */
    bool streaming; /* counted in the reader's `streams` */
    bool wary;      /* a fill that it joined failed, so it asks for itself now */
    bool looked_twice;
    unsigned disk_failures;
    int64_t declined_since; /* when the store first would not take the bytes at `declined_offset` */
    uint64_t declined_offset;
    uint64_t fetched;
    struct store_trail trail;

    enum reason bypass_reason;
    struct reply *failure;
};

/* ---- read.c ---- */

void read_attach(struct read *read, struct fill *fill);
void read_detach(struct read *read);
/* Both return their status, for the caller to return. */
enum read_status read_wait_for_room(struct read *read);
enum read_status read_fail_with(struct read *read, const struct reply *failure);
/* Whether the failure of the attached fill is this read's own answer too. */
bool read_shares_failure(const struct read *read);
/* Without the lock. A read of the same version by the daemon, on the strength of `parent`'s lease.
 */
struct read *read_fork(struct read *parent, const struct read_request *request);

/* ---- pull.c ---- */

/* Without the lock. Moves on, without copying, over all bytes that are safely stored. */
enum read_status read_skip(struct read *read);

/* ---- plan.c ---- */

/* A listed fill that has or may bring the byte at `offset` of `version`, which may be NULL. */
struct fill *plan_find_fill(const struct object *object, const struct version *version,
                            uint64_t offset);
bool plan_is_here_or_coming(const struct object *object, const struct version *version,
                            uint64_t offset);
/* Cuts `span` short where a fill that starts past `after` makes the rest unnecessary. */
struct span plan_stop_at_next_fill(const struct object *object, const struct version *version,
                                   struct span span, uint64_t after);
/* Completes `order` with the read's caller and, unless it has one, the endpoint for misses. NULL if
 * there is no room. */
struct fill *plan_start_fill(struct read *read, struct fill_order order);
/* The blocks to ask for first, for bytes `wanted` that are not here. `version` may be NULL. */
struct span plan_first_part(const struct object *object, const struct version *version,
                            struct span wanted);
/* The same for the last `tail_bytes` of an object whose size is not known. */
uint64_t plan_suffix_for(uint64_t tail_bytes);
/* Starts a fill for the bytes at `offset`, from disk if they are `cold`. NULL if there is no room.
 */
struct fill *plan_fill_at(struct read *read, uint64_t offset, bool cold);
/* Keeps the parts that follow the cursor in flight. */
void plan_ahead(struct read *read);
/* Shows the prefetch policy a client's read, and fetches its guesses. True if it is time to load
 * the object's footer. */
bool plan_prefetch(struct read *read);

/* ---- opening.c ---- */

/* Those of this key, in this class of the table's files. */
struct habit read_habits(const struct read *read);
/* For the HEAD that first asks about an object, and for the first read of its bytes after that. */
void opening_start(struct read *head);
void opening_end(struct read *read);

/* ---- warm.c ---- */

/* Without the lock. Fetches the footer of what `client` is reading, and copies it if it fits. */
struct warm *warm_footer_for(struct read *client, size_t copy_limit, warm_done_fn *done, void *arg);

/* ---- columns.c ---- */

/* Without the lock. Fetches the footer of what `read` is reading, and learns its columns. */
void columns_load(struct read *read);
