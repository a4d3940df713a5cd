#include "core/signature.h"

#include "base/codec.h"
#include "base/date.h"
#include "core/hmac.h"

#define VENDOR_HEADERS(prefix)                                                                 \
    .date_header = STR_INIT(prefix "date"), .token_header = STR_INIT(prefix "security-token"), \
    .payload_header = STR_INIT(prefix "content-sha256")

enum { AWS_V4, OSS_V4, OSS_V1, AWS_V2 };

static const struct scheme SCHEMES[] = {
    [AWS_V4] = {.dialect = DIALECT_S3,
                .v4 = true,
                .algorithm = STR_INIT("AWS4-HMAC-SHA256"),
                VENDOR_HEADERS("x-amz-"),
                .scope_suffix = STR_INIT("s3/aws4_request"),
                .header_list_field = STR_INIT("SignedHeaders="),
                .url_fields = {STR_INIT("X-Amz-Algorithm"), STR_INIT("X-Amz-Credential"),
                               STR_INIT("X-Amz-Date"), STR_INIT("X-Amz-Expires"),
                               STR_INIT("X-Amz-SignedHeaders"), STR_INIT("X-Amz-Security-Token"),
                               STR_INIT("X-Amz-Signature")}},
    [OSS_V4] = {.dialect = DIALECT_OSS,
                .v4 = true,
                .algorithm = STR_INIT("OSS4-HMAC-SHA256"),
                VENDOR_HEADERS("x-oss-"),
                .scope_suffix = STR_INIT("oss/aliyun_v4_request"),
                .header_list_field = STR_INIT("AdditionalHeaders="),
                .url_fields = {STR_INIT("x-oss-signature-version"), STR_INIT("x-oss-credential"),
                               STR_INIT("x-oss-date"), STR_INIT("x-oss-expires"),
                               STR_INIT("x-oss-additional-headers"),
                               STR_INIT("x-oss-security-token"), STR_INIT("x-oss-signature")}},
    [OSS_V1] = {.dialect = DIALECT_OSS,
                .algorithm = STR_INIT("OSS"),
                VENDOR_HEADERS("x-oss-"),
                .url_fields = {[URL_CREDENTIAL] = STR_INIT("OSSAccessKeyId"),
                               [URL_EXPIRES] = STR_INIT("Expires"),
                               [URL_TOKEN] = STR_INIT("security-token"),
                               [URL_SIGNATURE] = STR_INIT("Signature")}},
    [AWS_V2] = {.dialect = DIALECT_S3,
                .algorithm = STR_INIT("AWS"),
                VENDOR_HEADERS("x-amz-"),
                .url_fields = {[URL_CREDENTIAL] = STR_INIT("AWSAccessKeyId"),
                               [URL_EXPIRES] = STR_INIT("Expires"),
                               [URL_TOKEN] = STR_INIT("x-amz-security-token"),
                               [URL_SIGNATURE] = STR_INIT("Signature")}},
};

const struct scheme *scheme_v4(enum dialect dialect) {
    return &SCHEMES[dialect == DIALECT_OSS ? OSS_V4 : AWS_V4];
}

enum url_field scheme_url_field(const struct scheme *scheme, struct str name) {
    enum url_field field = name.n ? URL_ALGORITHM : URL_FIELD_COUNT;
    while (field < URL_FIELD_COUNT && !str_eq(name, scheme->url_fields[field]))
        field++;
    return field;
}

bool list_contains(struct str list, char separator, struct str item) {
    while (list.n)
        if (str_eq(str_cut(&list, separator), item))
            return true;
    return false;
}

#define invalid(refusal, ...) refuse(refusal, 400, "InvalidArgument", __VA_ARGS__)

static bool malformed(const struct signature *signature, struct refusal *refusal, const char *why) {
    const char *code = signature->scheme->dialect == DIALECT_OSS ? "InvalidArgument"
                       : signature->presigned ? "AuthorizationQueryParametersError"
                                              : "AuthorizationHeaderMalformed";
    return refuse(refusal, 400, code, "The %s signature is malformed: %s.",
                  signature->scheme->algorithm.p, why);
}

/* The rest of the daemon compares names as they are on the wire, so `%64elete` must not reach a
 * store that would read it as `delete`. */
static bool name_is_plain(struct str name) {
    if (!str_contains(name, STR("%")))
        return true;
    BUF_ON_STACK(decoded, 128);
    BUF_ON_STACK(encoded, 128);
    bool valid = percent_decode_query(&decoded, name);
    percent_encode_component(&encoded, buf_str(&decoded));
    valid = valid && str_ieq(name, buf_str(&encoded));
    buf_free(&encoded);
    buf_free(&decoded);
    return valid;
}

static bool value_is_valid(struct str name, struct str value) {
    BUF_ON_STACK(decoded, 2048);
    /* These stand in for headers, one to a line, in the string to sign. */
    bool is_header = str_istarts(name, STR("x-amz-"));
    bool valid =
        percent_decode_query(&decoded, value) && !(is_header && str_has_control(buf_str(&decoded)));
    buf_free(&decoded);
    return valid;
}

/* Checks the whole query, and notes the scheme that it is presigned in. */
static bool scan_query(const struct request *request, struct signature *signature,
                       struct refusal *refusal) {
    struct str query = request->query, name, value;
    size_t count = 0;
    while (query_next(&query, &name, &value)) {
        count++;
        if (!name_is_plain(name) || !value_is_valid(name, value))
            return invalid(refusal, "Query parameter %zu is wrongly percent-encoded.", count);
        for (const struct scheme *scheme = SCHEMES; scheme < SCHEMES + COUNT_OF(SCHEMES);
             scheme++) {
            if (!str_eq(name, scheme->url_fields[URL_CREDENTIAL]))
                continue;
            if (signature->presigned)
                return invalid(refusal, "The URL names more than one access key.");
            signature->scheme = scheme;
            signature->presigned = true;
        }
    }
    return count + request->headers.count <= SIGNATURE_MAX_FIELDS ||
           invalid(refusal, "The request has more than %d headers and query parameters.",
                   SIGNATURE_MAX_FIELDS);
}

/* A repeat could be read one way here and another way by the store. */
static ALWAYS_INLINE bool single_header(const struct request *request, struct str name,
                                        struct str *value, struct refusal *refusal) {
    *value = STR_NONE;
    for (size_t i = 0; i < request->headers.count; i++) {
        if (!str_eq(request->headers.items[i].name, name))
            continue;
        if (value->p)
            return invalid(refusal, "The %.*s header is repeated.", STR_ARG(name));
        *value = request->headers.items[i].value;
    }
    return true;
}

/* "id/date/region/service/terminator". Needs `time`. */
static bool read_credential(struct str credential, struct signature *signature,
                            struct refusal *refusal) {
    struct str rest = credential;
    if (!str_consume_end(&rest, signature->scheme->scope_suffix))
        return malformed(signature, refusal, "its scope is for another service");
    /* From the right, since some stores allow a slash in an id. */
    bool complete = str_consume_end(&rest, STR("/"));
    signature->region = str_after_last(rest, '/');
    rest.n -= signature->region.n;
    if (!complete || !str_consume_end(&rest, STR("/")))
        return malformed(signature, refusal, "its scope is incomplete");
    if (!str_consume_end(&rest, str_take(signature->time, 8)) || !str_consume_end(&rest, STR("/")))
        return malformed(signature, refusal, "its scope is not for the date of the request");
    signature->key_id = rest;
    signature->scope = str_skip(credential, rest.n + 1);
    return true;
}

static bool read_v4_fields(struct str fields, struct signature *signature,
                           struct refusal *refusal) {
    struct str credential = STR_NONE;
    while (fields.n) {
        struct str field = str_trim(str_cut(&fields, ','));
        struct str *into = NULL;
        if (str_consume(&field, STR("Credential=")))
            into = &credential;
        else if (str_consume(&field, STR("Signature=")))
            into = &signature->value;
        else if (str_consume(&field, signature->scheme->header_list_field))
            into = &signature->header_list;
        if (!into || into->p)
            return malformed(signature, refusal, "it has an unknown or repeated field");
        *into = field;
    }
    return read_credential(credential, signature, refusal);
}

static bool read_header_time(const struct request *request, int64_t now,
                             struct signature *signature, struct buf *storage,
                             struct refusal *refusal) {
    const struct scheme *scheme = signature->scheme;
    struct str text;
    if (!single_header(request, scheme->date_header, &text, refusal))
        return false;
    bool in_vendor_header = text.p;
    if (!in_vendor_header && !single_header(request, STR("date"), &text, refusal))
        return false;

    int64_t signed_at;
    signature->time = text;
    if (!scheme->v4 || !date_parse_compact(text, &signed_at)) {
        if (!date_parse_http(text, &signed_at))
            return refuse(refusal, 403, "AccessDenied",
                          "A signed request needs a valid Date or %s header.",
                          scheme->date_header.p);
        if (scheme->v4) {
            date_add_compact(storage, signed_at);
            signature->time = buf_str(storage);
        } else if (scheme->dialect == DIALECT_S3 && in_vendor_header) {
            signature->time = STR("");
        }
    }
    if (signed_at < now - SIGNATURE_MAX_SKEW || signed_at > now + SIGNATURE_MAX_SKEW)
        return refuse(refusal, 403, "RequestTimeTooSkewed",
                      "The request's time is %+lld seconds from lakecached's, and at most %d are "
                      "allowed. Check the clocks of both hosts.",
                      (long long)(signed_at - now), SIGNATURE_MAX_SKEW);
    return true;
}

static bool read_authorization(const struct request *request, struct str authorization, int64_t now,
                               struct signature *signature, struct buf *storage,
                               struct refusal *refusal) {
    struct str algorithm = str_cut(&authorization, ' ');
    for (size_t i = 0; i < COUNT_OF(SCHEMES) && !signature->scheme; i++)
        if (str_eq(algorithm, SCHEMES[i].algorithm))
            signature->scheme = &SCHEMES[i];
    if (!signature->scheme)
        return invalid(refusal, "The Authorization header is of an unsupported kind. Sign with "
                                "OSS V1, OSS V4, SigV4 or S3's V2.");
    if (!read_header_time(request, now, signature, storage, refusal))
        return false;
    if (signature->scheme->v4)
        return read_v4_fields(authorization, signature, refusal);
    signature->key_id = str_trim(str_cut(&authorization, ':'));
    signature->value = authorization;
    return true;
}

static bool decode_url_fields(struct str query, const struct signature *signature,
                              struct str fields[URL_FIELD_COUNT], struct buf *storage,
                              struct refusal *refusal) {
    buf_reserve(storage, query.n); /* so that no field moves */
    struct str name, value;
    while (query_next(&query, &name, &value)) {
        enum url_field field = scheme_url_field(signature->scheme, name);
        if (field == URL_FIELD_COUNT)
            continue;
        if (fields[field].p)
            return malformed(signature, refusal, "a parameter is repeated");
        size_t start = storage->n;
        percent_decode_query(storage, value);
        fields[field] = str_skip(buf_str(storage), start);
        if (str_has_control(fields[field]))
            return malformed(signature, refusal, "a parameter holds a control character");
    }
    return true;
}

static bool read_v4_url(const struct str fields[URL_FIELD_COUNT], int64_t now,
                        struct signature *signature, struct refusal *refusal) {
    int64_t signed_at;
    signature->time = fields[URL_DATE];
    signature->header_list = fields[URL_HEADER_LIST];
    if (!str_eq(fields[URL_ALGORITHM], signature->scheme->algorithm))
        return malformed(signature, refusal, "the URL names another algorithm");
    if (!date_parse_compact(signature->time, &signed_at))
        return malformed(signature, refusal, "the URL has no valid date");
    if (signature->expires_at > SIGNATURE_MAX_LIFETIME)
        return malformed(signature, refusal, "a URL may last at most seven days");
    if (signed_at > now + SIGNATURE_MAX_SKEW)
        return refuse(refusal, 403, "AccessDenied", "Request is not valid yet.");
    signature->expires_at += signed_at;
    return read_credential(fields[URL_CREDENTIAL], signature, refusal);
}

static bool read_url(struct str query, int64_t now, struct signature *signature,
                     struct buf *storage, struct refusal *refusal) {
    struct str fields[URL_FIELD_COUNT] = {0};
    uint64_t expires;
    if (!decode_url_fields(query, signature, fields, storage, refusal))
        return false;
    if (!str_to_u64(fields[URL_EXPIRES], &expires) || expires > INT64_MAX)
        return malformed(signature, refusal, "the URL has no valid expiry");
    signature->expires_at = (int64_t)expires;
    signature->time = fields[URL_EXPIRES];
    signature->key_id = fields[URL_CREDENTIAL];
    signature->token = fields[URL_TOKEN];
    signature->value = fields[URL_SIGNATURE];
    if (signature->scheme->v4 && !read_v4_url(fields, now, signature, refusal))
        return false;
    return now <= signature->expires_at ||
           refuse(refusal, 403, "AccessDenied", "Request has expired.");
}

static bool read_token_header(const struct request *request, struct signature *signature,
                              struct refusal *refusal) {
    struct str token;
    if (!single_header(request, signature->scheme->token_header, &token, refusal))
        return false;
    if (token.n && signature->token.n && !str_eq(token, signature->token))
        return invalid(refusal, "The URL and the headers hold different security tokens.");
    if (token.n)
        signature->token = token;
    return true;
}

static bool read_payload_hash(const struct request *request, struct signature *signature,
                              struct refusal *refusal) {
    struct str *hash = &signature->payload_hash;
    if (!single_header(request, signature->scheme->payload_header, hash, refusal))
        return false;
    bool s3 = signature->scheme->dialect == DIALECT_S3;
    if (!hash->p && s3)
        *hash = signature->presigned ? query_find(request->query, STR("X-Amz-Content-Sha256"))
                                     : STR(EMPTY_SHA256);
    if (!hash->p)
        *hash = STR(UNSIGNED_PAYLOAD);
    /* SigV4 leaves a virtual host's bucket out of the path. */
    return !s3 || list_contains(signature->header_list, ';', STR("host")) ||
           malformed(signature, refusal, "it does not cover the Host header");
}

bool signature_parse(const struct request *request, int64_t now, struct signature *signature,
                     struct buf *storage, struct refusal *refusal) {
    *signature = (struct signature){0};
    struct str authorization;
    if (!scan_query(request, signature, refusal) ||
        !single_header(request, STR("authorization"), &authorization, refusal))
        return false;
    if (!signature->presigned && !authorization.n)
        return true;
    if (signature->presigned && authorization.n)
        return invalid(refusal, "Sign in the Authorization header or in the URL, not in both.");

    if (signature->presigned
            ? !read_url(request->query, now, signature, storage, refusal)
            : !read_authorization(request, authorization, now, signature, storage, refusal))
        return false;
    if (!signature->key_id.n || !signature->value.n)
        return malformed(signature, refusal, "the key id or the signature itself is missing");
    return read_token_header(request, signature, refusal) &&
           (!signature->scheme->v4 || read_payload_hash(request, signature, refusal));
}
