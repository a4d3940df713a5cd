#include <stdio.h>
#include <stdlib.h>

#include "base/buf.h"
#include "base/human.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/print.h"

enum { SHOWN_TABLES = 20 };

#define BYTES_IN(object, name) human_bytes(number_in(object, name)).text
#define DURATION_IN(object, name) human_duration(number_in(object, name)).text
#define ROW(title, format, ...) print_line("%-11s" format, title, __VA_ARGS__)

static struct human percent_in(const json_t *object, const char *name) {
    struct human percent = {"-"};
    if (json_is_number(json_object_get(object, name)))
        (void)snprintf(percent.text, sizeof percent.text, "%.1f%%", 100 * number_in(object, name));
    return percent;
}

static void print_counts(const char *title, json_t *counts) {
    struct buf line = {0};
    const char *name;
    json_t *count;
    json_object_foreach (counts, name, count)
        if (json_integer_value(count))
            buf_printf(&line, "%s%.0f %s", line.n ? ", " : "", json_number_value(count), name);
    ROW(title, "%s", line.n ? buf_cstr(&line) : "none");
    buf_free(&line);
}

static void print_latency(json_t *latencies) {
    const char *title = "Latency", *name;
    json_t *latency;
    json_object_foreach (latencies, name, latency) {
        if (number_in(latency, "count") > 0) {
            ROW(title, "%s: median %s, p99 %s", name, DURATION_IN(latency, "p50"),
                DURATION_IN(latency, "p99"));
            title = "";
        }
    }
}

static void print_summary(const json_t *status) {
    const json_t *ratio = json_object_get(status, "hit_ratio");
    const json_t *cache = json_object_get(status, "cache");
    ROW("Daemon", "version %s, up %s, %.0f connections", text_in(status, "version"),
        DURATION_IN(status, "uptime_seconds"), number_in(status, "connections"));
    ROW("Hit ratio", "%s of requests, %s of bytes", percent_in(ratio, "requests").text,
        percent_in(ratio, "bytes").text);
    ROW("Saved", "%s of origin traffic", BYTES_IN(status, "bytes_saved"));
    print_counts("Requests", json_object_get(status, "requests"));
    print_counts("Bypasses", json_object_get(status, "bypasses"));
    print_latency(json_object_get(status, "latency"));
    ROW("Space", "%s of %s, %s%s", BYTES_IN(cache, "allocated"), BYTES_IN(cache, "capacity"),
        human_objects(number_in(cache, "objects")).text,
        json_is_true(json_object_get(cache, "loading")) ? ", still loading" : "");
}

static void add_health(struct buf *line, const json_t *item) {
    if (json_is_true(json_object_get(item, "healthy")))
        buf_add(line, STR(", healthy"));
    else
        buf_printf(line, ", FAILING: %s", text_in(item, "last_error"));
}

static void describe_disk(struct buf *line, const json_t *disk) {
    buf_printf(line, "%s: %s of %s", text_in(disk, "dir"), BYTES_IN(disk, "allocated"),
               BYTES_IN(disk, "capacity"));
    add_health(line, disk);
}

static void describe_endpoint(struct buf *line, const json_t *endpoint) {
    buf_printf(line, "%s %s: %.0f requests, %.0f failed, first byte in %s",
               text_in(endpoint, "name"), text_in(endpoint, "url"), number_in(endpoint, "requests"),
               number_in(endpoint, "failures"), DURATION_IN(endpoint, "first_byte_seconds"));
    add_health(line, endpoint);
}

static void describe_role(struct buf *line, const json_t *role) {
    buf_printf(line, "%s from %s: %s", text_in(role, "catalog"), text_in(role, "provider"),
               json_is_true(json_object_get(role, "valid")) ? "valid" : "NO CREDENTIALS");
    if (*text_in(role, "last_error"))
        buf_printf(line, ", FAILING: %s", text_in(role, "last_error"));
}

static void describe_table(struct buf *line, const json_t *table) {
    const json_t *refresh = json_object_get(table, "refresh");
    buf_printf(line, "%s.%s.%s: %s, %s", text_in(table, "catalog"), text_in(table, "database"),
               text_in(table, "table"), BYTES_IN(table, "bytes"),
               human_objects(number_in(table, "objects")).text);
    if (number_in(table, "quota") > 0)
        buf_printf(line, ", quota %s", BYTES_IN(table, "quota"));
    if (json_is_true(json_object_get(table, "pin")))
        buf_add(line, STR(", pinned"));
    if (json_is_object(refresh))
        buf_printf(line, ", followed by %s", text_in(refresh, "trigger"));
    if (*text_in(refresh, "error"))
        buf_printf(line, ", FAILING: %s", text_in(refresh, "error"));
}

static void describe_job(struct buf *line, const json_t *job) {
    const char *state = text_in(job, "state");
    if (strcmp(state, "queued") == 0 || strcmp(state, "running") == 0)
        buf_printf(line, "%.0f %s %s: %s, %.0f of %.0f files", number_in(job, "id"),
                   text_in(job, "kind"), text_in(job, "subject"), state, number_in(job, "files"),
                   number_in(job, "total_files"));
}

static const struct list {
    const char *title, *member;
    void (*describe)(struct buf *line, const json_t *item); /* adds nothing to leave it out */
    size_t most;
} LISTS[] = {
    {"Disks", "disks", describe_disk, SIZE_MAX},
    {"Endpoints", "endpoints", describe_endpoint, SIZE_MAX},
    {"Roles", "roles", describe_role, SIZE_MAX},
    {"Jobs", "jobs", describe_job, SIZE_MAX},
    {"Tables", "tables", describe_table, SHOWN_TABLES},
};

static void print_list(const struct list *list, const json_t *items) {
    const char *title = list->title;
    for (size_t i = 0; i < MIN(json_array_size(items), list->most); i++) {
        struct buf line = {0};
        list->describe(&line, json_array_get(items, i));
        if (line.n) {
            ROW(title, "%s", buf_cstr(&line));
            title = "";
        }
        buf_free(&line);
    }
}

static void print_status(const json_t *status) {
    print_summary(status);
    for (size_t i = 0; i < COUNT_OF(LISTS); i++)
        print_list(&LISTS[i], json_object_get(status, LISTS[i].member));
    double tables = number_in(json_object_get(status, "table_counts"), "all");
    if (tables > SHOWN_TABLES)
        ROW("", "and %.0f smaller tables", tables - SHOWN_TABLES);
}

static int run(const struct arguments *arguments) {
    json_t *status;
    int result = admin_command_call(arguments, "GET", "/api/v1/status", NULL, &status);
    if (result != EXIT_SUCCESS)
        return result;
    (flag_value(arguments, "json") ? command_print_json : print_status)(status);
    json_decref(status);
    return EXIT_SUCCESS;
}

static const struct flag FLAGS[] = {CONFIG_FLAG, JSON_FLAG, {0}};

const struct command status_command = {
    .name = "status",
    .summary = "Show whether the cache is helping: hit ratios, space, endpoints and tables.",
    .flags = FLAGS,
    .run = run,
};
