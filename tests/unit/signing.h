/* Settings and requests for the signature tests and fuzzers. */
#pragma once
#include "base/alloc.h"
#include "proxy/resign.h"
#include "upstream/transfer.h"

#define OSS_ID "LTAIexampleLakeKey01"
#define OSS_SECRET "exampleOssSecret0123456789abcd"
#define AWS_ID "AKIAEXAMPLELAKE00001"
#define AWS_SECRET "exampleSecret/lakecached+0123456789abcde"
#define TOKEN "CAISexample+Token/with=chars=="
/* When the requests in testdata/signed_requests.json were made. */
#define CAPTURED_AT INT64_C(1798868602)

static inline void set_endpoint(struct endpoint *endpoint, const char *url, bool path_style) {
    struct address address;
    struct error error;
    address_parse(str_from(url), &address, &error);
    endpoint_init(endpoint, STR("origin"), address, STR("cn-beijing"), path_style);
}

/* One catalog, `lake`, that holds the captured requests' keys. */
static inline struct settings *lake_settings(const char *url, bool path_style, enum dialect dialect,
                                             enum compat compat) {
    static const char *const KEYS[][3] = {{OSS_ID, OSS_SECRET, ""},
                                          {AWS_ID, AWS_SECRET, ""},
                                          {"STS.exampleLakeTempKey01", OSS_SECRET, TOKEN},
                                          {"ASIAEXAMPLELAKE00002", AWS_SECRET, TOKEN}};
    struct settings *settings = settings_new();
    struct catalog *catalog = arena_alloc(&settings->memory, 1, sizeof *catalog);
    *catalog = (struct catalog){
        .name = "lake",
        .warehouse = {"lake", "warehouse"},
        .dialect = dialect,
        .compat = compat,
        .routing = routing_new(),
        .keys = arena_alloc(&settings->memory, COUNT_OF(KEYS), sizeof *catalog->keys),
        .key_count = COUNT_OF(KEYS),
    };
    set_endpoint(&catalog->routing->origin, url, path_style);
    for (size_t i = 0; i < COUNT_OF(KEYS); i++)
        catalog->keys[i].credentials =
            credentials_new(str_from(KEYS[i][0]), str_from(KEYS[i][1]), str_from(KEYS[i][2]), 0);
    settings->catalogs = catalog;
    settings->catalog_count = 1;
    return settings;
}

/* A request and what the daemon made of it. */
struct trial {
    struct buf text; /* "METHOD target\n", then header lines */
    struct header headers[300];
    struct request request;
    struct identity identity;
    struct refusal refusal;
};

static inline void trial_parse(struct trial *trial) {
    struct str lines = buf_str(&trial->text), target = str_cut(&lines, '\n');
    struct request *request = &trial->request;
    *request =
        (struct request){.method_name = str_cut(&target, ' '), .headers.items = trial->headers};
    request->method = method_from_name(request->method_name);
    struct header *header = trial->headers;
    for (; header < trial->headers + COUNT_OF(trial->headers) && header_next(&lines, header);
         header++) {
        ascii_lower(trial->text.p + (header->name.p - trial->text.p), header->name.n);
        header->value = header->value.p ? header->value : STR("");
        request->headers.count++;
    }
    request->authority = request_header(request, STR("host"));
    request->path = str_cut(&target, '?');
    request->query = target;
    request->absolute_form = str_consume(&request->path, STR("http://"));
    if (request->absolute_form) {
        struct str rest = request->path;
        request->authority = str_cut(&rest, '/');
        request->path = str_skip(request->path, request->authority.n);
    }
}

static inline bool trial_run(struct trial *trial, struct settings *settings, int64_t now) {
    identity_free(&trial->identity);
    trial_parse(trial);
    return authenticate(settings, NULL, &trial->request, now, &trial->identity, &trial->refusal);
}

/* Makes it the request that `outbound` puts on the wire. */
static inline void trial_receive(struct trial *trial, const struct outbound *outbound) {
    struct str target = str_skip(buf_str(&outbound->url), strlen("https://"));
    while (target.p[0] != '/')
        target = str_skip(target, 1);
    trial->text.n = 0;
    buf_add(&trial->text, outbound->method);
    buf_printf(&trial->text, " %.*s\n", STR_ARG(target));
    buf_add(&trial->text, buf_str(&outbound->headers));
}

static inline void trial_free(struct trial *trial) {
    identity_free(&trial->identity);
    buf_free(&trial->text);
}
