#include "http/server.h"

#include "base/alloc.h"
#include "base/metrics.h"
#include "config/live.h"
#include "http/internal.h"
#include "io/clock.h"

DEFINE_GAUGE(connections, "Open client connections on the data port.");

#define TICK (250 * MILLISECOND)
#define HEAD_TIMEOUT (30 * SECOND)
#define LINGER_SILENCE (2 * SECOND)
#define LINGER_TIMEOUT (30 * SECOND)
/* A busy client sends again within this, and is told to reconnect instead of being cut off. */
#define DRAIN_GRACE (2 * TICK)

static bool has_timed_out(const struct connection *connection, int64_t idle_timeout) {
    const struct server *server = connection->server;
    int64_t silence = server->now - connection->active_at;
    int64_t phase = server->now - connection->phase_started_at;
    switch (connection->state) {
    case READING_HEAD:
        if (connection->input.n)
            return phase > MIN(HEAD_TIMEOUT, idle_timeout);
        if (server->draining)
            return silence > DRAIN_GRACE;
        return silence > (connection->over_limit ? LINGER_SILENCE : idle_timeout);
    case SERVING: /* a wait for upstream has limits of its own */
        return silence > idle_timeout &&
               (connection->awaiting_body || event_pending(&connection->writable, EV_WRITE, NULL));
    case FLUSHING:
        return silence > idle_timeout;
    case LINGERING:
        return silence > (server->draining ? DRAIN_GRACE : LINGER_SILENCE) ||
               phase > LINGER_TIMEOUT;
    case DOOMED:
        break;
    }
    return false;
}

static void on_tick(evutil_socket_t fd UNUSED, short events UNUSED, void *arg) {
    struct server *server = arg;
    server->now = clock_now();
    int64_t idle_timeout = server->control_idle_timeout;
    if (!idle_timeout)
        idle_timeout = settings_borrow()->idle_timeout;
    idle_timeout += TICK; /* times were stamped with the previous tick's clock */
    for (struct connection *connection = LIST_FIRST(&server->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        if (has_timed_out(connection, idle_timeout))
            connection_close(connection);
    }
    timer_set(server->tick, TICK);
}

static struct server *start(const struct server_handler *handler, void *arg,
                            int64_t control_idle_timeout) {
    struct server *server = NEW(struct server);
    server->loop = loop_current();
    server->handler = handler;
    server->arg = arg;
    server->control_idle_timeout = control_idle_timeout;
    TAILQ_INIT(&server->ready);
    server->stage = BATCH_SENDING;
    server->batch = timer_new(connections_serve_ready, server);
    server->tick = timer_new(on_tick, server);
    on_tick(-1, 0, server);
    return server;
}

struct server *server_start(const struct server_handler *handler, void *arg) {
    return start(handler, arg, 0);
}

struct server *server_start_for_control(const struct server_handler *handler, void *arg,
                                        int64_t idle_timeout) {
    return start(handler, arg, idle_timeout);
}

void server_stop(struct server *server) {
    for (struct connection *connection = LIST_FIRST(&server->connections), *next; connection;
         connection = next) {
        next = LIST_NEXT(connection, link);
        connection_close(connection);
    }
    event_free(server->tick);
    event_free(server->batch);
    free(server);
}

void server_count(struct server *server, int change) {
    server->connection_count += (unsigned)change;
    if (!server->control_idle_timeout)
        metric_add(&metric_connections, 0, change);
}

struct adoption {
    struct task task;
    struct server *server;
    int fd;
    bool over_limit;
};

static void adopt_on_loop(struct task *task) {
    struct adoption *adoption = CONTAINER_OF(task, struct adoption, task);
    connection_open(adoption->server, adoption->fd, adoption->over_limit);
    free(adoption);
}

void server_adopt(struct server *server, int fd, bool over_limit) {
    server_count(server, 1);
    if (server->loop == loop_current()) {
        connection_open(server, fd, over_limit);
        return;
    }
    struct adoption *adoption = NEW(struct adoption);
    *adoption = (struct adoption){{.run = adopt_on_loop}, server, fd, over_limit};
    loop_post(server->loop, &adoption->task);
}

unsigned server_connection_count(const struct server *server) {
    return server->connection_count;
}

void server_drain(struct server *server) {
    server->draining = true;
}
