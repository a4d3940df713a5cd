#include "catalog/lookup.h"
#include "config/live.h"
#include "io/clock.h"
#include "proxy/exchange.h"

/* Tells the refresher that a table is in use, about once a second from each worker. */
static void note_table_read(const struct exchange *exchange) {
    static _Thread_local struct {
        uint64_t table;
        int64_t at;
    } noted[64];
    const struct decision *decision = &exchange->decision;
    const struct catalog *catalog = exchange->identity.caller.catalog;
    uint64_t table =
        str_hash(decision->database) * 31 + str_hash(decision->table) + (uintptr_t)catalog;
    size_t slot = table % COUNT_OF(noted);
    if (noted[slot].table == table && exchange->started_at - noted[slot].at < SECOND)
        return;
    noted[slot].table = table;
    noted[slot].at = exchange->started_at;
    refresher_note_read(exchange->proxy->refresher, catalog, decision->database, decision->table);
}

/* Unsigned requests prove nothing, so they do not get the daemon to use its own credentials. */
static bool may_start_polling(const struct caller *caller) {
    const struct catalog *catalog = caller->catalog;
    return caller->presented || (!catalog->own_key && catalog->role.provider == ROLE_NONE &&
                                 !catalog_can_look_up(catalog));
}

static void on_request(void *proxy, struct connection *connection, const struct request *request) {
    struct exchange *exchange = exchange_new(proxy, connection, request);
    struct identity *identity = &exchange->identity;
    struct settings *settings = settings_borrow();
    struct refusal refusal;
    if (!authenticate(settings, exchange->proxy->reader, request, clock_wall(), identity,
                      &refusal)) {
        exchange_refuse(exchange, &refusal);
        return;
    }
    reader_expect_soon(identity->expected);
    const struct caller *caller = &identity->caller;
    exchange->decision =
        decide(settings, caller->catalog, caller->routing, request, identity->name);
    if (identity->unknown_key) {
        forward_to_origin(exchange, REASON_UNKNOWN_KEY);
        return;
    }
    if (request->method == METHOD_GET && exchange->decision.table.n && may_start_polling(caller))
        note_table_read(exchange);
    if (exchange->decision.mode == CACHE_BYPASS)
        forward_to_origin(exchange, exchange->decision.reason);
    else
        serve_from_cache(exchange);
}

static void turn_away(void *proxy, struct connection *connection, const struct request *request,
                      const struct refusal *refusal) {
    struct exchange *exchange = exchange_new(proxy, connection, request);
    exchange->identity = (struct identity){0};
    /* A request that is only one too many is whole, and its dialect decides how it is refused. */
    if (refusal->status == 503)
        authenticate(settings_borrow(), NULL, request, clock_wall(), &exchange->identity,
                     &(struct refusal){0});
    exchange_refuse(exchange, refusal);
}

const struct server_handler PROXY_HANDLER = {on_request, turn_away};
