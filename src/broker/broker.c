#include "broker/broker.h"

#include <errno.h>
#include <locale.h>
#include <signal.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/log.h"
#include "broker/service.h"
#include "config/live.h"
#include "daemon/process.h"
#include "io/clock.h"
#include "io/listener.h"
#include "io/loop.h"

struct broker {
    struct service service;
    size_t max_connections;
    struct listener *listener;
    struct event *terminated, *interrupted;
};

static void on_accept(void *arg, int fd) {
    struct broker *broker = arg;
    if (broker->service.peers.count < broker->max_connections) {
        peer_start(&broker->service.peers, fd);
    } else {
        log_warn_limited("refused a connection; raise --max-connections");
        close(fd);
    }
}

static void on_signal(evutil_socket_t number UNUSED, short events UNUSED, void *arg) {
    struct broker *broker = arg;
    listener_stop(broker->listener);
    peers_close(&broker->service.peers);
    event_base_loopbreak(loop_base(loop_current()));
}

static struct event *stop_on(int number, struct broker *broker) {
    struct event *event =
        must_exist(evsignal_new(loop_base(loop_current()), number, on_signal, broker));
    event_add(event, NULL);
    return event;
}

static void publish_transfer_settings(void) {
    struct settings *settings = settings_new();
    settings->cache.memory = 256 * MiB;
    settings->upstream.connect_timeout = 3 * SECOND;
    /* Longer than the daemon's own tries take, so that its error is the one reported. */
    settings->upstream.stall_timeout = 90 * SECOND;
    settings_publish(settings);
}

static void serve(struct broker *broker, const struct broker_options *options) {
    struct routing *routing = routing_new();
    endpoint_init(&routing->origin, STR("daemon"), options->daemon, STR_NONE, true);
    broker->service = (struct service){
        .peers.serve = service_serve,
        .listings.max_bytes = options->max_listing_bytes,
        .daemon = routing->origin,
        .handles = handles_new(options->max_handles, options->client_expiry),
    };
    broker->terminated = stop_on(SIGTERM, broker);
    broker->interrupted = stop_on(SIGINT, broker);
    publish_transfer_settings();

    log_info("listening on %s, for lakecached at %s", options->listen.text, routing->origin.url);
    (void)sd_notify(0, "READY=1");
    loop_run(loop_current());

    settings_publish(NULL);
    event_free(broker->interrupted);
    event_free(broker->terminated);
    handles_free(broker->service.handles);
    routing_release(routing);
}

bool broker_run(const struct broker_options *options, struct error *error) {
    int fd = listener_bind(&options->listen);
    if (fd < 0)
        return fail(error, "cannot listen on %s: %s", options->listen.text, strerror(errno));
    process_prepare();
    /* So that '?' in a pattern is one character rather than one byte. */
    (void)setlocale(LC_CTYPE, "C.UTF-8");
    struct loop *loop = loop_new();
    loop_enter(loop);
    struct broker broker = {.max_connections = options->max_connections};
    broker.listener = listener_start(fd, on_accept, &broker);
    serve(&broker, options);
    loop_free(loop);
    return true;
}
