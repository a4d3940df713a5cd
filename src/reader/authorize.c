/* Gets a read its lease, asking upstream the one question that also helps the read most. */
#include "base/preload.h"
#include "core/object_headers.h"
#include "io/clock.h"
#include "reader/read_state.h"

/* An object that changes faster than it can be asked about is not worth caching. */
enum { MAX_QUESTIONS = 6 };

static const struct endpoint *origin_of(const struct read *read) {
    return &read->request.caller->routing->origin;
}

/* The object's version in this caller's store: as last answered, else as found on disk. */
static struct version *known_version(struct read *read) {
    struct object *object = read->object;
    if (!object->version) {
        struct store_object *stored = store_find(object->shard->reader->store, object->name);
        if (stored)
            object_set_version(object, stored);
    }
    struct version *version = object->version;
    return version && version->store_id == read->request.caller->catalog->store_id ? version : NULL;
}

/* Whether only an answer to a question asked after the request arrived will do. */
static bool needs_fresh_answer(const struct read *read, const struct version *version) {
    struct str if_match = read->request.if_match;
    /* A client that expects another ETag may know of a change that we have not seen. */
    if (version && if_match.n && !str_contains(if_match, STR("*")))
        return !etag_list_names(if_match, version->etag, false);
    return read->request.decision->mode == CACHE_CHECKED;
}

static struct lease *find_lease(struct read *read, struct version *version, int64_t now) {
    return leases_find(&version->leases, &read->object->shard->reader->endings, read->key,
                       !read->request.head_only, read->request.received_at, now);
}

static struct fill_order lease_order(const struct read *read, const struct version *version,
                                     bool for_bytes) {
    return (struct fill_order){.kind = for_bytes ? FILL_PROBE : FILL_HEAD,
                               .endpoint = origin_of(read),
                               .without_range = read->maybe_empty || (version && !version->size)};
}

static enum read_status accept_lease(struct read *read, struct version *version,
                                     struct lease *lease, int64_t now) {
    read->version = version;
    version->refs++;
    preload(version->headers.p, version->headers.n);
    read->facts.size = version->size;
    read->facts.etag = version->etag;
    read->facts.modified = version->modified;
    read->facts.age = MAX(now - lease->born_at, 0) / SECOND;
    read->nothing_to_prefetch = version->whole;
    if (read->object->being_opened && !read->request.head_only && read->urgency == URGENCY_NEEDED)
        opening_end(read);
    if (now >= lease->renew_at && lease->asked_at < read->request.received_at) {
        lease->renew_at = now + read->request.caller->settings->cache.lease / 16;
        plan_start_fill(read, lease_order(read, version, lease->covers_bytes));
    }
    return READ_READY;
}

static bool asks_for(const struct fill *fill, uint64_t offset) {
    const struct version *version = fill->object->version;
    if (fill->is_suffix)
        return version && offset < version->size &&
               version->size - offset <= fill->request.range.last;
    return fill->span.start <= offset && offset < fill->span.end;
}

/* A question already on its way whose answer would serve this read as well as `order`'s. */
static struct fill *find_question(const struct read *read, const struct fill_order *order,
                                  bool fresh) {
    int64_t asked_since =
        MAX(read->object->fenced_at, fresh || read->wary ? read->request.received_at : 0);
    struct fill *fill;
    TAILQ_FOREACH (fill, &read->object->fills, link) {
        if (fill->state == FILL_ASKING && fill->kind == order->kind && !fill->pinned &&
            key_print_eq(fill->key, read->key) && fill->asked_at >= asked_since &&
            (order->suffix ? fill->is_suffix
                           : order->kind != FILL_BYTES || asks_for(fill, order->span.start)))
            return fill;
    }
    return NULL;
}

/* The bytes that the read will start with. False if that cannot be told, or there are none. */
static bool first_bytes(const struct read *read, const struct version *version,
                        struct span *wanted) {
    struct range range = read->request.range;
    if (read->past_end || (!version && range.kind == RANGE_SUFFIX))
        return false;
    range_resolve(range, version ? version->size : INT64_MAX, false, wanted);
    return span_length(*wanted) > 0;
}

/* Fetching the first bytes earns the lease too; otherwise one byte from the origin does. */
static struct fill_order choose_question(struct read *read, struct version *version, bool fresh,
                                         int64_t now) {
    const struct endpoint *routed = read->request.decision->endpoint;
    struct fill_order order = lease_order(read, version, !read->request.head_only);
    if (!version && (read->request.head_only || read->past_end))
        order.endpoint = NULL; /* a miss like any other, so it follows the routes */
    if (read->request.head_only)
        return order;
    struct fill_order bytes = {.kind = FILL_BYTES, .urgency = read->urgency};
    if (!version && read->request.range.kind == RANGE_SUFFIX && !read->past_end) {
        bytes.suffix = plan_suffix_for(read->request.range.last);
        return bytes;
    }
    bool renewal = version && leases_record(&version->leases, read->key, true);
    struct span wanted;
    if (first_bytes(read, version, &wanted) && (!renewal || routed == origin_of(read))) {
        bytes.span = (struct span){wanted.start, wanted.start};
        if (find_question(read, &bytes, fresh))
            return bytes;
        if (!plan_is_here_or_coming(read->object, version, wanted.start)) {
            bytes.span = plan_first_part(read->object, version, wanted);
            return bytes;
        }
    }
    /* A 304 lists no headers, so once in each lease the question is unconditional. */
    if (version && find_lease(read, version, now) &&
        now - version->described_at < read->request.caller->settings->cache.lease)
        order.unchanged = version;
    return order;
}

static enum read_status ask(struct read *read, struct version *version, bool fresh, int64_t now) {
    struct fill_order order = choose_question(read, version, fresh, now);
    bool joins = order.kind != FILL_BYTES || order.suffix || span_length(order.span) == 0;
    struct fill *fill = joins && !read->past_end ? find_question(read, &order, fresh) : NULL;
    read->asked_itself = !fill;
    if (!fill)
        fill = plan_start_fill(read, order);
    if (!fill)
        return read_wait_for_room(read);
    if (order.kind == FILL_HEAD && !version && read->asked_itself && read->questions == 0)
        opening_start(read);
    read->questions++;
    if (order.kind == FILL_BYTES || !version)
        read->facts.source = SOURCE_MISS;
    else if (read->facts.source == SOURCE_HIT)
        read->facts.source = SOURCE_REVALIDATED;
    read_attach(read, fill);
    fill_wait(fill, &read->waiter);
    return READ_WAIT;
}

/* READ_READY here only means that the read may look at the object again. */
static enum read_status hear_answer(struct read *read) {
    struct fill *fill = read->fill;
    if (fill->state == FILL_ASKING) {
        fill_wait(fill, &read->waiter);
        return READ_WAIT;
    }
    read->facts.upstream_status = fill->answer_status;
    if (!fill->version && read_shares_failure(read)) {
        if (fill->failure->status != 416 || read->maybe_empty)
            return read_fail_with(read, fill->failure);
        read->past_end = true;
        read->maybe_empty = fill->span.start == 0;
    }
    read->wary |= fill_has_ended_badly(fill);
    if (read->asked_itself && fill->version)
        read->fetched += span_length(fill->span);
    /* Its bytes are kept for read_next, and so is a failure part of the way through them. */
    if (fill->kind != FILL_BYTES || !fill->version)
        read_detach(read);
    return READ_READY;
}

static enum read_status bypass(struct read *read, enum reason reason) {
    read->bypass_reason = reason;
    return READ_BYPASS;
}

static enum read_status authorize(struct read *read) {
    struct object *object = read->object;
    int64_t now = read->request.received_at;
    if (read->version) { /* starting over after READ_CHANGED */
        version_release(object->shard->reader, read->version);
        read->version = NULL;
        read->questions++;
    }
    if (read->questions > 0 || read->poll_timer)
        now = clock_now();
    enum read_status heard = read->fill ? hear_answer(read) : READ_READY;
    if (heard != READ_READY)
        return heard;

    if (object_is_being_written(object, now) || read->questions > MAX_QUESTIONS)
        return bypass(read, REASON_BEING_WRITTEN);
    if (now < object->unstorable_until)
        return bypass(read, REASON_UNSTORABLE);
    struct version *version = known_version(read);
    bool fresh = needs_fresh_answer(read, version);
    struct lease *lease = version ? find_lease(read, version, fresh ? INT64_MAX : now) : NULL;
    if (lease)
        return accept_lease(read, version, lease, now);
    read_detach(read);
    return ask(read, version, fresh, now);
}

enum read_status read_authorize(struct read *read) {
    object_lock(read->object);
    enum read_status status = authorize(read);
    object_unlock(read->object);
    fills_launch();
    return status;
}
