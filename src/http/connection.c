/* A connection's life: read a head, hand it over, and go on to the next. */
#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/alloc.h"
#include "http/internal.h"
#include "io/clock.h"
#include "io/socket.h"

enum { INPUT_ROOM = 4 * KiB, KEPT_BUFFER_BYTES = 32 * KiB, BATCH_SIZE = 32 };
/* More than the parts that clients upload without waiting to hear whether they may. */
#define MAX_DISCARDED_BYTES (128 * MiB)

void connection_watch(struct connection *connection, const struct connection_watcher *watcher,
                      void *arg) {
    connection->watcher = watcher;
    connection->watcher_arg = arg;
}

void connection_set_reading(struct connection *connection, bool reading) {
    if (connection->reading == reading)
        return;
    connection->reading = reading;
    if (reading)
        event_add(&connection->readable, NULL);
    else
        event_del(&connection->readable);
}

/* The kernel reports input only when it arrives, which spares a hit a second look at its socket.
 * So whoever takes a report and may leave bytes, or the end of them, unread must ask for another.
 */
static void ask_for_new_report(struct connection *connection) {
    connection_set_reading(connection, false);
    connection_set_reading(connection, true);
}

void connection_close(struct connection *connection) {
    if (connection->watcher)
        connection->watcher->closed(connection->watcher_arg);
    event_del(&connection->readable);
    event_del(&connection->writable);
    close(connection->fd);
    LIST_REMOVE(connection, link);
    if (connection->is_ready)
        TAILQ_REMOVE(&connection->server->ready, connection, ready_link);
    server_count(connection->server, -1);
    buf_free(&connection->input);
    buf_free(&connection->surplus);
    buf_free(&connection->output);
    free(connection);
}

void connection_doom(struct connection *connection) {
    connection->state = DOOMED;
    event_active(&connection->writable, EV_WRITE, 0);
}

void connection_abort(struct connection *connection) {
    connection->watcher = NULL;
    connection_flush(connection);
    /* A body that only the close delimits would otherwise look complete. */
    if (connection->parser.is_http_1_0)
        setsockopt(connection->fd, SOL_SOCKET, SO_LINGER, &(struct linger){1, 0},
                   sizeof(struct linger));
    connection_doom(connection);
}

static void await_next_request(struct connection *connection) {
    buf_drop(&connection->input, connection->input_start);
    connection->input_start = 0;
    if (connection->input.n == 0 && connection->input.capacity > KEPT_BUFFER_BYTES)
        buf_free(&connection->input);
    if (connection->output.capacity > KEPT_BUFFER_BYTES)
        buf_free(&connection->output);
    if (connection->surplus.n) {
        buf_add(&connection->input, buf_str(&connection->surplus));
        buf_free(&connection->surplus);
    }
    parser_reset(&connection->parser);
    connection->state = READING_HEAD;
    connection->phase_started_at = connection->active_at = connection->server->now;
    connection_set_reading(connection, true);
    /* Pipelined requests go through the kernel, so that other connections get their turn. */
    if (connection->input.n)
        event_add(&connection->writable, NULL);
}

static void after_response(struct connection *connection) {
    if (connection->body_took_report)
        ask_for_new_report(connection);
    connection->body_took_report = false;
    if (!connection->close_after) {
        await_next_request(connection);
        return;
    }
    shutdown(connection->fd, SHUT_WR);
    buf_free(&connection->input);
    buf_free(&connection->output);
    connection->state = LINGERING;
    connection->phase_started_at = connection->active_at = connection->server->now;
    connection_set_reading(connection, true);
}

void connection_finish(struct connection *connection) {
    connection->watcher = NULL;
    connection->awaiting_body = false;
    if (connection->state == DOOMED)
        return;
    if (connection->chunked_response)
        buf_add(&connection->output, STR("0\r\n\r\n"));
    connection->state = FLUSHING;
    if (connection->server->stage == BATCH_SENDING && connection_flush(connection))
        after_response(connection);
}

static void serve_buffered_request(struct connection *connection) {
    struct parser *parser = &connection->parser;
    const struct server *server = connection->server;
    struct refusal refusal;
    if (connection->input.n == parser->parsed)
        return;
    enum parse_result result =
        parser_read_head(parser, connection->input.p, connection->input.n, &refusal);
    if (result == PARSE_MORE) {
        ask_for_new_report(connection); /* libevent does not say if a reset came with these bytes */
        return;
    }

    bool servable = result == PARSE_DONE;
    if (servable && connection->over_limit)
        servable = refuse(&refusal, 503, "SlowDown",
                          "lakecached has too many connections: raise max-connections");
    connection->state = SERVING;
    connection->input_start = parser->parsed;
    connection->close_after = !servable || !parser->keep_alive;
    connection->body_left = parser->content_length;
    connection->body_pending = parser->chunked || parser->content_length > 0;
    connection->continue_sent = connection->chunked_response = false;
    if (servable)
        server->handler->request(server->arg, connection, &parser->request);
    else
        server->handler->turn_away(server->arg, connection, &parser->request, &refusal);
}

int64_t connection_received_at(const struct connection *connection) {
    return connection->server->batch_started_at;
}

bool connection_yield(struct connection *connection, enum batch_stage until) {
    if (connection->server->stage >= until)
        return false;
    connection->yielded_until = until;
    return true;
}

static bool resume(struct connection *connection) {
    if (connection->yielded_until != connection->server->stage)
        return false;
    connection->yielded_until = BATCH_STARTING;
    connection->watcher->writable(connection->watcher_arg);
    return true;
}

/* Each stage goes round a whole batch. The kernel's network code would otherwise push ours out of
 * the processor's caches between one request and the next. */
void connections_serve_ready(evutil_socket_t fd UNUSED, short events UNUSED, void *arg) {
    struct server *server = arg;
    while (!TAILQ_EMPTY(&server->ready)) {
        struct connection *batch[BATCH_SIZE];
        size_t count = 0;
        server->batch_started_at = clock_now();
        server->stage = BATCH_STARTING;
        for (; count < BATCH_SIZE && (batch[count] = TAILQ_FIRST(&server->ready)); count++) {
            TAILQ_REMOVE(&server->ready, batch[count], ready_link);
            batch[count]->is_ready = false;
            serve_buffered_request(batch[count]);
        }
        server->stage = BATCH_COPYING;
        for (size_t i = 0; i < count; i++)
            resume(batch[i]);
        server->stage = BATCH_SENDING;
        for (size_t i = 0; i < count; i++)
            if (!resume(batch[i]) && connection_flush(batch[i]) && batch[i]->state == FLUSHING)
                after_response(batch[i]);
    }
}

static void mark_ready(struct connection *connection) {
    struct server *server = connection->server;
    if (connection->is_ready)
        return;
    if (TAILQ_EMPTY(&server->ready))
        event_active(server->batch, 0, 0);
    connection->is_ready = true;
    TAILQ_INSERT_TAIL(&server->ready, connection, ready_link);
}

/* False once the client has gone. */
static bool still_open(struct connection *connection, ssize_t received) {
    if (received > 0)
        connection->active_at = connection->server->now;
    else if (received == 0 || (errno != EAGAIN && errno != EINTR))
        return false;
    return true;
}

static void read_head(struct connection *connection, bool client_has_ended) {
    struct buf *input = &connection->input;
    bool drained = false;
    /* Requests already here come first, even if the client has since stopped sending. */
    if (input->n == connection->parser.parsed) {
        if (input->n == input->capacity) {
            buf_reserve(input, INPUT_ROOM);
            parser_reset(&connection->parser);
        }
        if (input->n == 0)
            connection->phase_started_at = connection->server->now;
        ssize_t received =
            socket_receive(connection->fd, input->p + input->n, input->capacity - input->n);
        if (!still_open(connection, received)) {
            connection_close(connection);
            return;
        }
        input->n += (size_t)MAX(received, 0);
        drained = input->n < input->capacity && !client_has_ended;
    }
    if (!drained)
        ask_for_new_report(connection);
    mark_ready(connection);
}

static void discard_input(struct connection *connection) {
    char unwanted[64 * KiB];
    ssize_t received = recv(connection->fd, unwanted, sizeof unwanted, MSG_TRUNC);
    connection->discarded += (uint64_t)MAX(received, 0);
    if (!still_open(connection, received) || connection->discarded > MAX_DISCARDED_BYTES)
        connection_close(connection);
    else
        ask_for_new_report(connection);
}

static void on_readable(evutil_socket_t fd UNUSED, short events, void *arg) {
    struct connection *connection = arg;
    if (connection->state == READING_HEAD) {
        read_head(connection, events & EV_CLOSED);
    } else if (connection->state == LINGERING) {
        discard_input(connection);
    } else if (connection->state == SERVING && connection->awaiting_body) {
        connection->awaiting_body = false;
        connection->body_took_report = true;
        connection->watcher->body_ready(connection->watcher_arg);
    } else {
        /* Left on until now because most responses end before the client sends again. */
        connection_set_reading(connection, false);
    }
}

static void on_writable(evutil_socket_t fd UNUSED, short events UNUSED, void *arg) {
    struct connection *connection = arg;
    switch (connection->state) {
    case READING_HEAD:
        mark_ready(connection);
        break;
    case SERVING:
        if (connection_flush(connection))
            connection->watcher->writable(connection->watcher_arg);
        break;
    case FLUSHING:
        if (connection_flush(connection))
            after_response(connection);
        break;
    case LINGERING:
        break;
    case DOOMED:
        connection_close(connection);
        break;
    }
}

void connection_open(struct server *server, int fd, bool over_limit) {
    struct connection *connection = xmalloc(sizeof *connection);
    memset(connection, 0, offsetof(struct connection, parser));
    connection->server = server;
    connection->fd = fd;
    connection->over_limit = over_limit;
    struct event_base *base = loop_base(server->loop);
    event_assign(&connection->readable, base, fd, EV_READ | EV_CLOSED | EV_ET | EV_PERSIST,
                 on_readable, connection);
    event_assign(&connection->writable, base, fd, EV_WRITE | EV_ET, on_writable, connection);
    LIST_INSERT_HEAD(&server->connections, connection, link);
    await_next_request(connection);
}
