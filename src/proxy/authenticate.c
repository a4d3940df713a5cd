#include "proxy/authenticate.h"

#include "base/codec.h"
#include "config/options.h"
#include "core/canonical.h"
#include "upstream/roles.h"
#include "upstream/sealed.h"

/* The search for the reading, catalog and key that a request's signature fits. */
struct search {
    struct settings *settings;
    struct reader *reader;
    const struct request *request;
    int64_t now;
    struct identity *identity;
    struct refusal *refusal;
    bool sealed;                 /* `identity->caller` came from the token */
    struct str uncovered_header; /* a vendor header that the signature leaves out */
    struct sorted_fields covered;
};

static bool fits_resource(const struct search *search, struct str resource,
                          const struct credentials *key) {
    const struct request *request = search->request;
    const struct signature *signature = &search->identity->signature;
    struct signed_parts parts = {request->method_name, resource, request->query, &search->covered};
    BUF_ON_STACK(expected, SHA256_HEX_LENGTH);
    signature_compute(&expected, signature, &parts, key);
    bool fits = secrets_equal(buf_str(&expected), signature->value);
    buf_free(&expected);
    return fits;
}

static void add_path(struct buf *out, struct str bucket, struct str path) {
    if (bucket.n) {
        buf_add_char(out, '/');
        buf_add(out, bucket);
    }
    buf_add(out, path);
}

/* S3 clients sign the path as they sent it, or in its standard encoding. Both name one object. */
static bool fits_s3(const struct search *search, const struct credentials *key,
                    struct buf *scratch) {
    const struct identity *identity = search->identity;
    bool v4 = identity->signature.scheme->v4, in_host = identity->reading.form == READING_VIRTUAL;
    struct str as_sent = search->request->path;
    if (in_host && !v4) {
        add_path(scratch, identity->name.bucket, as_sent);
        as_sent = buf_str(scratch);
    }
    if (fits_resource(search, as_sent, key))
        return true;
    scratch->n = 0;
    size_t left_out = in_host && v4 ? 1 + identity->name.bucket.n : 0;
    percent_encode_path(scratch, str_skip(buf_str(&identity->resource), left_out));
    return fits_resource(search, buf_str(scratch), key);
}

static bool fits_oss(const struct search *search, const struct credentials *key,
                     struct buf *scratch) {
    const struct reading *reading = &search->identity->reading;
    if (reading->form != READING_DOUBLED && reading->form != READING_KEY_ONLY)
        return fits_resource(search, buf_str(&search->identity->resource), key);
    add_path(scratch, reading->form == READING_DOUBLED ? reading->bucket : STR_NONE, STR_NONE);
    percent_decode_path(scratch, search->request->path);
    return fits_resource(search, buf_str(scratch), key);
}

static bool fits(const struct search *search, const struct credentials *key) {
    BUF_ON_STACK(scratch, 4096);
    bool result = search->identity->dialect == DIALECT_OSS ? fits_oss(search, key, &scratch)
                                                           : fits_s3(search, key, &scratch);
    buf_free(&scratch);
    return result;
}

static bool bind_reading(struct search *search, const struct reading *reading) {
    struct identity *identity = search->identity;
    identity->reading = *reading;
    if (!reading_name(reading, &identity->resource, &identity->name, search->refusal))
        return false;
    identity->cache_name = str_skip(buf_str(&identity->resource), 1);
    if (search->reader)
        identity->expected = reader_expect(search->reader, identity->cache_name);
    if (search->sealed)
        return true;
    const struct catalog *catalog = bind_catalog(
        search->settings, identity->name, search->request->query, identity->signature.key_id);
    identity->caller = (struct caller){
        search->settings, catalog, catalog ? catalog->routing : NULL, NULL, NULL, ""};
    return true;
}

static bool form_is_allowed(const struct identity *identity) {
    enum compat needed = reading_compat(&identity->reading);
    return needed == COMPAT_NONE || needed == identity->caller.catalog->compat;
}

/* Prefers a key that also has the right token, since an id may be listed more than once. */
static const struct catalog_key *find_signer(const struct search *search) {
    const struct catalog *catalog = search->identity->caller.catalog;
    const struct signature *signature = &search->identity->signature;
    const struct catalog_key *signer = NULL;
    for (size_t i = 0; i < catalog->key_count; i++) {
        const struct credentials *key = catalog->keys[i].credentials;
        if (!str_eq(key->id, signature->key_id) || !fits(search, key))
            continue;
        if (secrets_equal(key->token, signature->token))
            return &catalog->keys[i];
        if (!signer || key->token.n == 0)
            signer = &catalog->keys[i];
    }
    return signer;
}

static bool become(struct search *search, const struct catalog_key *signer) {
    struct identity *identity = search->identity;
    struct caller *caller = &identity->caller;
    struct credentials *key = signer->credentials;
    struct str token = identity->signature.token;
    if (key->token.n == 0 && token.n)
        key = identity->with_token = credentials_new(key->id, key->secret, token, key->expires_at);
    else if (!secrets_equal(key->token, token))
        return refuse(search->refusal, 403,
                      identity->dialect == DIALECT_OSS ? "InvalidSecurityToken" : "InvalidToken",
                      "Catalog \"%s\" lists this key with a security token, and the request has "
                      "%s.",
                      caller->catalog->name, token.n ? "another" : "none");
    caller->presented = key;
    caller->key =
        signer->uses_role ? role_borrow(caller->catalog, search->now, search->refusal) : key;
    return caller->key;
}

/* What a true signature still does not allow. */
static bool check_verified(const struct search *search) {
    const struct identity *identity = search->identity;
    const struct catalog *catalog = identity->caller.catalog;
    if (!form_is_allowed(identity))
        return refuse(search->refusal, 403, "SignatureDoesNotMatch",
                      "The request is signed in a form that lets one object's signature fit "
                      "another. Change the client's addressing style, or accept the form with "
                      "`compat: %s` in catalog \"%s\".",
                      COMPAT_NAMES[reading_compat(&identity->reading)], catalog->name);
    if (search->uncovered_header.p)
        return refuse(search->refusal, 403, "AccessDenied",
                      "The %.*s header is present but not signed.",
                      STR_ARG(search->uncovered_header));
    /* OSS V1 and S3's V2 sign the same text, but one decodes the key and the other does not. */
    if (identity->dialect == DIALECT_OSS && !identity->signature.scheme->v4 &&
        catalog->dialect == DIALECT_S3 &&
        (str_contains(identity->name.key, STR("%")) || str_contains(identity->name.key, STR("?"))))
        return refuse(search->refusal, 403, "AccessDenied",
                      "On an S3 store, a key with '%%' or '?' cannot be signed with OSS V1.");
    return true;
}

static void refuse_unbound(const struct search *search, struct str bucket) {
    if (!bucket.p)
        refuse(search->refusal, 400, "InvalidBucketName",
               "The request names no valid bucket. Use path style, or bucket.localhost.");
    else if (!bucket.n)
        refuse(search->refusal, 403, "AccessDenied",
               "The request names no bucket. This is lakecached's data port; its status "
               "page is on the admin port.");
    else
        refuse(search->refusal, 403, "AccessDenied",
               "No catalog covers the bucket \"%.*s\". Add one whose `warehouse` is in it, or "
               "one with no `warehouse`.",
               STR_ARG(bucket));
}

/* Nothing verified, so the likeliest reading decides what becomes of the request. */
static bool settle_unverified(struct search *search, const struct reading *likeliest) {
    struct identity *identity = search->identity;
    bind_reading(search, likeliest);
    const struct catalog *catalog = identity->caller.catalog;
    if (!search->sealed && !catalog_find_key(catalog, identity->signature.key_id)) {
        identity->unknown_key = true;
        return true;
    }
    return refuse(search->refusal, 403, "SignatureDoesNotMatch",
                  "The signature does not match the secret that catalog \"%s\" has for key %.*s, "
                  "reading the bucket as \"%.*s\". Check the secret and the addressing style.",
                  catalog->name, STR_ARG(identity->signature.key_id), STR_ARG(likeliest->bucket));
}

static bool find_reading(struct search *search) {
    struct identity *identity = search->identity;
    const struct scheme *scheme = identity->signature.scheme;
    struct readings readings = readings_start(search->settings, search->request, scheme);
    struct reading reading, likeliest = {0};
    struct str first_bucket = STR_NONE;
    while (readings_next(&readings, &reading)) {
        if (!first_bucket.p && reading_compat(&reading) == COMPAT_NONE)
            first_bucket = reading.bucket;
        if (!bind_reading(search, &reading))
            return false;
        if (!identity->caller.catalog)
            continue;
        if (!scheme)
            return true;
        if (search->sealed && fits(search, identity->caller.presented))
            return check_verified(search);
        const struct catalog_key *signer = search->sealed ? NULL : find_signer(search);
        if (signer)
            return check_verified(search) && become(search, signer);
        if (!likeliest.bucket.p && form_is_allowed(identity))
            likeliest = reading;
    }
    if (likeliest.bucket.p)
        return settle_unverified(search, &likeliest);
    refuse_unbound(search, first_bucket);
    return false;
}

static bool names_endpoint(const struct request *request, struct str bucket,
                           const struct endpoint *endpoint) {
    return authority_is_endpoint(request->authority, STR_NONE, endpoint) ||
           authority_is_endpoint(request->authority, bucket, endpoint);
}

/* A client that uses the daemon as its HTTP proxy must not be answered from some other store. */
static bool check_proxied_host(const struct request *request, const struct identity *identity,
                               struct refusal *refusal) {
    const struct routing *routing = identity->caller.routing;
    struct str host = request_header(request, STR("host"));
    if (host.p && !str_ieq(without_http_port(host), without_http_port(request->authority)))
        return refuse(refusal, 400, "InvalidArgument", "The URL and Host name different hosts.");
    bool known = names_endpoint(request, identity->name.bucket, &routing->origin);
    for (size_t i = 0; i < routing->target_count && !known; i++)
        known = names_endpoint(request, identity->name.bucket, &routing->targets[i]);
    return known || refuse(refusal, 403, "AccessDenied",
                           "lakecached is a proxy only for its catalogs' endpoints, and %.*s is "
                           "not one of catalog \"%s\".",
                           STR_ARG(request->authority), identity->caller.catalog->name);
}

static bool check_request(const struct request *request, const struct identity *identity,
                          struct refusal *refusal) {
    if (identity->name.key.n > MAX_KEY_BYTES)
        return refuse(refusal, 400, "KeyTooLongError", "A key may have at most %d bytes.",
                      MAX_KEY_BYTES);
    return !request->absolute_form || check_proxied_host(request, identity, refusal);
}

static enum dialect guess_dialect(const struct request *request) {
    for (size_t i = 0; i < request->headers.count; i++)
        if (str_starts(request->headers.items[i].name, STR("x-oss-")))
            return DIALECT_OSS;
    return DIALECT_S3;
}

static void keep_region(struct caller *caller, struct str signed_for) {
    struct str region = str_take(region_name(signed_for), sizeof caller->region - 1);
    if (region.n)
        memcpy(caller->region, region.p, region.n);
}

bool authenticate(struct settings *settings, struct reader *reader, const struct request *request,
                  int64_t now, struct identity *identity, struct refusal *refusal) {
    memset(identity, 0, offsetof(struct identity, resource_storage));
    identity->resource = BUF_OVER(identity->resource_storage);
    identity->decoded = BUF_OVER(identity->decoded_storage);
    const struct signature *signature = &identity->signature;
    bool parsed = signature_parse(request, now, &identity->signature, &identity->decoded, refusal);
    identity->dialect = signature->scheme ? signature->scheme->dialect : guess_dialect(request);
    if (!parsed)
        return false;
    if (!str_starts(request->path, STR("/")) || memchr(request->path.p, '#', request->path.n))
        return refuse(refusal, 400, "InvalidURI", "The path must start with '/' and hold no '#'.");

    struct search search; /* too large to clear on every request */
    search.settings = settings;
    search.reader = reader;
    search.request = request;
    search.now = now;
    search.identity = identity;
    search.refusal = refusal;
    search.sealed = signature->token.n && token_is_sealed(signature->token);
    if (signature->scheme)
        search.uncovered_header = signature_cover(signature, request->headers, &search.covered);
    if (search.sealed && !sealed_open(settings, signature->key_id, signature->token,
                                      identity->dialect, now, &identity->caller, refusal))
        return false;
    if (!find_reading(&search))
        return false;
    if (!signature->scheme)
        identity->dialect = identity->caller.catalog->dialect;
    if (!*identity->caller.routing->origin.region)
        keep_region(&identity->caller, signature->region);
    return check_request(request, identity, refusal);
}

void identity_free(struct identity *identity) {
    credentials_release(identity->with_token);
    identity->with_token = NULL;
    buf_free(&identity->resource);
    buf_free(&identity->decoded);
}
