#include <stdlib.h>

#include "base/human.h"
#include "cli/client.h"
#include "cli/command.h"
#include "cli/print.h"

static int run(const struct arguments *arguments) {
    struct error error;
    json_t *body = admin_scope_body(arguments->operands[0], &error);
    if (!body)
        return command_failed(EXIT_USAGE, "%s", error.text);
    json_t *job;
    int status = admin_command_call(arguments, "POST", "/api/v1/evict", body, &job);
    if (status != EXIT_SUCCESS)
        return status;
    if (flag_value(arguments, "json"))
        command_print_json(job);
    else if (number_in(job, "files") == 0)
        print_line("Evicted 0 objects: nothing of %s is in the cache.", arguments->operands[0]);
    else
        print_line("Evicted %s, %s.", human_objects(number_in(job, "files")).text,
                   human_bytes(number_in(job, "bytes")).text);
    json_decref(job);
    return EXIT_SUCCESS;
}

static const struct flag FLAGS[] = {CONFIG_FLAG, JSON_FLAG, {0}};

const struct command evict_command = {
    .name = "evict",
    .summary = "Drop a table or a prefix from the cache.",
    .details = "WHAT is CATALOG.DATABASE.TABLE, oss://bucket/prefix, or oss:// for everything. "
               "Nothing at the origin changes.",
    .operands = "WHAT",
    .min_operands = 1,
    .max_operands = 1,
    .flags = FLAGS,
    .run = run,
};
