/* Options to a struct routing. Both readings run this code, and differ only in what a fault does.
 */
#include <stdarg.h>
#include <stdio.h>

#include "base/alloc.h"
#include "config/options.h"
#include "config/values.h"

enum { MAX_TARGETS = 32, MAX_TARGET_NAME = 64, ALL_CLASSES = (1U << CLASS_COUNT) - 2 };

#define TARGET_PREFIX "io-cache.target."

struct reading {
    struct option_list options;
    bool strict, failed;
    struct buf *ignored;
    struct error *error;
    struct arena scratch;
    const char *culprit;
    struct str names[MAX_TARGETS]; /* of the declared targets */
    size_t name_count;
    struct routing *routing;
};

static void ignore(struct reading *reading, const char *option, struct str word) {
    buf_printf(reading->ignored, "%s%s", reading->ignored->n ? ", " : "", option);
    if (word.p)
        buf_printf(reading->ignored, " \"%.*s\"", STR_ARG(str_take(word, 64)));
}

/* Fails a strict reading; a lenient one notes it and goes on. `word` may be absent. */
PRINTF_LIKE(4)
static void fault(struct reading *reading, const char *option, struct str word, const char *format,
                  ...) {
    if (!reading->strict) {
        ignore(reading, option, word);
    } else if (!reading->failed) {
        struct error why;
        va_list args;
        va_start(args, format);
        (void)vsnprintf(why.text, sizeof why.text, format, args);
        va_end(args);
        if (word.p)
            fail(&why, "\"%.*s\" %s", STR_ARG(str_take(word, 64)), why.text);
        *reading->error = why;
        reading->failed = true;
        reading->culprit = option;
    }
}

/* Takes the next item that is not blank off a comma-separated list. */
static bool next_word(struct str *list, struct str *word) {
    while (list->p)
        if ((*word = str_trim(str_cut(list, ','))).n)
            return true;
    return false;
}

/* Paimon reads anything but "true" as false, so the file's "yes" would mean two things. */
static bool read_boolean(struct reading *reading, const char *option, bool fallback) {
    struct str value = options_find(reading->options, option);
    if (value.n && !str_ieq(value, STR("true")) && !str_ieq(value, STR("false")))
        fault(reading, option, value, "is not true or false");
    return value.n ? str_ieq(value, STR("true")) : fallback;
}

static bool read_address(struct reading *reading, const char *option, struct address *address) {
    struct str url = options_find(reading->options, option);
    struct error why;
    if (url.n && !address_parse(url, address, &why)) {
        fault(reading, option, STR_NONE, "%s", why.text);
        return false;
    }
    return url.n > 0;
}

static struct str read_region(struct reading *reading, const char *option, struct str region) {
    const char *text = arena_copy(&reading->scratch, region);
    if (!text[strspn(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789-_.")])
        return region;
    fault(reading, option, region, "is not a region, such as cn-hangzhou or us-east-1");
    return STR_NONE;
}

struct policy {
    bool reads, heads;
    bool stated; /* it has a word, even one that routes nothing */
};

static struct policy read_policy(struct reading *reading) {
    enum { READ, META, NONE, EXISTS, WRITE, UNKNOWN };
    static const char *const WORDS[] = {"read", "meta", "none", "exists", "write"};
    struct str list = options_find(reading->options, "io-cache.policy"), word;
    unsigned seen = 0;
    while (next_word(&list, &word)) {
        size_t index = words_find(word, WORDS, UNKNOWN);
        if (index == UNKNOWN)
            fault(reading, "io-cache.policy", word, "is not read, meta, none, exists or write");
        else if (index >= EXISTS)
            ignore(reading, "io-cache.policy", word);
        seen |= 1U << index;
    }
    bool none = seen & (1U << NONE);
    return (struct policy){!none && (seen & (1U << READ)), !none && (seen & (1U << META)),
                           seen != 0};
}

static unsigned read_classes(struct reading *reading, const char *option, struct str list) {
    unsigned classes = 0;
    for (struct str word; next_word(&list, &word);) {
        size_t class = words_find(word, CLASS_NAMES, CLASS_COUNT);
        if (str_eq(word, STR("*")))
            classes = ALL_CLASSES;
        else if (class < CLASS_COUNT)
            classes |= 1U << class;
        else
            fault(reading, option, word,
                  "is not meta, data, bucket-index, global-index, file-index or *");
    }
    return classes;
}

static bool is_declared(const struct reading *reading, struct str name) {
    for (size_t i = 0; i < reading->name_count; i++)
        if (str_ieq(reading->names[i], name))
            return true;
    return false;
}

static void declare_targets(struct reading *reading) {
    struct str list = options_find(reading->options, "io-cache.targets"), word;
    bool shorthand = options_find(reading->options, "io-cache.endpoint").p;
    if (shorthand && !list.p)
        reading->names[reading->name_count++] = STR("default");
    else if (shorthand)
        ignore(reading, "io-cache.endpoint", STR_NONE);

    while (next_word(&list, &word)) {
        char *name = arena_copy(&reading->scratch, word);
        ascii_lower(name, word.n);
        if (name[0] < 'a' || name[strspn(name, "abcdefghijklmnopqrstuvwxyz0123456789-")] ||
            word.n > MAX_TARGET_NAME)
            fault(reading, "io-cache.targets", word,
                  "is not a name: a letter, then letters, digits and '-', %d at most",
                  MAX_TARGET_NAME);
        else if (reading->name_count == MAX_TARGETS)
            fault(reading, "io-cache.targets", word, "is past the limit of %d targets",
                  MAX_TARGETS);
        else if (!is_declared(reading, word))
            reading->names[reading->name_count++] = str_from(name);
    }
}

static void check_name(struct reading *reading, const char *option) {
    static const char *const KEYS[] = {"enabled",  "origin.endpoint", "policy", "whitelist",
                                       "endpoint", "targets",         "routes"};
    static const char *const TARGET_KEYS[] = {"endpoint", "region", "path-style-access",
                                              "lakecached"};
    struct str rest = str_from(option);
    bool lower_case = !strpbrk(option, "ABCDEFGHIJKLMNOPQRSTUVWXYZ");
    if (lower_case && str_consume(&rest, STR(TARGET_PREFIX))) {
        struct str name = str_cut(&rest, '.');
        if (words_find(rest, TARGET_KEYS, COUNT_OF(TARGET_KEYS)) == COUNT_OF(TARGET_KEYS))
            fault(reading, option, STR_NONE,
                  "unknown option; a target takes endpoint, region, path-style-access and "
                  "lakecached");
        else if (!is_declared(reading, name))
            ignore(reading, option, STR_NONE);
    } else if (!lower_case || !str_consume(&rest, STR("io-cache.")) ||
               words_find(rest, KEYS, COUNT_OF(KEYS)) == COUNT_OF(KEYS)) {
        fault(reading, option, STR_NONE,
              "unknown option; io-cache takes enabled, origin.endpoint, policy, whitelist, "
              "endpoint, targets, routes and target.NAME.*");
    }
}

static const char *target_option(struct reading *reading, struct str name, const char *key) {
    char option[sizeof TARGET_PREFIX ".path-style-access" + MAX_TARGET_NAME];
    (void)snprintf(option, sizeof option, TARGET_PREFIX "%.*s.%s", STR_ARG(name), key);
    return arena_copy(&reading->scratch, str_from(option));
}

static void read_target(struct reading *reading, struct str name, bool enabled) {
    bool listed = options_find(reading->options, "io-cache.targets").p;
    const char *url = listed ? target_option(reading, name, "endpoint") : "io-cache.endpoint";
    const char *region_option = target_option(reading, name, "region");
    struct str region = read_region(reading, region_option,
                                    region_name(options_find(reading->options, region_option)));
    bool is_lakecached = read_boolean(reading, target_option(reading, name, "lakecached"), false);
    bool path_style =
        read_boolean(reading, target_option(reading, name, "path-style-access"), is_lakecached);
    struct address address;
    if (!read_address(reading, url, &address)) {
        if (enabled)
            fault(reading, listed ? "io-cache.targets" : url, name, "has no endpoint; set %s", url);
        return;
    }
    struct routing *routing = reading->routing;
    region = region.n ? region : host_region(address.host);
    struct endpoint *target = &routing->targets[routing->target_count++];
    endpoint_init(target, name, address, region.n ? region : str_from(routing->origin.region),
                  path_style);
    target->is_lakecached = is_lakecached;
}

static const struct endpoint *usable_target(const struct routing *routing, struct str name) {
    for (size_t i = 0; i < routing->target_count; i++)
        if (str_ieq(str_from(routing->targets[i].name), name))
            return &routing->targets[i];
    return NULL;
}

/* The first rule that names a class decides, even if its target is unusable. */
static void read_routes(struct reading *reading, const struct endpoint *routes[CLASS_COUNT]) {
    const struct routing *routing = reading->routing;
    struct str rules = options_find(reading->options, "io-cache.routes");
    for (size_t i = 0; i < CLASS_COUNT; i++)
        routes[i] = !rules.p && routing->target_count ? routing->targets : NULL;

    for (unsigned decided = 0; rules.p;) {
        struct str rule = str_trim(str_cut(&rules, ';')), name = rule;
        struct str list = str_cut(&name, '=');
        name = str_trim(name);
        if (!name.n || !list.n) {
            if (rule.n)
                fault(reading, "io-cache.routes", rule, "is not a rule, such as meta,data=NAME");
            continue;
        }
        unsigned classes = read_classes(reading, "io-cache.routes", list) & ~decided;
        if (!is_declared(reading, name))
            fault(reading, "io-cache.routes", name, "is not listed in io-cache.targets");
        for (size_t i = 0; i < CLASS_COUNT; i++)
            if (classes & (1U << i))
                routes[i] = usable_target(routing, name);
        decided |= classes;
    }
}

static void fill_routes(struct reading *reading, struct policy policy) {
    const struct endpoint *routes[CLASS_COUNT];
    read_routes(reading, routes);
    struct str whitelist = options_find(reading->options, "io-cache.whitelist");
    unsigned allowed = whitelist.p ? read_classes(reading, "io-cache.whitelist", whitelist)
                                   : (unsigned)ALL_CLASSES;
    for (size_t i = 0; i < CLASS_COUNT; i++) {
        const struct endpoint *target = allowed & (1U << i) ? routes[i] : NULL;
        reading->routing->get_routes[i] = policy.reads ? target : NULL;
        reading->routing->head_routes[i] = policy.heads ? target : NULL;
    }
}

/* `fallback` is the region to use when neither the options nor the host name one. */
static bool read_origin(struct reading *reading, bool routed, struct str region,
                        struct str fallback) {
    const struct catalog_option *plain = options_endpoint(reading->options);
    const struct catalog_option *style = options_spelling(reading->options, PROPERTY_PATH_STYLE);
    const struct catalog_option *place = options_spelling(reading->options, PROPERTY_REGION);
    struct address address, routed_address;
    if (!plain)
        return fail(reading->error, "there is no endpoint; set fs.oss.endpoint or s3.endpoint");
    if (!address_parse(str_from(plain->value), &address, reading->error)) {
        reading->culprit = plain->name;
        return false;
    }
    if (read_address(reading, "io-cache.origin.endpoint", &routed_address) && routed)
        address = routed_address;
    region = read_region(reading, place ? place->name : plain->name, region);
    region = region.n ? region : host_region(address.host);
    endpoint_init(&reading->routing->origin, STR("origin"), address, region.n ? region : fallback,
                  style && read_boolean(reading, style->name, false));
    return true;
}

/* Paimon does not trim these. */
static char *read_prefix(struct option_list options, const char *name) {
    for (size_t i = 0; options_find(options, name).n; i++)
        if (strcmp(options.items[i].name, name) == 0)
            return xstrdup(options.items[i].value);
    return NULL;
}

static bool read_routing(struct reading *reading, struct str region, struct str fallback) {
    struct option_list options = reading->options;
    bool enabled = read_boolean(reading, "io-cache.enabled", false);
    struct policy policy = read_policy(reading);
    declare_targets(reading);
    for (size_t i = 0; i < options.count; i++)
        if (strncasecmp(options.items[i].name, "io-cache", strlen("io-cache")) == 0)
            check_name(reading, options.items[i].name);
    if (enabled && !policy.stated)
        fault(reading, "io-cache.enabled", STR_NONE, "it needs io-cache.policy, such as read,meta");
    if (enabled && reading->name_count == 0)
        fault(reading, "io-cache.enabled", STR_NONE,
              "it needs a target: io-cache.endpoint, or io-cache.targets");
    if (reading->failed)
        return false;

    bool routed = enabled && (policy.reads || policy.heads) && reading->name_count &&
                  !options_find(options, "dlf.oss-endpoint").n;
    if (!read_origin(reading, routed, region, fallback))
        return false;
    struct routing *routing = reading->routing;
    routing->targets = xcalloc(reading->name_count + 1, sizeof *routing->targets);
    for (size_t i = 0; i < reading->name_count; i++)
        read_target(reading, reading->names[i], enabled);
    fill_routes(reading, routed ? policy : (struct policy){0});
    routing->data_file_prefix = read_prefix(options, "data-file.prefix");
    routing->changelog_file_prefix = read_prefix(options, "changelog-file.prefix");
    return !reading->failed;
}

static struct routing *run(struct reading *reading, struct str region, struct str fallback) {
    reading->routing = routing_new();
    if (read_routing(reading, region, fallback))
        return reading->routing;
    routing_release(reading->routing);
    return NULL;
}

struct routing *options_read_strictly(struct option_list options, struct buf *ignored,
                                      const char **culprit, struct error *error) {
    struct reading reading = {
        .options = options, .strict = true, .ignored = ignored, .error = error};
    struct routing *routing = run(&reading, options_region(options), STR_NONE);
    *culprit = NULL;
    for (size_t i = 0; reading.culprit && i < options.count; i++)
        if (strcmp(options.items[i].name, reading.culprit) == 0)
            *culprit = options.items[i].name;
    arena_free(&reading.scratch);
    return routing;
}

struct routing *options_merge(const struct catalog *catalog, struct option_list vended,
                              struct buf *ignored, struct error *error) {
    struct reading reading = {.ignored = ignored, .error = error};
    /* The first option of a name wins. */
    struct catalog_option *all =
        arena_alloc(&reading.scratch, 1 + vended.count + catalog->option_count, sizeof *all);
    size_t count = 0;
    for (size_t i = 0; i < catalog->option_count && count == 0; i++)
        if (strcmp(catalog->options[i].name, "io-cache.enabled") == 0)
            all[count++] = catalog->options[i];
    for (size_t i = 0; i < vended.count; i++) {
        if (option_is_used(vended.items[i].name))
            all[count++] = vended.items[i];
        else
            ignore(&reading, vended.items[i].name, STR_NONE);
    }
    for (size_t i = 0; i < catalog->option_count; i++)
        all[count++] = catalog->options[i];
    reading.options = (struct option_list){all, count};

    struct routing *routing =
        run(&reading, options_region(vended), str_from(catalog->routing->origin.region));
    arena_free(&reading.scratch);
    return routing;
}
