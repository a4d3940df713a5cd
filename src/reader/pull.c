/* Finds an authorized read's next bytes: in the store, in a fill, or by starting one. */
#include "io/clock.h"
#include "reader/read_state.h"

/* After this many failed disk reads, the rest of the span comes from upstream. */
enum { DISK_TRIES = 2 };
/* A store that declines a warm job's bytes may only be busy evicting. */
#define DECLINED_PAUSE (100 * MILLISECOND)
#define DECLINED_PATIENCE (5 * SECOND)

static bool contains(struct span span, uint64_t offset) {
    return span.start <= offset && offset < span.end;
}

static uint64_t awaited_offset(const struct read *read) {
    return read->gated ? read->first_missing : read->cursor;
}

/* Sorts the span into what is here and what is not, and finds the first byte that is not. */
static void survey(struct read *read) {
    bool any_here = false, any_missing = false;
    struct span rest = read->span;
    while (rest.start < rest.end && !(any_here && any_missing)) {
        bool here = false;
        uint64_t end;
        if (read->fill && contains(read->fill->span, rest.start)) {
            end = read->fill->span.end;
        } else {
            end = rest.start + store_run(read->version->stored, rest, &here);
            struct fill *fill =
                here ? NULL : plan_find_fill(read->object, read->version, rest.start);
            if (fill) {
                end = fill->span.end;
                here = fill->kind == FILL_DISK || fill->state >= FILL_STORING;
            } else if (!here) {
                struct span gap = {rest.start, end};
                end = plan_stop_at_next_fill(read->object, read->version, gap, gap.start).end;
                if (!any_missing && gap.start > read->span.start) {
                    read->first_missing = gap.start;
                    read->gated = read->urgency == URGENCY_NEEDED;
                }
            }
            if (read->fill && contains((struct span){rest.start + 1, end}, read->fill->span.start))
                end = read->fill->span.start;
        }
        any_here |= here;
        any_missing |= !here;
        rest.start = end;
    }
    if (any_missing) {
        read->facts.source = any_here ? SOURCE_PARTIAL : SOURCE_MISS;
        read->planned_to = read->span.start;
        read->version->whole = false;
    }
}

/* The first part is started here, so that it is the one that counts as needed. */
static void start_first_part(struct read *read) {
    uint64_t offset = awaited_offset(read);
    if (read->fill || plan_is_here_or_coming(read->object, read->version, offset))
        return;
    struct fill *fill = plan_fill_at(read, offset, false);
    if (fill)
        read_attach(read, fill);
}

void read_aim(struct read *read, struct span span) {
    read->span = span;
    read->cursor = span.start;
    read->planned_to = span.end;
    read->gated = false;
    if (span_length(span) == 0 ||
        (!read->fill && (read->nothing_to_prefetch || read->facts.size <= BLOCK_BYTES) &&
         store_expect_read(read->version->stored, span, &read->trail)))
        return;

    object_lock(read->object);
    if (read->fill && read->fill->version != read->version)
        read_detach(read);
    survey(read);
    if (read->planned_to < span.end) {
        start_first_part(read);
        plan_ahead(read);
    }
    bool footer_due = read->urgency == URGENCY_NEEDED && plan_prefetch(read);
    object_unlock(read->object);
    fills_launch();
    if (footer_due)
        columns_load(read);
}

/* What a read does next, short of a status for its owner. */
enum { LOOK_AGAIN = -1 };

static int give_up_on_fill(struct read *read) {
    struct fill *fill = read->fill;
    if (fill->state == FILL_CHANGED && fill->version == read->version) {
        read_detach(read);
        return READ_CHANGED;
    }
    if (read_shares_failure(read) && fill->version == read->version)
        return (int)read_fail_with(read, fill->failure);
    if (fill->kind == FILL_DISK)
        read->disk_failures += fill->state == FILL_FAILED ? DISK_TRIES : 1;
    else if (fill_has_ended_badly(fill))
        read->wary = true;
    read_detach(read);
    return LOOK_AGAIN;
}

static int wait_for_fill(struct read *read) {
    fill_wait(read->fill, &read->waiter);
    return READ_WAIT;
}

static int insist_on_storing(struct read *read) {
    int64_t now = clock_now();
    if (read->version != read->object->version) {
        read_detach(read);
        return READ_CHANGED;
    }
    if (!read->declined_since || read->declined_offset != read->cursor) {
        read->declined_since = now;
        read->declined_offset = read->cursor;
    }
    if (read->urgency != URGENCY_WARM || now - read->declined_since > DECLINED_PATIENCE) {
        struct reply refused = {0};
        fail(&refused.failure, "the cache has no room for it, or its disk is failing");
        return (int)read_fail_with(read, &refused);
    }
    if (now - read->fill->lingering_since < DECLINED_PAUSE) {
        read_detach(read); /* a client may need the buffer meanwhile */
        return (int)read_wait_for_room(read);
    }
    fill_store_again(read->fill);
    return wait_for_fill(read);
}

/* `piece` is NULL to pass over the bytes once they are stored. */
static int take_from_fill(struct read *read, struct store_piece *piece) {
    struct fill *fill = read->fill;
    uint64_t offset = awaited_offset(read);
    bool has_it = contains(fill->span, offset) && fill->version == read->version;
    if (fill->state == FILL_ASKING)
        return wait_for_fill(read);
    if (!has_it && !fill_has_ended_badly(fill)) {
        read_detach(read);
        return LOOK_AGAIN;
    }
    if (read->gated && !fill_has_ended_badly(fill)) {
        read->gated = false;
        return LOOK_AGAIN;
    }
    uint64_t arrived = MIN(fill->span.start + fill->received, read->span.end);
    if (piece && has_it && !read->gated && offset < arrived) {
        read->wary = false; /* or it would fetch again each part that it catches up with */
        *piece = (struct store_piece){.length = arrived - offset,
                                      .memory = fill->data + (offset - fill->span.start)};
        return READ_READY;
    }
    if (fill_has_ended_badly(fill))
        return give_up_on_fill(read);
    if (fill->state == FILL_LINGERING)
        return insist_on_storing(read);
    if (fill->state != FILL_DONE)
        return wait_for_fill(read);
    read->cursor = arrived;
    read_detach(read);
    return LOOK_AGAIN;
}

/* Attaches the read to a fill for the bytes that the store did not give it. */
static int find_or_start_fill(struct read *read, bool was_cold) {
    uint64_t offset = awaited_offset(read);
    struct fill *fill = plan_find_fill(read->object, read->version, offset);
    bool avoid_disk = read->disk_failures >= DISK_TRIES;
    if (fill && (fill->kind == FILL_DISK ? avoid_disk : read->wary && fill->state == FILL_ASKING))
        fill = NULL;
    if (!fill) {
        /* A fill may have been stored since the store was asked, without the lock. */
        bool held = version_holds(read->version, offset);
        if (held && read->gated) {
            read->gated = false;
            return LOOK_AGAIN;
        }
        if (held && !was_cold && !read->looked_twice) {
            read->looked_twice = true;
            return LOOK_AGAIN;
        }
        fill = plan_fill_at(read, offset, held && !avoid_disk);
    }
    read->looked_twice = false;
    if (!fill)
        return (int)read_wait_for_room(read);
    if (fill->kind == FILL_BYTES && fill->state < FILL_STORING) {
        read->planned_to = MIN(read->planned_to, fill->span.end);
        if (read->facts.source == SOURCE_HIT || read->facts.source == SOURCE_REVALIDATED)
            read->facts.source = fill->span.end < read->span.end ? SOURCE_PARTIAL : SOURCE_MISS;
    }
    read_attach(read, fill);
    return LOOK_AGAIN;
}

static int step_with_lock(struct read *read, struct store_piece *piece, bool was_cold) {
    object_lock(read->object);
    int status = read->fill ? take_from_fill(read, piece) : find_or_start_fill(read, was_cold);
    object_unlock(read->object);
    fills_launch();
    return status;
}

static void keep_ahead(struct read *read) {
    if (read->planned_to >= read->span.end)
        return;
    object_lock(read->object);
    plan_ahead(read);
    object_unlock(read->object);
    fills_launch();
}

enum read_status read_next(struct read *read, char *scratch, struct store_piece *piece) {
    int status = LOOK_AGAIN;
    while (status == LOOK_AGAIN) {
        enum store_read_result stored = STORE_MISSING;
        if (!read->fill && !read->gated) {
            struct span rest = {read->cursor, read->span.end};
            /* The daemon's own reads want bytes in memory, not a file to send. */
            if (read->urgency != URGENCY_NEEDED)
                rest.end = MIN(rest.end, rest.start + STORE_COPY_MAX);
            stored =
                store_read(read->version->stored, rest, read->request.received_at, scratch, piece);
        }
        status =
            stored == STORE_READY ? READ_READY : step_with_lock(read, piece, stored == STORE_COLD);
    }
    if (status == READ_READY || status == READ_WAIT)
        keep_ahead(read);
    return (enum read_status)status;
}

bool read_piece_is_fetched(const struct read *read) {
    return read->fill && read->fill->kind == FILL_BYTES;
}

void read_consume(struct read *read, struct store_piece *piece, size_t used) {
    struct span taken = {read->cursor, read->cursor + used};
    bool by_client = read->urgency == URGENCY_NEEDED;
    read->cursor = taken.end;
    if (!read->fill) {
        store_piece_release(read->version->stored, piece, by_client ? used : 0);
        return;
    }
    object_lock(read->object);
    if (by_client && used)
        fill_note_use(read->fill, taken);
    /* A client that has to wait for the rest may never take it, and must not keep the buffer. */
    if (used < piece->length)
        read_detach(read);
    object_unlock(read->object);
}

enum read_status read_skip(struct read *read) {
    int status = LOOK_AGAIN;
    while (status == LOOK_AGAIN && read_remaining(read) > 0) {
        bool held = false;
        uint64_t run =
            store_run(read->version->stored, (struct span){read->cursor, read->span.end}, &held);
        if (held && !read->fill)
            read->cursor += run;
        else
            status = step_with_lock(read, NULL, false);
    }
    if (status == READ_WAIT)
        keep_ahead(read);
    return status == LOOK_AGAIN ? READ_READY : (enum read_status)status;
}
