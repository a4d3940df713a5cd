#include "core/canonical.h"

#include <assert.h>

#include "base/codec.h"

/* The parameters that OSS V1 and S3's V2 sign, besides OSS's `x-oss-*`. One missing here is also
 * left out upstream, so the store refuses the request: a gap never grants anything. */
#define COMMON_SUBRESOURCES                                                                       \
    "acl cors delete inventory lifecycle location logging partNumber policy replication "         \
    "requestPayment response-cache-control response-content-disposition "                         \
    "response-content-encoding response-content-language response-content-type response-expires " \
    "restore tagging uploadId uploads versionId versioning versions website "

static const struct str SUBRESOURCES[] = {
    [DIALECT_S3] = STR_INIT(COMMON_SUBRESOURCES "accelerate analytics metrics notification "
                                                "object-lock select select-type torrent"),
    [DIALECT_OSS] = STR_INIT(
        COMMON_SUBRESOURCES
        "accessPoint accessPointConfigForObjectProcess accessPointForObjectProcess "
        "accessPointPolicy accessPointPolicyForObjectProcess append asyncFetch "
        "bucketArchiveDirectRead bucketInfo callback callback-var cleanRestoredObject cloudboxes "
        "cname comp continuation-token encryption endTime httpsConfig img inventoryId legalHold "
        "live metaQuery objectMeta objectWorm overwriteConfig policyStatus position "
        "publicAccessBlock qos qosInfo redundancyTransition referer regionList regions "
        "replicationLocation replicationProgress resourceGroup retention rtc seal security-token "
        "sequential startTime stat status style styleName symlink transferAcceleration "
        "userDefinedLogFieldsConfig vod worm wormExtend wormId"),
};

void sorted_fields_add(struct sorted_fields *fields, struct header field) {
    assert(fields->count < FIELDS_ROOM);
    size_t at = fields->count++;
    for (; at && str_compare(fields->items[at - 1].name, field.name) > 0; at--)
        fields->items[at] = fields->items[at - 1];
    fields->items[at] = field;
}

bool is_vendor_header(struct str name) {
    return str_starts(name, STR("x-amz-")) || str_starts(name, STR("x-oss-"));
}

static bool always_covered(const struct scheme *scheme, struct str name) {
    if (scheme->dialect == DIALECT_S3 && scheme->v4)
        return false;
    return str_starts(name, scheme->dialect == DIALECT_OSS ? STR("x-oss-") : STR("x-amz-")) ||
           str_eq(name, STR("content-type")) || str_eq(name, STR("content-md5"));
}

struct str signature_cover(const struct signature *signature, struct headers headers,
                           struct sorted_fields *covered) {
    bool listed[FIELDS_ROOM];
    size_t count = headers.count;
    assert(count <= FIELDS_ROOM);
    memset(listed, 0, count);
    covered->count = 0;
    for (struct str list = signature->header_list; list.n;) {
        struct str name = str_cut(&list, ';');
        for (size_t i = 0; i < count; i++) {
            if (!listed[i] && str_eq(headers.items[i].name, name)) {
                listed[i] = true;
                sorted_fields_add(covered, headers.items[i]);
            }
        }
    }

    const struct scheme *scheme = signature->scheme;
    struct str left_out = STR_NONE;
    for (size_t i = 0; i < count; i++) {
        struct str name = headers.items[i].name;
        if (listed[i])
            continue;
        if (always_covered(scheme, name))
            sorted_fields_add(covered, headers.items[i]);
        /* V4 signs the payload's hash on a line of its own. */
        else if (is_vendor_header(name) && !str_eq(name, scheme->payload_header))
            left_out = name;
    }
    return left_out;
}

static ALWAYS_INLINE void add_line(struct buf *out, struct str text) {
    buf_add(out, text);
    buf_add_char(out, '\n');
}

/* "name:value" lines; the values of a repeated name share one. */
static void add_header_lines(struct buf *out, const struct sorted_fields *headers) {
    for (size_t i = 0; i < headers->count; i++) {
        const struct header *header = &headers->items[i];
        if (i && str_eq(header->name, header[-1].name)) {
            out->p[out->n - 1] = ',';
        } else {
            buf_add(out, header->name);
            buf_add_char(out, ':');
        }
        add_line(out, header->value);
    }
}

/* Removes the spaces and tabs that follow a space, from byte `start` on. */
static void squeeze_spaces(struct buf *text, size_t start) {
    char *end = text->p + text->n, *kept = memchr(text->p + start, ' ', text->n - start);
    if (!kept)
        return;
    for (const char *next = kept + 1; next < end; next++)
        if (*kept != ' ' || (*next != ' ' && *next != '\t'))
            *++kept = *next;
    text->n = (size_t)(kept + 1 - text->p);
}

static void add_parameters(struct buf *out, const struct sorted_fields *parameters,
                           bool always_equals) {
    for (size_t i = 0; i < parameters->count; i++) {
        if (i)
            buf_add_char(out, '&');
        buf_add(out, parameters->items[i].name);
        if (always_equals || parameters->items[i].value.n)
            buf_add_char(out, '=');
        buf_add(out, parameters->items[i].value);
    }
}

void query_recode(struct buf *out, struct str encoded) {
    BUF_ON_STACK(decoded, 2048);
    percent_decode_query(&decoded, encoded);
    percent_encode_component(out, buf_str(&decoded));
    buf_free(&decoded);
}

/* These two keep their result in `storage`, which has been given room for the whole query. */
static struct str recoded(struct buf *storage, struct str encoded) {
    size_t start = storage->n;
    query_recode(storage, encoded);
    return str_skip(buf_str(storage), start);
}

static struct str decoded(struct buf *storage, struct str encoded) {
    size_t start = storage->n;
    percent_decode_query(storage, encoded);
    return str_skip(buf_str(storage), start);
}

static void sort_repeats_by_value(struct sorted_fields *fields) {
    for (size_t i = 1; i < fields->count; i++) {
        struct header field = fields->items[i], *at = &fields->items[i];
        for (; at > fields->items && str_eq(at[-1].name, field.name) &&
               str_compare(at[-1].value, field.value) > 0;
             at--)
            *at = at[-1];
        *at = field;
    }
}

static void add_v4_query(struct buf *out, const struct signature *signature, struct str query) {
    const struct scheme *scheme = signature->scheme;
    BUF_ON_STACK(storage, 2048);
    buf_reserve(&storage, 3 * query.n);
    struct sorted_fields parameters;
    parameters.count = 0;
    struct str name, value;
    while (query_next(&query, &name, &value)) {
        if (signature->presigned && str_eq(name, scheme->url_fields[URL_SIGNATURE]))
            continue;
        name = recoded(&storage, name);
        sorted_fields_add(&parameters, (struct header){name, recoded(&storage, value)});
    }
    sort_repeats_by_value(&parameters);
    add_parameters(out, &parameters, scheme->dialect == DIALECT_S3);
    buf_free(&storage);
}

void signature_add_preamble(struct buf *out, const struct signature *signature,
                            struct str algorithm_suffix) {
    buf_add(out, signature->scheme->algorithm);
    add_line(out, algorithm_suffix);
    add_line(out, signature->time);
    add_line(out, signature->scope);
}

/* All that one key signs within a second starts with the same block, which is hashed once. */
static const struct signing_key *key_after_preamble(const struct signature *signature,
                                                    const struct credentials *key) {
    static _Thread_local struct {
        struct key_print print;
        size_t length;
        char preamble[128];
        struct signing_key key;
    } last;
    BUF_ON_STACK(preamble, sizeof last.preamble);
    signature_add_preamble(&preamble, signature, STR_NONE);
    if (!key_print_eq(last.print, key->print) ||
        !str_eq(buf_str(&preamble), (struct str){last.preamble, last.length})) {
        last.key = *signing_key_for(key, signature->scope);
        signing_key_feed(&last.key, buf_str(&preamble));
        last.print = key->print;
        last.length = preamble.n <= sizeof last.preamble ? preamble.n : 0;
        memcpy(last.preamble, preamble.p, last.length);
    }
    buf_free(&preamble);
    return &last.key;
}

static void compute_v4(struct buf *out, const struct signature *signature,
                       const struct signed_parts *parts, const struct credentials *key) {
    bool s3 = signature->scheme->dialect == DIALECT_S3;
    BUF_ON_STACK(request, 6144);
    add_line(&request, parts->method);
    if (s3)
        buf_add(&request, parts->resource);
    else
        percent_encode_path(&request, parts->resource);
    buf_add_char(&request, '\n');
    if (parts->query.n)
        add_v4_query(&request, signature, parts->query);
    buf_add_char(&request, '\n');
    size_t headers_start = request.n;
    add_header_lines(&request, parts->headers);
    if (s3)
        squeeze_spaces(&request, headers_start);
    buf_add_char(&request, '\n');
    add_line(&request, signature->header_list);
    buf_add(&request, signature->payload_hash);

    BUF_ON_STACK(hash, SHA256_HEX_LENGTH);
    sha256_hex(&hash, buf_str(&request));
    hmac_sha256_hex(out, key_after_preamble(signature, key), buf_str(&hash));
    buf_free(&hash);
    buf_free(&request);
}

/* The values of the header `name`, on one line even if there are none. */
static void add_values_line(struct buf *out, const struct sorted_fields *headers, struct str name) {
    size_t found = 0;
    for (size_t i = 0; i < headers->count; i++) {
        if (!str_eq(headers->items[i].name, name))
            continue;
        if (found++)
            buf_add_char(out, ',');
        buf_add(out, headers->items[i].value);
    }
    buf_add_char(out, '\n');
}

static bool fields_hold(const struct sorted_fields *fields, struct header field) {
    for (size_t i = 0; i < fields->count; i++)
        if (str_eq(fields->items[i].name, field.name) &&
            str_eq(fields->items[i].value, field.value))
            return true;
    return false;
}

/* A V2 URL carries `x-amz-*` headers as parameters, and a client may send them both ways. */
static void add_url_headers(struct sorted_fields *headers, struct str query, struct buf *storage) {
    struct str name, value;
    while (query_next(&query, &name, &value)) {
        if (!str_istarts(name, STR("x-amz-")))
            continue;
        name = decoded(storage, name);
        ascii_lower(storage->p + storage->n - name.n, name.n);
        struct header header = {name, decoded(storage, value)};
        if (!fields_hold(headers, header))
            sorted_fields_add(headers, header);
    }
}

static void add_subresources(struct buf *out, enum dialect dialect, struct str query,
                             struct sorted_fields *scratch, struct buf *storage) {
    struct str name, value;
    scratch->count = 0;
    while (query_next(&query, &name, &value))
        if ((dialect == DIALECT_OSS && str_starts(name, STR("x-oss-"))) ||
            list_contains(SUBRESOURCES[dialect], ' ', name))
            sorted_fields_add(scratch, (struct header){name, decoded(storage, value)});
    if (scratch->count)
        buf_add_char(out, '?');
    add_parameters(out, scratch, false);
}

static void compute_sha1(struct buf *out, const struct signature *signature,
                         const struct signed_parts *parts, const struct credentials *key) {
    enum dialect dialect = signature->scheme->dialect;
    BUF_ON_STACK(text, 4096);
    BUF_ON_STACK(storage, 2048);
    buf_reserve(&storage, parts->query.n);
    add_line(&text, parts->method);
    add_values_line(&text, parts->headers, STR("content-md5"));
    add_values_line(&text, parts->headers, STR("content-type"));
    add_line(&text, signature->time);

    struct sorted_fields fields;
    fields.count = 0;
    for (size_t i = 0; i < parts->headers->count; i++)
        if (is_vendor_header(parts->headers->items[i].name))
            fields.items[fields.count++] = parts->headers->items[i];
    if (signature->presigned && dialect == DIALECT_S3)
        add_url_headers(&fields, parts->query, &storage);
    add_header_lines(&text, &fields);

    buf_add(&text, parts->resource);
    add_subresources(&text, dialect, parts->query, &fields, &storage);
    hmac_sha1_base64(out, key, buf_str(&text));
    buf_free(&storage);
    buf_free(&text);
}

void signature_compute(struct buf *out, const struct signature *signature,
                       const struct signed_parts *parts, const struct credentials *key) {
    if (signature->scheme->v4)
        compute_v4(out, signature, parts, key);
    else
        compute_sha1(out, signature, parts, key);
}
