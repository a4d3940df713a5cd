#include "daemon/daemon.h"

#include <signal.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "admin/admin.h"
#include "base/alloc.h"
#include "base/log.h"
#include "config/live.h"
#include "daemon/process.h"
#include "daemon/workers.h"
#include "io/clock.h"
#include "proxy/access_log.h"
#include "upstream/roles.h"

enum { EXIT_BAD_CONFIGURATION = 2 };
#define DRAIN_POLL (5 * MILLISECOND)

static const int SIGNALS[] = {SIGTERM, SIGINT, SIGHUP};

struct daemon {
    const struct config_source *source;
    struct loop *loop;
    struct store *store;
    struct proxy proxy;
    struct workers *workers;
    struct admin_services admin_services;
    struct admin *admin;
    struct event *signals[COUNT_OF(SIGNALS)];
    struct event *watchdog, *drain_timer;
    int64_t watchdog_period;
    int64_t drain_deadline; /* 0 until it is told to stop */
};

static struct table_limits limits_for(struct str table) {
    struct str catalog_name = str_cut(&table, '/'), database = str_cut(&table, '/');
    struct settings *settings = settings_current();
    const struct catalog *catalog = settings_catalog(settings, catalog_name);
    struct table_limits limits = {0};
    if (catalog) {
        const struct table_rule *rule = catalog_table_rule(catalog, database, table);
        limits = (struct table_limits){.quota = rule->quota, .pin = rule->pin};
    }
    settings_release(settings);
    return limits;
}

static bool apply_new_settings(struct daemon *daemon, struct buf *needs_restart,
                               struct error *error) {
    if (daemon->drain_deadline)
        return fail(error, "the daemon is stopping");
    struct settings *fresh = config_load(daemon->source, error);
    if (!fresh)
        return false;
    config_keep_restart_only(fresh, settings_borrow(), needs_restart);
    bool usable = fresh->admin.token || listen_address_is_loopback(&fresh->admin.listen) ||
                  fail(error, "admin.token-file is required while the admin port is on %s",
                       fresh->admin.listen.text);
    if (!usable || !access_log_open(fresh->access_log, error)) {
        settings_release(fresh);
        return false;
    }
    roles_configure(fresh);
    settings_publish(fresh);
    store_reconfigure(daemon->store, fresh->cache.capacity, fresh->cache.reserve);
    refresher_reconfigure(daemon->proxy.refresher);
    return true;
}

static bool reload(void *daemon, struct buf *needs_restart, struct error *error) {
    if (!apply_new_settings(daemon, needs_restart, error)) {
        log_error("reload failed, and the old settings stay: %s", error->text);
        return false;
    }
    if (needs_restart->n)
        log_warn("these changes need a restart: %s", buf_cstr(needs_restart));
    log_info("reloaded the configuration");
    return true;
}

static void on_drain_timer(evutil_socket_t fd UNUSED, short events UNUSED, void *arg) {
    struct daemon *daemon = arg;
    if (clock_now() < daemon->drain_deadline && !workers_are_idle(daemon->workers)) {
        timer_set(daemon->drain_timer, DRAIN_POLL);
        return;
    }
    workers_close_connections(daemon->workers);
    admin_stop(daemon->admin);
    refresher_stop(daemon->proxy.refresher);
    if (!store_stop(daemon->store)) {
        access_log_open(NULL, &(struct error){0});
        _exit(EXIT_SUCCESS);
    }
    workers_stop(daemon->workers);
    loop_stop(daemon->loop);
}

static void on_signal(evutil_socket_t number, short events UNUSED, void *arg) {
    struct daemon *daemon = arg;
    if (number == SIGHUP) {
        struct buf needs_restart = {0};
        reload(daemon, &needs_restart, &(struct error){0});
        buf_free(&needs_restart);
    } else if (daemon->drain_deadline) {
        daemon->drain_deadline = clock_now(); /* asked twice: stop waiting */
    } else {
        log_info("stopping");
        sd_notify(false, "STOPPING=1");
        daemon->drain_deadline = clock_now() + settings_borrow()->drain_timeout;
        workers_drain(daemon->workers);
        timer_set(daemon->drain_timer, 0);
    }
}

static void on_watchdog(evutil_socket_t fd UNUSED, short events UNUSED, void *arg) {
    struct daemon *daemon = arg;
    if (daemon->drain_deadline || workers_are_responsive(daemon->workers))
        sd_notify(false, "WATCHDOG=1");
    timer_set(daemon->watchdog, daemon->watchdog_period);
}

/* A SIGHUP during the start would end the process, so it is kept for the loop. */
static void mask_reloads(int how) {
    sigset_t reloads;
    sigemptyset(&reloads);
    sigaddset(&reloads, SIGHUP);
    pthread_sigmask(how, &reloads, NULL);
}

static void watch_signals_and_timers(struct daemon *daemon) {
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        daemon->signals[i] =
            must_exist(evsignal_new(loop_base(daemon->loop), SIGNALS[i], on_signal, daemon));
        event_add(daemon->signals[i], NULL);
    }
    mask_reloads(SIG_UNBLOCK);
    daemon->drain_timer = timer_new(on_drain_timer, daemon);
    daemon->watchdog = timer_new(on_watchdog, daemon);
    uint64_t watchdog_timeout;
    if (sd_watchdog_enabled(false, &watchdog_timeout) > 0) {
        daemon->watchdog_period = (int64_t)watchdog_timeout / 4;
        timer_set(daemon->watchdog, 0);
    }
}

static void serve(struct daemon *daemon, struct settings *settings, struct sockets *sockets) {
    daemon->loop = loop_new();
    loop_enter(daemon->loop);
    watch_signals_and_timers(daemon);
    roles_configure(settings);
    sockets_announce(settings, sockets);
    daemon->proxy.reader = reader_new(daemon->store, memory_share(settings, MEMORY_FOR_FILLS));
    daemon->proxy.refresher = refresher_start(daemon->proxy.reader);
    daemon->workers = workers_start(settings, sockets, &daemon->proxy);
    daemon->admin_services = (struct admin_services){.reader = daemon->proxy.reader,
                                                     .refresher = daemon->proxy.refresher,
                                                     .reload = reload,
                                                     .reload_arg = daemon};
    daemon->admin = admin_start(socket_take(&sockets->admin), &daemon->admin_services);
    sd_notify(false, "READY=1");
    log_info("ready, with %u workers", settings->workers);

    loop_run(daemon->loop);

    refresher_free(daemon->proxy.refresher);
    roles_stop();
    reader_free(daemon->proxy.reader);
    workers_free(daemon->workers);
    store_close(daemon->store);
    for (size_t i = 0; i < COUNT_OF(SIGNALS); i++) {
        event_free(daemon->signals[i]);
        (void)signal(SIGNALS[i], SIG_IGN); /* already stopping, and it should end cleanly */
    }
    event_free(daemon->drain_timer);
    event_free(daemon->watchdog);
    loop_free(daemon->loop);
}

static struct store *open_store(const struct settings *settings, struct error *error) {
    return store_open(
        &(struct store_options){.dirs = settings->cache.dirs,
                                .dir_count = settings->cache.dir_count,
                                .capacity = settings->cache.capacity,
                                .reserve = settings->cache.reserve,
                                .lockable = settings->cache.memory,
                                .deferrable = memory_share(settings, MEMORY_FOR_FILLS) / 2,
                                .limits_for = limits_for},
        error);
}

int daemon_run(const struct config_source *source) {
    mask_reloads(SIG_BLOCK);
    process_prepare();
    struct error error;
    struct settings *settings = config_load(source, &error);
    if (!settings) {
        log_error("%s", error.text);
        return EXIT_BAD_CONFIGURATION;
    }
    settings_publish(settings_retain(settings));

    struct daemon daemon = {.source = source};
    struct sockets sockets;
    if (sockets_open(settings, &sockets, &error) && access_log_open(settings->access_log, &error))
        daemon.store = open_store(settings, &error);
    if (daemon.store)
        serve(&daemon, settings, &sockets);
    else
        log_error("%s", error.text);

    access_log_open(NULL, &error);
    sockets_close(&sockets);
    settings_publish(NULL);
    settings_release(settings);
    return daemon.store ? EXIT_SUCCESS : EXIT_FAILURE;
}
