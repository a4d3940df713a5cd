#include "core/decide.h"

#include "base/codec.h"
#include "core/name_facts.h"

const char *const CACHE_MODE_NAMES[] = {"immutable", "checked", "bypass"};

#define AS_NAME(id, name, help) name,
const char *const REASON_NAMES[] = {REASONS(AS_NAME)};
#undef AS_NAME

/* Stands for "no reason to bypass". */
#define PLAIN REASON_COUNT

#define is(s, literal) str_eq(s, STR(literal))
#define take(s, literal) str_consume(s, STR(literal))

/* How well a catalog suits a name. A location that holds the name adds its prefix's length. */
enum { FITS_NOT, FITS_ANY_BUCKET, FITS_ANY_BUCKET_AND_KEY, FITS_BUCKET, FITS_LOCATION };

static size_t fit_of(const struct catalog *catalog, struct object_name name, struct str key_id) {
    size_t best = FITS_NOT;
    for (size_t t = 0; t <= catalog->table_count; t++) {
        struct location location = t ? catalog->tables[t - 1].location : catalog->warehouse;
        if (path_below(location, name).p)
            best = MAX(best, FITS_LOCATION + strlen(location.prefix));
        else if (location_in_bucket(location, name.bucket))
            best = MAX(best, FITS_BUCKET);
    }
    if (best != FITS_NOT || catalog->warehouse.bucket)
        return best;
    return catalog_find_key(catalog, key_id) ? FITS_ANY_BUCKET_AND_KEY : FITS_ANY_BUCKET;
}

static const struct catalog *only_holder(const struct settings *settings, struct str key_id) {
    const struct catalog *holder = NULL;
    for (size_t i = 0; i < settings->catalog_count; i++) {
        if (!catalog_find_key(&settings->catalogs[i], key_id))
            continue;
        if (holder)
            return NULL;
        holder = &settings->catalogs[i];
    }
    return holder;
}

const struct catalog *bind_catalog(const struct settings *settings, struct object_name name,
                                   struct str query, struct str key_id) {
    BUF_ON_STACK(listed, 1024);
    if (name.key.n == 0 && percent_decode_query(&listed, query_find(query, STR("prefix"))))
        name.key = buf_str(&listed);
    size_t best = 0, best_fit = FITS_NOT;
    for (size_t i = 0; i < settings->catalog_count; i++) {
        size_t fit = fit_of(&settings->catalogs[i], name, key_id);
        if (fit > best_fit) {
            best = i;
            best_fit = fit;
        }
    }
    buf_free(&listed);
    return best_fit != FITS_NOT ? &settings->catalogs[best] : only_holder(settings, key_id);
}

static bool is_among(struct str name, const struct str *names, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (str_ieq(name, names[i]))
            return true;
    return false;
}

static bool consume_vendor_prefix(struct str *name) {
    struct str prefix = str_take(*name, strlen("x-amz-"));
    if (!str_ieq(prefix, STR("x-amz-")) && !str_ieq(prefix, STR("x-oss-")))
        return false;
    *name = str_skip(*name, prefix.n);
    return true;
}

/* The parts of presigned URLs, and what SDKs add for their own use. */
static bool parameter_is_inert(struct str name) {
    static const struct str PLAIN_NAMES[] = {
        STR_INIT("x-id"),           STR_INIT("Signature"),      STR_INIT("Expires"),
        STR_INIT("OSSAccessKeyId"), STR_INIT("AWSAccessKeyId"), STR_INIT("security-token"),
    };
    static const struct str VENDOR_NAMES[] = {
        STR_INIT("algorithm"),         STR_INIT("credential"),         STR_INIT("date"),
        STR_INIT("expires"),           STR_INIT("signedheaders"),      STR_INIT("signature"),
        STR_INIT("signature-version"), STR_INIT("additional-headers"), STR_INIT("security-token"),
        STR_INIT("content-sha256"),    STR_INIT("checksum-mode"),
    };
    return consume_vendor_prefix(&name) ? is_among(name, VENDOR_NAMES, COUNT_OF(VENDOR_NAMES))
                                        : is_among(name, PLAIN_NAMES, COUNT_OF(PLAIN_NAMES));
}

static enum reason query_reason(struct str query) {
    struct str name, value;
    while (query_next(&query, &name, &value)) {
        if (parameter_is_inert(name))
            continue;
        if (is(name, "objectMeta"))
            return REASON_EXISTENCE;
        if (is(name, "versionId"))
            return REASON_VERSION;
        return is(name, "x-oss-process") || take(&name, "response-") ? REASON_TRANSFORM
                                                                     : REASON_SUBRESOURCE;
    }
    return PLAIN;
}

/* The stores keep adding headers, so only those known to be harmless leave a read plain. */
static enum reason vendor_header_reason(enum method method, struct str name) {
    /* A GET can do without the checksums that the cache lacks, but a HEAD is sent for them. */
    if (is(name, "checksum-mode"))
        return method == METHOD_GET ? PLAIN : REASON_HEADER;
    if (is(name, "date") || is(name, "content-sha256") || is(name, "security-token") ||
        is(name, "range-behavior") || is(name, "api-version") || is(name, "user-agent") ||
        is(name, "te") || is(name, "sdk-checksum-algorithm"))
        return PLAIN;
    return take(&name, "server-side-encryption-customer-") ? REASON_CUSTOMER_KEY : REASON_HEADER;
}

static bool forbids_caching(struct str directives) {
    while (directives.p) {
        struct str word = str_trim(str_cut(&directives, ','));
        if (str_ieq(word, STR("no-cache")) || str_ieq(word, STR("no-store")))
            return true;
    }
    return false;
}

static enum reason header_reason(enum method method, struct header header) {
    struct str name = header.name;
    if (take(&name, "x-amz-") || take(&name, "x-oss-"))
        return vendor_header_reason(method, name);
    if (is(name, "cache-control"))
        return forbids_caching(header.value) ? REASON_NO_CACHE : PLAIN;
    /* A bucket's policy may turn on it, but Hadoop's S3A tags every read with one. */
    if (is(name, "referer"))
        return take(&header.value, "https://audit.example.org") ? PLAIN : REASON_HEADER;
    /* Origin brings CORS headers, and MinIO can be asked to read from inside an archive. */
    bool matters = is(name, "origin") || take(&name, "x-minio-") || is(name, "transfer-encoding") ||
                   (is(name, "content-length") && !is(header.value, "0"));
    return matters ? REASON_HEADER : PLAIN;
}

/* Stores disagree on lists of tags, on weak tags, and on which of several conditions wins, except
 * that If-Match overrides If-Unmodified-Since. `seen` gathers the conditions so far. */
static bool condition_is_plain(struct header header, unsigned *seen) {
    enum { MATCH = 1, UNMODIFIED = 2, NONE_MATCH = 4, MODIFIED = 8 };
    unsigned condition = is(header.name, "if-match")              ? MATCH
                         : is(header.name, "if-unmodified-since") ? UNMODIFIED
                         : is(header.name, "if-none-match")       ? NONE_MATCH
                         : is(header.name, "if-modified-since")   ? MODIFIED
                                                                  : 0;
    bool alone = *seen == 0 || *seen + condition == MATCH + UNMODIFIED;
    *seen |= condition;
    if (condition & (MATCH | NONE_MATCH))
        return alone && !str_contains(header.value, STR(",")) && !take(&header.value, "W/");
    return alone && condition != 0;
}

static enum reason headers_reason(const struct request *request, struct decision *decision) {
    bool may_have_range = request->method == METHOD_GET;
    unsigned conditions = 0;
    for (size_t i = 0; i < request->headers.count; i++) {
        struct header header = request->headers.items[i];
        if (is(header.name, "range")) {
            if (!may_have_range || !range_parse(header.value, &decision->range))
                return REASON_RANGE;
            may_have_range = false;
        }
        if (str_starts(header.name, STR("if-")) && !condition_is_plain(header, &conditions))
            return REASON_CONDITION;
        enum reason reason = header_reason(request->method, header);
        if (reason != PLAIN)
            return reason;
    }
    decision->conditional = conditions != 0;
    return PLAIN;
}

static enum reason request_reason(const struct request *request, struct str key,
                                  struct decision *decision) {
    if (request->method == METHOD_OTHER)
        return REASON_OTHER_METHOD;
    if (request->method != METHOD_GET && request->method != METHOD_HEAD)
        return REASON_WRITE;
    if (key.n == 0)
        return REASON_LIST;
    enum reason reason = query_reason(request->query);
    return reason != PLAIN ? reason : headers_reason(request, decision);
}

static enum reason unclassified_reason(enum method method, struct str key) {
    if (str_ends(key, STR("/")))
        return REASON_DIRECTORY;
    if (key_is_mutable(key))
        return REASON_MUTABLE_NAME;
    return method == METHOD_HEAD ? REASON_HEAD : REASON_REUSABLE_NAME;
}

struct decision decide(const struct settings *settings, const struct catalog *catalog,
                       const struct routing *routing, const struct request *request,
                       struct object_name name) {
    struct name_facts facts = name_facts(catalog, routing, name);
    struct file_kind kind = facts.kind;
    struct decision decision = {.format = kind.format,
                                .class = kind.class,
                                .mode = CACHE_BYPASS,
                                .endpoint = &routing->origin,
                                .database = facts.database,
                                .table = facts.table,
                                .range.kind = RANGE_WHOLE};
    decision.reason = request_reason(request, name.key, &decision);
    if (decision.reason != PLAIN)
        return decision;

    bool head = request->method == METHOD_HEAD;
    if (!facts.covered)
        decision.reason = REASON_OTHER_BUCKET;
    else if (facts.has_alias)
        decision.reason = REASON_ALIAS;
    else if (!facts.table_is_cached)
        decision.reason = REASON_TABLE_OFF;
    else if (kind.class == CLASS_NONE)
        decision.reason = unclassified_reason(request->method, name.key);
    else
        decision.reason = head && !settings->cache.head ? REASON_HEAD : REASON_WRITE_ONCE;

    if (decision.reason == REASON_REUSABLE_NAME) {
        decision.mode = CACHE_CHECKED;
    } else if (decision.reason == REASON_WRITE_ONCE) {
        const struct endpoint *target =
            (head ? routing->head_routes : routing->get_routes)[kind.class];
        decision.mode = CACHE_IMMUTABLE;
        decision.endpoint = target ? target : &routing->origin;
        decision.routed_like_get = target == routing->get_routes[kind.class];
    }
    return decision;
}
