/* Answers a GET or HEAD through the reader, as the store itself would. */
#include "core/object_headers.h"
#include "proxy/exchange.h"

/* One response does not keep the loop to itself for longer than either of these. */
#define BYTES_PER_TURN MiB
#define COPIED_PER_TURN (256 * KiB)

static void advance(void *arg);

static void on_closed(void *exchange) {
    exchange_abandon(exchange);
}

static const struct connection_watcher WATCHER = {.writable = advance, .closed = on_closed};

/* Small bodies are copied one after another, so that their waits for memory overlap. The system
 * calls of a large one are left until the sending. Both come before the loop is returned to, so the
 * caller can stay borrowed. */
static bool yield_to_batch(struct exchange *exchange) {
    uint64_t length = read_remaining(exchange->read);
    if (length == 0 || !connection_yield(exchange->connection,
                                         length <= STORE_COPY_MAX ? BATCH_COPYING : BATCH_SENDING))
        return false;
    connection_watch(exchange->connection, &WATCHER, exchange);
    return true;
}

static void settle_outcome(struct exchange *exchange) {
    const struct read_facts *facts = read_facts(exchange->read);
    exchange->outcome = (enum outcome)facts->source;
    exchange->upstream_status = facts->upstream_status;
}

static void write_head(struct exchange *exchange) {
    const struct read_facts *facts = read_facts(exchange->read);
    int status = exchange->planned_status;
    settle_outcome(exchange);
    struct buf *head = exchange_begin_own_head(exchange, status);
    read_add_headers(exchange->read, exchange->identity.dialect, status == 200, head);
    buf_add(head, STR("Age: "));
    buf_add_u64(head, (uint64_t)facts->age);
    if (status == 206) {
        buf_add(head, STR("\r\nContent-Range: bytes "));
        buf_add_u64(head, exchange->span.start);
        buf_add_char(head, '-');
        buf_add_u64(head, exchange->span.end - 1);
        buf_add_char(head, '/');
        buf_add_u64(head, facts->size);
    }
    buf_add(head, STR("\r\n"));
    connection_end_head(exchange->connection,
                        status == 304 ? -1 : (int64_t)span_length(exchange->span));
}

/* False if the conditions or the range call for an error, which has then been sent. */
static bool plan_response(struct exchange *exchange) {
    const struct request *request = exchange->request;
    const struct read_facts *facts = read_facts(exchange->read);
    bool lenient = exchange->identity.dialect == DIALECT_OSS &&
                   !str_ieq(request_header(request, STR("x-oss-range-behavior")), STR("standard"));
    int status = 0;
    if (exchange->decision.conditional)
        status = conditions_check(request, facts->etag, facts->modified);
    if (status == 0)
        status = range_resolve(exchange->decision.range, facts->size, lenient, &exchange->span);

    struct refusal refusal;
    if (status == 412) {
        refuse(&refusal, 412, "PreconditionFailed",
               "At least one of the pre-conditions you specified did not hold");
    } else if (status == 416) {
        refuse(&refusal, 416, "InvalidRange", "The requested range is not satisfiable");
    } else {
        exchange->planned_status = status;
        bool has_body = request->method == METHOD_GET && status != 304;
        read_aim(exchange->read, has_body ? exchange->span : (struct span){0, 0});
        return true;
    }
    settle_outcome(exchange);
    exchange_refuse(exchange, &refusal);
    return false;
}

static size_t send_piece(struct exchange *exchange, const struct store_piece *piece,
                         size_t length) {
    size_t sent =
        piece->memory
            ? connection_send(exchange->connection, (struct str){piece->memory, length})
            : connection_send_file(exchange->connection, piece->fd, piece->file_offset, length);
    bool fetched = exchange->outcome == OUTCOME_MISS ||
                   (exchange->outcome == OUTCOME_PARTIAL && read_piece_is_fetched(exchange->read));
    exchange_count_bytes(exchange, fetched ? FROM_UPSTREAM : FROM_CACHE, sent);
    return sent;
}

static size_t share_of_turn(const struct store_piece *piece, uint64_t used) {
    if (piece->memory)
        return used < COPIED_PER_TURN ? MIN(piece->length, COPIED_PER_TURN) : 0;
    return used < BYTES_PER_TURN ? piece->length : 0;
}

/* READ_WAIT also stands for a client that cannot take more yet. */
static enum read_status send_body(struct exchange *exchange) {
    static _Thread_local _Alignas(64) char scratch[STORE_SCRATCH_BYTES];
    uint64_t turn_start = exchange->bytes_sent;
    while (read_remaining(exchange->read) > 0) {
        struct store_piece piece;
        enum read_status status = read_next(exchange->read, scratch, &piece);
        if (status != READ_READY)
            return status;
        if (!exchange->status)
            write_head(exchange);
        size_t offered = share_of_turn(&piece, exchange->bytes_sent - turn_start);
        size_t sent = offered ? send_piece(exchange, &piece, offered) : 0;
        read_consume(exchange->read, &piece, sent);
        if (sent < piece.length) {
            connection_await_writable(exchange->connection);
            return READ_WAIT;
        }
    }
    if (!exchange->status)
        write_head(exchange);
    return READ_READY;
}

static void step_aside(struct exchange *exchange) {
    enum reason reason = read_bypass_reason(exchange->read);
    read_close(exchange->read);
    exchange->read = NULL;
    forward_to_origin(exchange, reason);
}

static void advance(void *arg) {
    struct exchange *exchange = arg;
    enum read_status status;
    do {
        status = exchange->planned_status ? READ_READY : read_authorize(exchange->read);
        if (status == READ_READY && !exchange->planned_status && !plan_response(exchange))
            return;
        if (status == READ_READY && yield_to_batch(exchange))
            return;
        if (status == READ_READY)
            status = send_body(exchange);
        /* Until the head is out, the new version will do as well as the old. */
        if (status == READ_CHANGED)
            exchange->planned_status = 0;
    } while (status == READ_CHANGED && !exchange->status);

    switch (status) {
    case READ_READY:
        exchange_finish(exchange);
        break;
    case READ_WAIT:
        exchange_keep(exchange, &WATCHER, exchange);
        break;
    case READ_BYPASS:
        step_aside(exchange);
        break;
    case READ_FAILED:
        if (!exchange->status)
            exchange->outcome = OUTCOME_MISS;
        exchange_fail(exchange, read_failure(exchange->read));
        break;
    case READ_CHANGED:
        exchange_abort(exchange);
        break;
    }
}

void serve_from_cache(struct exchange *exchange) {
    const struct request *request = exchange->request;
    exchange->outcome = OUTCOME_MISS;
    exchange->read =
        read_open(exchange->proxy->reader, &(struct read_request){
                                               .caller = &exchange->identity.caller,
                                               .decision = &exchange->decision,
                                               .name = exchange->identity.cache_name,
                                               .head_only = request->method == METHOD_HEAD,
                                               .range = exchange->decision.range,
                                               .if_match = request_header(request, STR("if-match")),
                                               .received_at = exchange->started_at,
                                               .wake = advance,
                                               .arg = exchange,
                                           });
    advance(exchange);
}
