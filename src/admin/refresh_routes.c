/* Refresh events, warm jobs, and looking at or cancelling any job. */
#include "admin/job_answer.h"
#include "admin/scope.h"
#include "base/alloc.h"
#include "base/json.h"
#include "config/live.h"
#include "refresh/partition_filter.h"
#include "refresh/site.h"
#include "refresh/table_jobs.h"

enum { MAX_LOCATION_BYTES = 2048 };

/* Sets `location` to NULL if the body gives none. */
static bool read_metadata_location(struct admin_call *call, const struct catalog *catalog,
                                   const char **location) {
    const json_t *given = json_object_get(call->body, "metadata-location");
    *location = json_string_value(given);
    if (!given || json_is_null(given))
        return true;
    struct object_name name;
    if (json_string_length(given) > MAX_LOCATION_BYTES ||
        !object_name_parse(str_from(*location), &name))
        return REFUSED(call, 400, "\"metadata-location\" must be an oss:// or s3:// URI");
    if (!bind_catalog(settings_borrow(), name, STR_NONE, STR_NONE))
        return REFUSED(call, 400, "%s lies outside the configured stores", *location);
    return catalog->formats & 1U << FORMAT_ICEBERG ||
           REFUSED(call, 400, "\"metadata-location\" needs iceberg among the catalog's formats");
}

/* Amoro ignores white space and double quotes around a name. */
static void unquote(char *name) {
    struct str text = str_trim(str_from(name));
    (void)str_consume(&text, STR("\""));
    str_consume_end(&text, STR("\""));
    memmove(name, text.p, text.n);
    name[text.n] = '\0';
}

static bool read_event(struct admin_call *call, struct refresh_event *event) {
    for (size_t i = 0; i < 3; i++)
        unquote(call->params[i]);
    *event = (struct refresh_event){settings_catalog(settings_borrow(), str_from(call->params[0])),
                                    call->params[1], call->params[2], NULL};
    struct str database = str_from(event->database), table = str_from(event->table);
    if (!event->catalog)
        return REFUSED(call, 404, "there is no catalog \"%s\"", call->params[0]);
    if (!table_name_is_valid(database) || !table_name_is_valid(table))
        return REFUSED(call, 400, "\"%s.%s\" is not a table's name", database.p, table.p);
    if (!catalog_table_rule(event->catalog, database, table)->event_triggered)
        return REFUSED(call, 400,
                       "Table not managed by event trigger: %s.%s has event-triggered: "
                       "false",
                       database.p, table.p);
    return read_metadata_location(call, event->catalog, &event->metadata_location);
}

/* Takes over `result`. */
static json_t *amoro_answer(int status, const char *message, json_t *result) {
    return json_pack("{so si so}", "message", json_text(str_from(message)), "code", status,
                     "result", result);
}

static json_t *describe_refresh(struct job *job) {
    return amoro_answer(job_http_status(job), *job_error(job) ? job_error(job) : "success",
                        job_report(job));
}

static void post_event(struct admin_call *call) {
    struct refresh_event event;
    if (!read_event(call, &event))
        return;
    struct waiting_call *waiting = call->wait ? waiting_call_new(call, describe_refresh) : NULL;
    if (!refresher_post_event(call->services->refresher, &event,
                              waiting ? &waiting->watch : NULL)) {
        free(waiting);
        admin_refuse(call, 503, "too many tables are followed, or the daemon is stopping");
    } else if (!waiting) {
        admin_answer(
            call, 200,
            amoro_answer(200, "success", json_string("Table added to wait for refreshing")));
    }
}

struct warm_call {
    struct scope scope;
    struct warm_order order;
    json_t *partitions;
    char *metadata_location;
};

static bool run_warm_call(struct job *job, void *arg, struct error *error) {
    return run_warm(job, &((struct warm_call *)arg)->order, error);
}

static void free_warm_call(struct job *job UNUSED, void *arg) {
    struct warm_call *warm = arg;
    scope_free(&warm->scope);
    json_decref(warm->partitions);
    free(warm->metadata_location);
    free(warm);
}

static bool read_level(struct admin_call *call, enum warm_level *level) {
    const json_t *given = json_object_get(call->body, "level");
    for (*level = WARM_DATA; *level > WARM_NONE; --*level)
        if (!given ||
            str_eq(str_from(json_string_value(given)), str_from(WARM_LEVEL_NAMES[*level])))
            return true;
    return REFUSED(call, 400, "\"level\" takes metadata, footers or data");
}

static bool read_warm_call(struct admin_call *call, struct warm_call *warm) {
    const struct scope *scope = &warm->scope;
    if (!scope->catalog)
        return REFUSED(call, 404, "no catalog covers %s", scope->subject);
    if (!catalog_table_rule(scope->catalog, str_from(scope->database), str_from(scope->table))
             ->cache)
        return REFUSED(call, 400, "%s has cache: false", scope->subject);
    const json_t *partitions = json_object_get(call->body, "partitions");
    struct error why;
    if (partitions && !(warm->partitions = partition_filter_new(partitions, &why)))
        return REFUSED(call, 400, "%s", why.text);
    const char *location;
    enum warm_level level;
    if (!read_level(call, &level) || !read_metadata_location(call, scope->catalog, &location))
        return false;
    warm->metadata_location = location ? xstrdup(location) : NULL;
    warm->order = (struct warm_order){.reader = call->services->reader,
                                      .settings = scope->settings,
                                      .catalog = scope->catalog,
                                      .database = scope->database,
                                      .table = scope->table,
                                      .prefix = scope->prefix,
                                      .level = level,
                                      .partitions = warm->partitions,
                                      .metadata_location = warm->metadata_location};
    return true;
}

static void post_warm(struct admin_call *call) {
    static const char *const MORE[] = {"partitions", "level", "metadata-location", NULL};
    struct warm_call *warm = NEW(struct warm_call);
    if (!scope_read(call, MORE, &warm->scope))
        free(warm);
    else if (!read_warm_call(call, warm))
        free_warm_call(NULL, warm);
    else
        admin_start_job(call, &(struct job_spec){.kind = "warm",
                                                 .subject = warm->scope.subject,
                                                 .run = run_warm_call,
                                                 .ended = free_warm_call,
                                                 .arg = warm});
}

/* NULL once it has refused the call. */
static struct job *named_job(struct admin_call *call) {
    uint64_t id;
    struct job *job = str_to_u64(str_from(call->params[0]), &id)
                          ? job_find(refresher_jobs(call->services->refresher), id)
                          : NULL;
    if (!job)
        admin_refuse(call, 404, "there is no job %s; only the last %d that ended are remembered",
                     call->params[0], JOBS_REMEMBERED);
    return job;
}

static void get_job(struct admin_call *call) {
    struct job *job = named_job(call);
    if (job)
        admin_answer_job(call, job, 200);
}

static void delete_job(struct admin_call *call) {
    struct job *job = named_job(call);
    if (job) {
        job_cancel(job);
        admin_answer(call, 200, job_report(job));
    }
}

static void get_jobs(struct admin_call *call) {
    admin_answer(call, 200, jobs_report(refresher_jobs(call->services->refresher)));
}

const struct admin_route REFRESH_ROUTES[] = {
    {METHOD_POST, "/api/ams/v1/refresh/catalog/{}/database/{}/table/{}", post_event, false},
    {METHOD_POST, "/api/v1/warm", post_warm, false},
    {METHOD_GET, "/api/v1/jobs", get_jobs, false},
    {METHOD_GET, "/api/v1/jobs/{}", get_job, false},
    {METHOD_DELETE, "/api/v1/jobs/{}", delete_job, false},
    {0},
};
