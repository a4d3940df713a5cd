#include "core/routing.h"

#include "base/alloc.h"
#include "core/listen_address.h"

enum { HTTP_PORT = 80, HTTPS_PORT = 443, MAX_HOST_LENGTH = 253 };

bool host_needs_path_style(struct str host) {
    struct listen_address ip;
    return listen_address_parse(host, 0, &ip);
}

static bool is_host_name(struct str host) {
    for (size_t i = 0; i < host.n; i++) {
        char c = host.p[i];
        if ((unsigned char)((c | 0x20) - 'a') >= 26 && (unsigned char)(c - '0') >= 10 && c != '-' &&
            c != '.' && c != '_')
            return false;
    }
    return host.n > 0 && host.n <= MAX_HOST_LENGTH;
}

static bool consume_scheme(struct str *url, struct str scheme) {
    if (!str_istarts(*url, scheme))
        return false;
    *url = str_skip(*url, scheme.n);
    return true;
}

bool address_parse(struct str url, struct address *address, struct error *error) {
    struct str rest = str_trim(url);
    if (str_contains(rest, STR("@")) || str_contains(rest, STR("?")))
        return fail(error, "an endpoint takes no user, password or query");
    address->tls = !consume_scheme(&rest, STR("http://"));
    if (address->tls)
        consume_scheme(&rest, STR("https://"));
    while (str_ends(rest, STR("/")))
        rest.n--;

    uint64_t port = address->tls ? HTTPS_PORT : HTTP_PORT;
    struct str last = str_after_last(rest, ':');
    if (last.n < rest.n && str_to_u64(last, &port))
        rest.n -= last.n + 1;
    if (port == 0 || port > UINT16_MAX || !(is_host_name(rest) || host_needs_path_style(rest)))
        return fail(error, "\"%.*s\" is not an endpoint; write [http:// or https://]host[:port]",
                    STR_ARG(str_take(url, MAX_HOST_LENGTH)));
    address->host = rest;
    address->port = (unsigned)port;
    return true;
}

static bool remove_suffix(struct str *s, struct str suffix) {
    if (s->n < suffix.n || !str_ieq(str_skip(*s, s->n - suffix.n), suffix))
        return false;
    s->n -= suffix.n;
    return true;
}

bool host_is_alibaba(struct str host) {
    return remove_suffix(&host, STR(".aliyuncs.com"));
}

static bool remove_amazon_suffix(struct str *host) {
    return remove_suffix(host, STR(".amazonaws.com")) ||
           remove_suffix(host, STR(".amazonaws.com.cn"));
}

bool host_is_amazon(struct str host) {
    return remove_amazon_suffix(&host);
}

/* [s3.]oss-REGION[-internal], or REGION.oss for IPv6. */
static struct str oss_region(struct str name) {
    if (remove_suffix(&name, STR(".oss")))
        return str_after_last(name, '.');
    name = str_after_last(name, '.');
    if (!str_consume(&name, STR("oss-")) || str_starts(name, STR("accelerate")) ||
        str_starts(name, STR("data-acc")) || str_eq(name, STR("dls")))
        return STR_NONE;
    remove_suffix(&name, STR("-internal"));
    return name;
}

/* s3[-fips][.dualstack].REGION, s3-REGION, or s3 alone. */
static struct str aws_region(struct str name) {
    if (!str_consume(&name, STR("s3")) || str_starts(name, STR("-accelerate")))
        return STR_NONE;
    if (name.n == 0 || str_eq(name, STR("-external-1")))
        return STR("us-east-1");
    return str_after_last(str_skip(name, 1), '.');
}

struct str host_region(struct str host) {
    if (remove_suffix(&host, STR(".aliyuncs.com")))
        return oss_region(host);
    return remove_amazon_suffix(&host) ? aws_region(host) : STR_NONE;
}

void endpoint_init(struct endpoint *endpoint, struct str name, struct address address,
                   struct str region, bool path_style) {
    char *authority = address.port == (address.tls ? HTTPS_PORT : HTTP_PORT)
                          ? str_dup(address.host)
                          : xasprintf("%.*s:%u", STR_ARG(address.host), address.port);
    ascii_lower(authority, strlen(authority));
    *endpoint = (struct endpoint){
        .name = str_dup(name),
        .url = xasprintf("%s://%s", address.tls ? "https" : "http", authority),
        .authority = authority,
        .region = str_dup(region),
        .tls = address.tls,
        .path_style =
            host_needs_path_style(address.host) || (path_style && !host_is_alibaba(address.host)),
    };
}

struct address endpoint_address(const struct endpoint *endpoint) {
    struct address address = {0};
    struct error cannot_happen;
    address_parse(str_from(endpoint->url), &address, &cannot_happen);
    return address;
}

static void endpoint_free(struct endpoint *endpoint) {
    free(endpoint->name);
    free(endpoint->url);
    free(endpoint->authority);
    free(endpoint->region);
}

struct routing *routing_new(void) {
    static _Atomic uint64_t last_serial;
    struct routing *routing = NEW(struct routing);
    routing->refs = 1;
    routing->serial = ++last_serial;
    return routing;
}

bool routing_uses(const struct routing *routing, const struct endpoint *target) {
    for (size_t i = 0; i < CLASS_COUNT; i++)
        if (routing->get_routes[i] == target || routing->head_routes[i] == target)
            return true;
    return false;
}

struct routing *routing_retain(struct routing *routing) {
    if (routing)
        ref_take(&routing->refs);
    return routing;
}

void routing_release(struct routing *routing) {
    if (!routing || !ref_drop(&routing->refs))
        return;
    endpoint_free(&routing->origin);
    for (size_t i = 0; i < routing->target_count; i++)
        endpoint_free(&routing->targets[i]);
    free(routing->targets);
    free(routing->data_file_prefix);
    free(routing->changelog_file_prefix);
    free(routing);
}
