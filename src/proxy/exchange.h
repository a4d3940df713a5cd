/* One request on the data port, from its head to the end of its response. */
#pragma once
#include "proxy/authenticate.h"
#include "proxy/proxy.h"
#include "reader/read.h"

/* The first four are in the order of enum read_source. */
enum outcome {
    OUTCOME_HIT,
    OUTCOME_PARTIAL,
    OUTCOME_MISS,
    OUTCOME_REVALIDATED,
    OUTCOME_BYPASS,
    OUTCOME_REFUSED,
};

struct exchange {
    const struct proxy *proxy;
    struct connection *connection;
    const struct request *request;
    int64_t started_at;
    uint64_t id;
    bool owns_caller;

    enum outcome outcome;
    int upstream_status; /* with OUTCOME_REVALIDATED */
    int status;          /* 0 until the head is written */
    uint64_t bytes_sent;

    /* Only while it is served from the cache. */
    struct read *read;
    struct span span;
    int planned_status; /* 0 until the read is authorized and aimed */

    struct decision decision;
    struct identity identity;
};

struct exchange *exchange_new(const struct proxy *proxy, struct connection *connection,
                              const struct request *request);
/* Watches the connection, and retains the caller, which until then is only borrowed. Must be called
 * before returning to the loop with the response unfinished. */
void exchange_keep(struct exchange *exchange, const struct connection_watcher *watcher, void *arg);

/* Starts the response with its Cache-Status; the caller adds the other lines. */
struct buf *exchange_begin_head(struct exchange *exchange, int status);
/* The same, with the Date and request id of an answer that the daemon makes itself. */
struct buf *exchange_begin_own_head(struct exchange *exchange, int status);
/* Appends one of upstream's response headers, unless it concerns only that connection. */
void exchange_relay_header(struct buf *head, struct header header);

enum byte_source { FROM_CACHE, FROM_UPSTREAM, FROM_BYPASS };
void exchange_count_bytes(struct exchange *exchange, enum byte_source source, size_t bytes);

/* Each of these ends the exchange and frees it. */
void exchange_finish(struct exchange *exchange);
void exchange_abort(struct exchange *exchange);
/* After the connection's `closed`. */
void exchange_abandon(struct exchange *exchange);
void exchange_refuse(struct exchange *exchange, const struct refusal *refusal);
/* Passes on upstream's error, or says that it gave no answer. */
void exchange_fail(struct exchange *exchange, const struct reply *failure);

/* The two ways of answering. Both take over the exchange. */
void serve_from_cache(struct exchange *exchange);
void forward_to_origin(struct exchange *exchange, enum reason reason);
