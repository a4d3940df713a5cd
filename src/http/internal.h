/* What the files of http/ share. */
#pragma once
#include <event2/event_struct.h>
#include <stdatomic.h>
#include <sys/queue.h>

#include "http/parser.h"
#include "http/server.h"

struct server {
    struct loop *loop;
    const struct server_handler *handler;
    void *arg;
    LIST_HEAD(, connection) connections;
    _Atomic unsigned connection_count;
    TAILQ_HEAD(, connection) ready; /* with bytes of a head that have not been parsed */
    struct event *batch;
    int64_t batch_started_at;
    enum batch_stage stage; /* BATCH_SENDING between batches too */
    struct event *tick;
    int64_t now; /* as of the last tick, which is all that timeouts need */
    bool draining;
    int64_t control_idle_timeout; /* 0 on the data port */
};

enum connection_state {
    READING_HEAD,
    SERVING,   /* the handler has the request */
    FLUSHING,  /* the response is complete but not all sent */
    LINGERING, /* discarding an unread body, since closing on it would reset away the response */
    DOOMED,    /* closes at its next event */
};

struct connection {
    struct server *server;
    int fd;
    enum connection_state state;
    enum batch_stage yielded_until; /* BATCH_STARTING if it has not yielded */
    bool reading, is_ready, over_limit, close_after, chunked_response;
    bool body_pending, awaiting_body, body_took_report, continue_sent;
    uint64_t body_left, discarded;
    int64_t active_at, phase_started_at;
    const struct connection_watcher *watcher;
    void *watcher_arg;

    struct buf input; /* must not move while SERVING: the request points into it */
    size_t input_start;
    struct buf surplus; /* read past the end of a chunked body */
    struct buf output;
    size_t output_start;

    struct event readable, writable;
    LIST_ENTRY(connection) link;
    TAILQ_ENTRY(connection) ready_link;
    struct parser parser;
};

/* A response up to this size waits in its connection's queue until its batch has been served. */
enum { BATCHED_RESPONSE_BYTES = 18 * KiB };

/* From any thread, as a connection is adopted or closed. */
void server_count(struct server *server, int change);
/* The callback of `batch`. */
void connections_serve_ready(evutil_socket_t fd, short events, void *arg);
void connection_open(struct server *server, int fd, bool over_limit);
/* Tells the watcher, if there is one, and frees the connection. */
void connection_close(struct connection *connection);
/* For failures met inside a call from the watcher. */
void connection_doom(struct connection *connection);
void connection_set_reading(struct connection *connection, bool reading);
