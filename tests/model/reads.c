/* A read, and the judgement of its answer: promises 1, 2 and 3. */
#include <inttypes.h>

#include "client.h"

struct read {
    struct attempt attempt;
    struct question question;
    bool no_cache;
    struct header headers[4];
    struct buf range, etag;
    size_t oldest; /* the earliest change that the answer may show */
};

static enum key pick_key(void) {
    return one_in(8) ? (enum key)random_below(KEY_COUNT) : one_in(8) ? KEY_DAEMON : KEY_ENGINE;
}

static struct range pick_range(uint64_t size, uint64_t scan_from) {
    uint64_t length = 1 + random_below(one_in(40) ? 512 * KiB : one_in(8) ? 40 * KiB : 8 * KiB);
    uint64_t first = random_below(size + size / 32 + 1);
    if (scan_from)
        first = scan_from;
    else if (one_in(8)) /* around a block's edge */
        first = round_down(first, BLOCK_BYTES) - (first > BLOCK_BYTES ? random_below(3) : 0);
    if (!scan_from && one_in(10))
        return (struct range){.kind = RANGE_SUFFIX, .last = length};
    if (one_in(size > 64 * KiB ? 400 : 10))
        return (struct range){.kind = one_in(2) ? RANGE_WHOLE : RANGE_FROM, .first = first};
    /* On OSS, a range past the end brings the whole object: too slow to do often. */
    if (first + length > size && size > 64 * KiB && !one_in(8))
        first = size - MIN(length, size);
    return (struct range){RANGE_BOUNDED, first, first + length - 1};
}

static void add_header(struct read *read, struct str name, struct str value) {
    read->headers[read->attempt.call.headers.count++] = (struct header){name, value};
}

static void add_range(struct read *read, struct range range) {
    read->question.range = range;
    if (range.kind == RANGE_WHOLE)
        return;
    buf_add(&read->range, STR("bytes="));
    if (range.kind != RANGE_SUFFIX)
        buf_add_u64(&read->range, range.first);
    buf_add_char(&read->range, '-');
    if (range.kind != RANGE_FROM)
        buf_add_u64(&read->range, range.last);
    add_header(read, STR("range"), buf_str(&read->range));
    if (read->attempt.dialect == DIALECT_OSS) {
        read->question.lenient = read->attempt.key == KEY_NONE || one_in(2);
        if (!read->question.lenient)
            add_header(read, STR("x-oss-range-behavior"), STR("standard"));
    }
}

static void add_condition(struct read *read) {
    struct object *object = read->attempt.object;
    version_add_etag(&read->etag, object, object->last_version - (version_id)random_below(2));
    bool match = one_in(2);
    *(match ? &read->question.if_match : &read->question.if_none_match) = buf_str(&read->etag);
    add_header(read, match ? STR("if-match") : STR("if-none-match"), buf_str(&read->etag));
}

static struct range pick_tail(uint64_t size) {
    uint64_t length = 1 + random_below(8 * KiB);
    if (size == 0 || one_in(2))
        return (struct range){.kind = RANGE_SUFFIX, .last = length};
    return (struct range){RANGE_BOUNDED, size - MIN(length, size), size - 1};
}

static void plan(struct client *client, struct read *read) {
    bool opening = client->follows_head;
    bool scan = opening || (client->last_object && one_in(4));
    struct object *object = scan ? client->last_object : lake_pick();
    struct attempt *attempt = &read->attempt;
    attempt->object = object;
    attempt->key = scan ? client->last_key : pick_key();
    /* An unsigned request has no dialect but its store's. */
    attempt->dialect = attempt->key == KEY_NONE ? object->bucket : (enum dialect)random_below(2);
    read->question.head = !scan && one_in(6);
    attempt->call.method = read->question.head ? STR("HEAD") : STR("GET");
    attempt->call.headers.items = read->headers;
    uint64_t size = version_bytes(object, object->last_version).n;
    if (!read->question.head)
        add_range(read, opening ? pick_tail(size) : pick_range(size, scan ? client->last_end : 0));
    if (one_in(10))
        add_condition(read);
    read->no_cache = one_in(200);
    if (read->no_cache)
        add_header(read, STR("cache-control"), STR("no-cache"));
    /* Engines open a file with a HEAD and then its end, which teaches the daemon to guess. */
    client->follows_head = read->question.head && !one_in(8);
    client->last_object = client->follows_head ? object : NULL;
    client->last_key = attempt->key;
}

static bool may_use_lease(const struct read *read) {
    enum name_kind kind = read->attempt.object->kind;
    return !read->no_cache &&
           (kind == NAME_WRITE_ONCE || (kind == NAME_REUSABLE && read->question.if_match.p));
}

static bool head_fits(const struct client *client, const struct read *read, version_id version,
                      struct span *span) {
    const struct object *object = read->attempt.object;
    int status = wire_status(&client->wire);
    if (status != lake_answer(object, version, &read->question, span))
        return false;
    if (status >= 400)
        return true;
    BUF_ON_STACK(expected, 96);
    version_add_etag(&expected, object, version);
    bool fits = str_eq(wire_header(&client->wire, "etag"), buf_str(&expected)) &&
                (status == 304 || wire_content_length(&client->wire) == span_length(*span));
    if (status == 206) {
        expected.n = 0;
        buf_printf(&expected, "bytes %" PRIu64 "-%" PRIu64 "/%zu", span->start, span->end - 1,
                   version_bytes(object, version).n);
        fits = fits && str_eq(wire_header(&client->wire, "content-range"), buf_str(&expected));
    }
    buf_free(&expected);
    return fits;
}

/* Finds a version that the answer may show and does, and the bytes that must follow. */
static bool find_version(struct client *client, const struct read *read, struct str *bytes) {
    struct object *object = read->attempt.object;
    for (size_t change = object_newest(object) + 1; change-- > read->oldest;) {
        version_id version = object_history(object, change).version;
        struct span span = {0};
        if (head_fits(client, read, version, &span)) {
            *bytes = str_skip(str_take(version_bytes(object, version), span.end), span.start);
            client->last_end = span.end;
            return true;
        }
    }
    return false;
}

/* A bypass passes on upstream's wrong range, just as the engine would have got it directly. */
static bool is_relayed_fault(const struct client *client, const struct read *read) {
    return str_contains(wire_header(&client->wire, "cache-status"), STR("fwd=bypass")) &&
           wire_status(&client->wire) < 300 && read->question.range.kind != RANGE_WHOLE &&
           read->attempt.object->disturbed_until >= client->started_at;
}

enum outcome { COMPLETE, FAILED, LEFT };

static enum outcome compare_body(struct client *client, struct object *object, struct str bytes) {
    /* A slow reader's bytes wait in the socket while their segment is evicted. */
    if (bytes.n > 16 * KiB && one_in(200))
        sleep_for((int64_t)random_below(100 * MILLISECOND));
    size_t stop = bytes.n > 16 * KiB && !run.soak && one_in(100) ? random_below(bytes.n) : bytes.n;
    for (size_t at = 0; at < stop;) {
        struct str got = wire_read(&client->wire, stop - at);
        if (!got.n)
            return FAILED;
        if (memcmp(got.p, bytes.p + at, got.n) != 0)
            client_reject(client, object, "wrong bytes within %zu to %zu of the body", at,
                          at + got.n);
        at += got.n;
    }
    tallies[TALLY_BYTES] += stop;
    return stop == bytes.n ? COMPLETE : LEFT;
}

static void judge_access(struct client *client, const struct read *read, bool served) {
    const struct attempt *attempt = &read->attempt;
    /* A refusal may come from a fetch of the same key that was already under way. */
    int64_t memory = !served ? LEASE + 2 * STALL_TIMEOUT : may_use_lease(read) ? LEASE : 0;
    if (!key_was(served, attempt->key, attempt->object, read->question.head,
                 client->started_at - memory, clock_now()))
        client_reject(client, attempt->object, "the key \"%s\" was %s", KEY_NAMES[attempt->key],
                      served ? "served, and the store refuses it"
                             : "refused, and the store allows it");
}

static void tally(const struct client *client, int status) {
    struct str cache = wire_header(&client->wire, "cache-status");
    tallies[status == 403                            ? TALLY_REFUSALS
            : status == 304 || status == 412         ? TALLY_CONDITIONALS
            : str_contains(cache, STR("hit"))        ? TALLY_HITS
            : str_contains(cache, STR("fwd=stale"))  ? TALLY_REVALIDATIONS
            : str_contains(cache, STR("fwd=bypass")) ? TALLY_BYPASSES
                                                     : TALLY_MISSES]++;
}

static enum outcome judge(struct client *client, const struct read *read) {
    struct object *object = read->attempt.object;
    int status = wire_status(&client->wire);
    bool has_body = !read->question.head && status != 304;
    if (status >= 400 && has_body && !wire_read_body(&client->wire, &client->body))
        return FAILED;
    if (status >= 500)
        return FAILED;
    tally(client, status);
    judge_access(client, read, status != 403);
    if (status == 403)
        return COMPLETE;
    struct str bytes;
    if (!find_version(client, read, &bytes)) {
        if (is_relayed_fault(client, read))
            return FAILED;
        client_reject(client, object, "the answer fits no version from change %zu on",
                      read->oldest);
    }
    if (status >= 400 || !has_body)
        return COMPLETE;
    if (client->last_end < version_bytes(object, object->last_version).n) {
        client->last_object = object;
        client->last_key = read->attempt.key;
    }
    return compare_body(client, object, bytes);
}

/* The object changed, or the key was revoked, so the rest of the body could not be fetched. */
static bool was_overtaken(const struct client *client, const struct read *read) {
    const struct attempt *attempt = &read->attempt;
    return object_newest(attempt->object) > read->oldest ||
           (attempt->key == KEY_ON_AND_OFF &&
            key_was(false, attempt->key, attempt->object, false, client->started_at, clock_now()));
}

void do_read(struct client *client) {
    char range[64], etag[64];
    struct read read = {.range = BUF_OVER(range), .etag = BUF_OVER(etag)};
    plan(client, &read);
    struct object *object = read.attempt.object;
    if (run.soak)
        pthread_rwlock_rdlock(&object->turn);
    client_begin(client);
    read.oldest = may_use_lease(&read) ? object_oldest_allowed(object) : object_newest(object);
    enum outcome outcome = client_ask(client, &read.attempt) ? judge(client, &read) : FAILED;
    if (outcome == FAILED)
        client_judge_error(client, object, was_overtaken(client, &read));
    client_end(client, outcome == COMPLETE);
    if (run.soak)
        pthread_rwlock_unlock(&object->turn);
    buf_free(&read.range);
    buf_free(&read.etag);
}
