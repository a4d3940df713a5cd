#include <stdlib.h>

#include "base/human.h"
#include "base/str.h"
#include "cli/follow_job.h"
#include "cli/print.h"

#define DEFAULT_SAMPLE "100"

static json_t *request_body(const struct arguments *arguments, struct error *error) {
    const char *sample = flag_value(arguments, "sample");
    if (!sample && !arguments->operand_count)
        sample = DEFAULT_SAMPLE;
    uint64_t count = 0;
    if (sample && (!str_to_u64(str_from(sample), &count) || count < 1 || count > INT64_MAX)) {
        fail(error, "--sample is \"%s\"; it takes a number of objects, 1 or more", sample);
        return NULL;
    }
    json_t *body =
        admin_scope_body(arguments->operand_count ? arguments->operands[0] : "oss://", error);
    if (body && sample)
        json_object_set_new(body, "sample", json_integer((json_int_t)count));
    return body;
}

static void print_findings(const json_t *job) {
    const json_t *differences = json_object_get(job, "differences");
    for (size_t i = 0; i < json_array_size(differences); i++) {
        const json_t *difference = json_array_get(differences, i);
        print_line("%s: %s", text_in(difference, "problem"), text_in(difference, "object"));
    }
    double compared =
        number_in(job, "files") - number_in(job, "unchecked") - number_in(job, "lost");
    print_line("Compared %s, %s: %.0f differed and were dropped.", human_objects(compared).text,
               human_bytes(number_in(job, "bytes")).text, number_in(job, "dropped"));
    if (number_in(job, "files") == 0)
        print_line("Nothing of that name is in the cache.");
    if (number_in(job, "lost") > 0)
        print_line("%.0f more left the cache first, through eviction or a disk error.",
                   number_in(job, "lost"));
}

static int run(const struct arguments *arguments) {
    struct error error;
    json_t *body = request_body(arguments, &error);
    if (!body)
        return command_failed(EXIT_USAGE, "%s", error.text);
    json_t *job;
    int status = admin_command_job(arguments, "/api/v1/verify", body, &job);
    if (!job)
        return status;
    (flag_value(arguments, "json") ? command_print_json : print_findings)(job);
    status = number_in(job, "dropped") > 0 ? EXIT_FAILURE : status;
    json_decref(job);
    return status;
}

static const struct flag FLAGS[] = {
    CONFIG_FLAG,
    {.name = "sample", .value = "COUNT", .help = "Compare only this many objects, at random."},
    JSON_FLAG,
    {0},
};

const struct command verify_command = {
    .name = "verify",
    .summary = "Compare cached bytes with the origin's, and drop the objects that differ.",
    .details = "WHAT is CATALOG.DATABASE.TABLE, oss://bucket/prefix, or oss:// for everything. "
               "Without it, " DEFAULT_SAMPLE " objects are picked from the whole cache. The exit "
               "status is 1 if any object differed or could not be compared.",
    .operands = "[WHAT]",
    .max_operands = 1,
    .flags = FLAGS,
    .run = run,
};
