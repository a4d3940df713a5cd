/* Chooses the spans to fetch: how a large read is split, and how far ahead of it to run. */
#include "base/alloc.h"
#include "io/clock.h"
#include "reader/read_state.h"

/* The window ahead of a response starts here and grows with what the client has taken. */
#define FIRST_WINDOW (12 * MiB)
#define LARGEST_WINDOW (48 * MiB)
#define DISK_PART_BYTES MiB
enum { DISK_PARTS_AHEAD = 4 };

/* A read this small at the end of a file is after the length of its footer. */
enum { LARGEST_TRAILER_READ = 1024 };
#define LARGEST_FOOTER_READ (256 * KiB)

static bool may_bring(const struct fill *fill, const struct version *version) {
    return (fill->kind == FILL_BYTES || fill->kind == FILL_DISK) &&
           (fill->version ? fill->version == version : fill->asked_at >= fill->object->fenced_at);
}

struct fill *plan_find_fill(const struct object *object, const struct version *version,
                            uint64_t offset) {
    struct fill *fill, *found = NULL;
    TAILQ_FOREACH (fill, &object->fills, link) {
        if (may_bring(fill, version) && fill->span.start <= offset && offset < fill->span.end &&
            (!found || found->state < fill->state))
            found = fill;
    }
    return found;
}

bool plan_is_here_or_coming(const struct object *object, const struct version *version,
                            uint64_t offset) {
    return version_holds(version, offset) || plan_find_fill(object, version, offset);
}

struct span plan_stop_at_next_fill(const struct object *object, const struct version *version,
                                   struct span span, uint64_t after) {
    struct fill *fill;
    TAILQ_FOREACH (fill, &object->fills, link) {
        if (may_bring(fill, version) && fill->span.start > after)
            span.end = MIN(span.end, round_up(fill->span.start, BLOCK_BYTES));
    }
    return span;
}

static struct span whole_blocks(struct span span, uint64_t size) {
    return (struct span){round_down(span.start, BLOCK_BYTES),
                         MIN(round_up(span.end, BLOCK_BYTES), size)};
}

/* Takes a part off the front of `span`, leaving no sliver behind. */
static struct span cut_part(struct span span, uint64_t part_bytes) {
    if (span_length(span) > part_bytes + part_bytes / 2)
        span.end = span.start + part_bytes;
    return span;
}

/* Small parts come sooner, in parallel; large ones cost fewer requests. */
static uint64_t part_bytes_for(uint64_t length) {
    return length <= 2 * MiB ? MiB / 2 : length <= 24 * MiB ? MiB : 2 * MiB;
}

static struct span missing_blocks(const struct object *object, const struct version *version,
                                  struct span wanted, bool cold) {
    struct span blocks = whole_blocks(wanted, version ? version->size : INT64_MAX);
    bool held = cold;
    uint64_t run = version ? store_run(version->stored, blocks, &held) : span_length(blocks);
    if (held == cold)
        blocks.end = blocks.start + run;
    return plan_stop_at_next_fill(object, version, blocks, wanted.start);
}

/* Takes in the block before a trailer, so that the footer needs no second round trip. */
static struct span reach_back(const struct object *object, const struct version *version,
                              struct span wanted, struct span part) {
    if (span_length(wanted) > LARGEST_TRAILER_READ || part.start == 0 ||
        (version && wanted.end != version->size))
        return part;
    if (!plan_is_here_or_coming(object, version, part.start - BLOCK_BYTES))
        part.start -= BLOCK_BYTES;
    return part;
}

struct span plan_first_part(const struct object *object, const struct version *version,
                            struct span wanted) {
    struct span part = cut_part(missing_blocks(object, version, wanted, false), FIRST_PART_BYTES);
    return reach_back(object, version, wanted, part);
}

/* One block more, since the first will be incomplete and cannot be stored. */
uint64_t plan_suffix_for(uint64_t tail_bytes) {
    return MIN(MAX(tail_bytes, BLOCK_BYTES) + BLOCK_BYTES, FIRST_PART_BYTES);
}

static bool is_for_footer(const struct read *read, const struct fill_order *order) {
    struct range range = read->request.range;
    if (read->wants_footer)
        return true;
    if (read->request.head_only)
        return order->suffix <= plan_suffix_for(LARGEST_FOOTER_READ);
    if (order->urgency == URGENCY_GUESSED)
        return false;
    if (range.kind == RANGE_SUFFIX)
        return range.last <= LARGEST_FOOTER_READ;
    return read->version && read->span.end == read->version->size &&
           span_length(read->span) <= LARGEST_FOOTER_READ;
}

static void set_values(const struct read *read, struct fill_order *order) {
    enum file_class class = read->request.decision->class;
    if (class != CLASS_NONE && class != CLASS_DATA)
        order->value = VALUE_METADATA;
    else if (order->urgency == URGENCY_GUESSED)
        order->value = VALUE_GUESSED;
    else
        order->value = order->urgency == URGENCY_WARM ? VALUE_WARMED : VALUE_READ;
    order->for_footer = is_for_footer(read, order);
}

struct fill *plan_start_fill(struct read *read, struct fill_order order) {
    struct object *object = read->object;
    const struct decision *decision = read->request.decision;
    order.caller = read->request.caller;
    set_values(read, &order);
    if (!order.endpoint)
        order.endpoint = object_has_changed(object, clock_now()) ? &order.caller->routing->origin
                                                                 : decision->endpoint;
    if (!object->table && decision->table.n)
        object->table = xasprintf("%s/%.*s/%.*s", order.caller->catalog->name,
                                  STR_ARG(decision->database), STR_ARG(decision->table));
    struct fill *fill = fill_new(object, &order);
    if (fill && fill->pinned && fill->kind == FILL_BYTES)
        read->fetched += span_length(fill->span);
    return fill;
}

static struct fill *start_part(struct read *read, enum fill_kind kind, enum urgency urgency,
                               struct span part) {
    return plan_start_fill(read, (struct fill_order){.kind = kind,
                                                     .urgency = MAX(urgency, read->urgency),
                                                     .pinned = read->version,
                                                     .span = part});
}

/* What follows cold bytes on disk is most likely cold too. */
static void load_ahead(struct read *read, uint64_t offset) {
    uint64_t limit = MIN(offset + DISK_PARTS_AHEAD * DISK_PART_BYTES, read->span.end);
    while (offset < limit) {
        struct fill *fill = plan_find_fill(read->object, read->version, offset);
        if (!fill) {
            struct span rest = {offset, read->span.end};
            rest = missing_blocks(read->object, read->version, rest, true);
            if (version_holds(read->version, offset))
                fill =
                    start_part(read, FILL_DISK, URGENCY_REQUESTED, cut_part(rest, DISK_PART_BYTES));
        }
        if (!fill)
            return;
        offset = fill->span.end;
    }
}

struct fill *plan_fill_at(struct read *read, uint64_t offset, bool cold) {
    struct span wanted = {offset, read->span.end};
    struct span blocks = missing_blocks(read->object, read->version, wanted, cold);
    read->version->whole &= cold;
    if (!cold) {
        struct span part = cut_part(blocks, part_bytes_for(span_length(read->span)));
        return start_part(read, FILL_BYTES, URGENCY_NEEDED,
                          reach_back(read->object, read->version, read->span, part));
    }
    struct fill *fill =
        start_part(read, FILL_DISK, URGENCY_NEEDED, cut_part(blocks, DISK_PART_BYTES));
    if (fill)
        load_ahead(read, fill->span.end);
    return fill;
}

/* Starts the parts of `span` that begin before `limit` and are neither here nor coming. Returns
 * how far it got before it ran out of room. */
static uint64_t fetch_span(struct read *read, struct span span, uint64_t limit, uint64_t part_bytes,
                           enum urgency urgency) {
    struct version *version = read->version;
    span = whole_blocks(span, version->size);
    while (span.start < MIN(span.end, limit)) {
        bool held;
        uint64_t run = store_run(version->stored, span, &held);
        if (held) {
            span.start += run;
            continue;
        }
        struct fill *fill = plan_find_fill(read->object, version, span.start);
        if (!fill) {
            struct span gap = {span.start, span.start + run};
            gap = plan_stop_at_next_fill(read->object, version, gap, gap.start);
            fill = start_part(read, FILL_BYTES, urgency, cut_part(gap, part_bytes));
        }
        if (!fill)
            break;
        span.start = fill->span.end;
    }
    return span.start;
}

void plan_ahead(struct read *read) {
    struct reader *reader = read->object->shard->reader;
    uint64_t length = span_length(read->span), window = length;
    if (length > FIRST_PART_BYTES) {
        if (!read->streaming)
            reader->streams++;
        read->streaming = true;
        /* Many large reads at once already fill the link, and any of them may stall. */
        uint64_t share = reader->buffers.blocks * BLOCK_BYTES / 2 / MAX(reader->streams, 1U);
        window =
            MIN(FIRST_WINDOW + 2 * (read->cursor - read->span.start), MIN(LARGEST_WINDOW, share));
    }
    struct span rest = {MAX(read->planned_to, read->cursor), read->span.end};
    if (rest.start < rest.end)
        read->planned_to = fetch_span(read, rest, read->cursor + window, part_bytes_for(length),
                                      URGENCY_REQUESTED);
}

static bool is_whole(struct version *version, int64_t now) {
    if (now - version->whole_checked_at >= SECOND) {
        bool held;
        uint64_t run = store_run(version->stored, (struct span){0, version->size}, &held);
        version->whole = held && run == version->size;
        version->whole_checked_at = now;
    }
    return version->whole;
}

static bool footer_is_due(const struct read *read) {
    struct version *version = read->version;
    if (version->footer_tried)
        return false;
    if (read->span.end == version->size)
        return read->span.start > 0;
    /* An engine that keeps footers itself never reads this one again. */
    return read->facts.source != SOURCE_HIT && version_holds(version, version->size - 1);
}

bool plan_prefetch(struct read *read) {
    struct version *version = read->version;
    version->observed_at = read->request.received_at;
    if (version->size <= BLOCK_BYTES || is_whole(version, version->observed_at))
        return false;
    if (!version->prefetch)
        version->prefetch = prefetch_new(version->size, read_habits(read));

    struct span ahead[PREFETCH_MAX_SPANS];
    size_t count = prefetch_observe(version->prefetch, read->span, ahead);
    for (size_t i = 0; i < count; i++) {
        uint64_t part_bytes = part_bytes_for(span_length(ahead[i]));
        if (fetch_span(read, ahead[i], UINT64_MAX, part_bytes, URGENCY_GUESSED) < ahead[i].end)
            break;
    }
    bool due = footer_is_due(read);
    version->footer_tried |= due;
    return due;
}
