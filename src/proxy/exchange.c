/* What every response has in common: its first lines, errors, and the accounting at its end. */
#include "proxy/exchange.h"

#include <stdio.h>

#include "base/codec.h"
#include "base/metrics.h"
#include "io/clock.h"
#include "io/spares.h"
#include "proxy/access_log.h"

static const char *const OUTCOMES[] = {"hit",         "partial", "miss",
                                       "revalidated", "bypass",  "refused"};
DEFINE_COUNTER_BY(requests, "Requests on the data port.", "cache", OUTCOMES);
DEFINE_HISTOGRAM_BY(request_duration_seconds, "From a request's head to its last byte.", "cache",
                    OUTCOMES);
static const char *const BYTE_SOURCES[] = {"cache", "upstream", "bypass"};
DEFINE_COUNTER_BY(response_bytes, "Body bytes sent to clients.", "source", BYTE_SOURCES);
DEFINE_COUNTER(responses_cut, "Responses ended early because upstream failed or changed.");

static const struct str REQUEST_ID_HEADERS[] = {
    [DIALECT_S3] = STR_INIT("x-amz-request-id"), [DIALECT_OSS] = STR_INIT("x-oss-request-id")};

static _Thread_local struct spares spares;

struct exchange *exchange_new(const struct proxy *proxy, struct connection *connection,
                              const struct request *request) {
    static _Thread_local uint8_t serial; /* the requests of a batch share their time */
    struct exchange *exchange = spares_take(&spares, sizeof *exchange);
    memset(exchange, 0, offsetof(struct exchange, identity));
    exchange->proxy = proxy;
    exchange->connection = connection;
    exchange->request = request;
    exchange->started_at = connection_received_at(connection);
    exchange->id = (uint64_t)exchange->started_at << 8 | serial++;
    exchange->outcome = OUTCOME_REFUSED;
    return exchange;
}

void exchange_keep(struct exchange *exchange, const struct connection_watcher *watcher, void *arg) {
    if (!exchange->owns_caller)
        caller_retain(&exchange->identity.caller);
    exchange->owns_caller = true;
    connection_watch(exchange->connection, watcher, arg);
}

void exchange_count_bytes(struct exchange *exchange, enum byte_source source, size_t bytes) {
    exchange->bytes_sent += bytes;
    metric_add(&metric_response_bytes, source, (int64_t)bytes);
}

static void log_access(const struct exchange *exchange, int64_t duration) {
    const struct identity *identity = &exchange->identity;
    const struct endpoint *endpoint = exchange->decision.endpoint;
    access_log_record(&(struct access_record){
        .method = exchange->request->method_name,
        .name = endpoint ? identity->name : (struct object_name){0},
        .catalog = endpoint ? str_from(identity->caller.catalog->name) : STR_NONE,
        .key_id = endpoint ? identity->signature.key_id : STR_NONE,
        .cache = OUTCOMES[exchange->outcome],
        .reason = endpoint ? REASON_NAMES[exchange->decision.reason] : NULL,
        .target = endpoint ? endpoint->name : NULL,
        .range = request_header(exchange->request, STR("range")),
        .status = exchange->status,
        .bytes_sent = exchange->bytes_sent,
        .duration = duration,
    });
}

void exchange_abandon(struct exchange *exchange) {
    int64_t duration = clock_now() - exchange->started_at;
    metric_add(&metric_requests, exchange->outcome, 1);
    metric_observe(&metric_request_duration_seconds, exchange->outcome, duration);
    if (access_log_enabled())
        log_access(exchange, duration);

    if (exchange->read)
        read_close(exchange->read);
    if (exchange->owns_caller)
        caller_release(&exchange->identity.caller);
    identity_free(&exchange->identity);
    spares_give_back(&spares, exchange, sizeof *exchange);
}

void exchange_finish(struct exchange *exchange) {
    struct connection *connection = exchange->connection;
    exchange_abandon(exchange);
    connection_finish(connection);
}

void exchange_abort(struct exchange *exchange) {
    struct connection *connection = exchange->connection;
    if (exchange->status)
        metric_add(&metric_responses_cut, 0, 1);
    exchange_abandon(exchange);
    connection_abort(connection);
}

struct buf *exchange_begin_head(struct exchange *exchange, int status) {
    static const struct str CACHE_STATUS[] = {
        [OUTCOME_HIT] = STR_INIT("Cache-Status: lakecached; hit"),
        [OUTCOME_PARTIAL] = STR_INIT("Cache-Status: lakecached; fwd=partial"),
        [OUTCOME_MISS] = STR_INIT("Cache-Status: lakecached; fwd=miss"),
        [OUTCOME_REVALIDATED] = STR_INIT("Cache-Status: lakecached; fwd=stale; fwd-status="),
        [OUTCOME_BYPASS] = STR_INIT("Cache-Status: lakecached; fwd=bypass; detail="),
        [OUTCOME_REFUSED] = STR_INIT("Cache-Status: lakecached; detail=refused"),
    };
    exchange->status = status;
    struct buf *head = connection_begin_head(exchange->connection, status);
    buf_add(head, CACHE_STATUS[exchange->outcome]);
    if (exchange->outcome == OUTCOME_REVALIDATED)
        buf_add_u64(head, (uint64_t)exchange->upstream_status);
    if (exchange->outcome == OUTCOME_BYPASS)
        buf_add(head, str_from(REASON_NAMES[exchange->decision.reason]));
    buf_add(head, STR("\r\n"));
    return head;
}

static void add_request_id(const struct exchange *exchange, struct buf *out) {
    hex_encode(out, &exchange->id, sizeof exchange->id);
}

struct buf *exchange_begin_own_head(struct exchange *exchange, int status) {
    struct buf *head = exchange_begin_head(exchange, status);
    header_add(head, STR("Date"), http_date_now());
    buf_add(head, REQUEST_ID_HEADERS[exchange->identity.dialect]);
    buf_add(head, STR(": "));
    add_request_id(exchange, head);
    buf_add(head, STR("\r\n"));
    return head;
}

void exchange_relay_header(struct buf *head, struct header header) {
    if (!header_is_hop_by_hop(header.name) && !str_ieq(header.name, STR("content-length")) &&
        !str_ieq(header.name, STR("cache-status")))
        header_add(head, header.name, header.value);
}

static bool is_oss_head(const struct exchange *exchange) {
    return exchange->request->method == METHOD_HEAD && exchange->identity.dialect == DIALECT_OSS;
}

static void finish_with_body(struct exchange *exchange, struct str body) {
    connection_end_head(exchange->connection, (int64_t)body.n);
    if (exchange->request->method != METHOD_HEAD)
        connection_queue(exchange->connection, body);
    exchange_finish(exchange);
}

void exchange_refuse(struct exchange *exchange, const struct refusal *refusal) {
    /* hadoop-aliyun reads any error status on a HEAD as "no such file". */
    if (exchange->status || (refusal->status >= 500 && is_oss_head(exchange))) {
        exchange_abort(exchange);
        return;
    }
    struct buf *head = exchange_begin_own_head(exchange, refusal->status);
    BUF_ON_STACK(id, 16);
    BUF_ON_STACK(xml, 1024);
    add_request_id(exchange, &id);
    refusal_add_xml(&xml, refusal, buf_str(&id));
    header_add(head, STR("Content-Type"), STR("application/xml"));
    if (refusal->status == 416)
        buf_printf(head, "Content-Range: bytes */%ju\r\n",
                   (uintmax_t)read_facts(exchange->read)->size);
    if (is_oss_head(exchange)) {
        buf_add(head, STR("x-oss-err: "));
        base64_encode(head, xml.p, xml.n);
        buf_add(head, STR("\r\n"));
    }
    finish_with_body(exchange, buf_str(&xml));
    buf_free(&xml);
}

/* A store may quote the token that it was sent, which is not the one that this client holds. */
static bool quotes_hidden_token(const struct exchange *exchange, const struct reply *failure,
                                struct refusal *refusal, char code[static 64]) {
    const struct caller *caller = &exchange->identity.caller;
    if (caller->key == caller->presented || failure->status > 403 || failure->status < 400)
        return false;
    struct buf xml = {0};
    reply_add_error_xml(failure, &xml);
    struct str found = error_xml_field(buf_str(&xml), "Code");
    bool quotes = str_contains(found, STR("Token")) || str_contains(found, STR("Signature")) ||
                  (caller->key && caller->key->token.n &&
                   str_contains(buf_str(&xml), str_take(caller->key->token, 32)));
    (void)snprintf(code, 64, "%.*s", STR_ARG(found));
    buf_free(&xml);
    refuse(refusal, failure->status, code, "the store refused the credentials behind this key");
    return quotes;
}

void exchange_fail(struct exchange *exchange, const struct reply *failure) {
    struct refusal refusal;
    char code[64];
    if (exchange->status || failure->status == 0) {
        refuse(&refusal, 502, "BadGateway", "lakecached got no usable answer from upstream: %s",
               failure->failure.text);
        exchange_refuse(exchange, &refusal);
        return;
    }
    if (quotes_hidden_token(exchange, failure, &refusal, code)) {
        exchange_refuse(exchange, &refusal);
        return;
    }
    struct buf *head = exchange_begin_head(exchange, failure->status);
    struct header header;
    for (struct str lines = buf_str(&failure->headers); header_next(&lines, &header);)
        exchange_relay_header(head, header);

    enum dialect dialect = exchange->identity.dialect;
    struct str foreign_id = reply_header(failure, REQUEST_ID_HEADERS[!dialect]);
    if (foreign_id.p && !reply_header(failure, REQUEST_ID_HEADERS[dialect]).p)
        header_add(head, REQUEST_ID_HEADERS[dialect], foreign_id);
    finish_with_body(exchange, buf_str(&failure->body));
}
