#include "config/values.h"

#include <ctype.h>
#include <sched.h>

#include "io/clock.h"

/* Each worker keeps connections and buffers of its own, and engines need the other cores. */
enum { MAX_AUTOMATIC_WORKERS = 16 };

static bool refuse_value(struct loader *loader, struct str text, const char *accepted) {
    return fail(loader->error, "\"%.*s\" is not %s", STR_ARG(str_take(text, 120)), accepted);
}

void words_describe(struct buf *out, const char *const *words, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (words[i])
            buf_printf(out, "%s%s", words[i], i + 2 < count ? ", " : i + 2 == count ? " or " : "");
}

size_t words_find(struct str word, const char *const *words, size_t count) {
    size_t i = 0;
    while (i < count && !(words[i] && str_ieq(word, str_from(words[i]))))
        i++;
    return i;
}

static bool parse_text(struct loader *loader, const struct setting *setting UNUSED, struct str text,
                       void *field) {
    *(char **)field = arena_copy(&loader->settings->memory, text);
    return true;
}

static bool parse_path(struct loader *loader, const struct setting *setting UNUSED, struct str text,
                       void *field) {
    *(char **)field = loader_path(loader, text);
    return true;
}

/* A scheme and a port are passed over, so that an endpoint can be pasted. */
static bool parse_host(struct loader *loader, const struct setting *setting, struct str text,
                       void *field) {
    struct address address;
    if (!address_parse(text, &address, loader->error))
        return refuse_value(loader, text, "a host name, such as cache.example.com");
    return parse_text(loader, setting, address.host, field);
}

/* Unlike an endpoint, it may have a path and a query. */
static bool parse_url(struct loader *loader, const struct setting *setting, struct str text,
                      void *field) {
    size_t scheme = str_contains(text, STR("://")) ? strcspn(text.p, ":") + strlen("://") : 0;
    size_t end = MIN(text.n, scheme + strcspn(text.p + scheme, "/?"));
    struct address address;
    if (!address_parse(str_take(text, end), &address, loader->error))
        return false;
    BUF_ON_STACK(url, 256);
    buf_add(&url, address.tls ? STR("https://") : STR("http://"));
    buf_add(&url, str_skip(text, scheme));
    parse_text(loader, setting, buf_str(&url), field);
    buf_free(&url);
    return true;
}

/* Paths will be added to it. */
static bool parse_base_url(struct loader *loader, const struct setting *setting, struct str text,
                           void *field) {
    while (str_ends(text, STR("/")) && !str_ends(text, STR("://")))
        text.n--;
    return parse_url(loader, setting, text, field);
}

static bool parse_location(struct loader *loader, const struct setting *setting UNUSED,
                           struct str text, void *field) {
    struct object_name name;
    if (!object_name_parse(text, &name))
        return refuse_value(loader, text, "oss://bucket/prefix or s3://bucket/prefix");
    if (str_contains(name.bucket, STR(":")) || str_contains(name.bucket, STR("@")))
        return fail(loader->error, "a location takes no key; put that in options");
    /* Hadoop and Jindo also write the endpoint after the bucket. */
    struct str bucket = host_is_alibaba(name.bucket) ? str_cut(&name.bucket, '.') : name.bucket;
    while (str_ends(name.key, STR("/")))
        name.key.n--;
    *(struct location *)field = (struct location){arena_copy(&loader->settings->memory, bucket),
                                                  arena_copy(&loader->settings->memory, name.key)};
    return true;
}

static bool parse_address(struct loader *loader, const struct setting *setting UNUSED,
                          struct str text, void *field) {
    struct str port = str_after_last(text, ':'), host = STR("localhost");
    if (port.n < text.n)
        host = str_take(text, text.n - port.n - 1);
    str_consume(&host, STR("http://"));
    if (str_ieq(host, STR("localhost")))
        host = STR("127.0.0.1");
    else if (host.n == 0 || str_eq(host, STR("*")))
        host = STR("0.0.0.0");
    str_consume_end(&port, STR("/"));

    uint64_t number;
    struct listen_address *address = field;
    if (!str_to_u64(port, &number) || number > UINT16_MAX ||
        !listen_address_parse(host, (unsigned)number, address))
        return refuse_value(loader, text, "an IP address and port, such as 127.0.0.1:8520");
    BUF_ON_STACK(name, 64);
    buf_printf(&name, "%.*s:%u", STR_ARG(host), (unsigned)number);
    address->text = arena_copy(&loader->settings->memory, buf_str(&name));
    buf_free(&name);
    return true;
}

static bool parse_boolean(struct loader *loader, const struct setting *setting UNUSED,
                          struct str text, void *field) {
    static const char *const WORDS[] = {"false", "true", "no", "yes", "off", "on"};
    size_t index = words_find(text, WORDS, COUNT_OF(WORDS));
    *(bool *)field = index % 2;
    return index < COUNT_OF(WORDS) || refuse_value(loader, text, "true or false");
}

static bool parse_word(struct loader *loader, const struct setting *setting, struct str text,
                       void *field) {
    size_t index = words_find(text, setting->words, setting->word_count);
    if (index < setting->word_count) {
        *(unsigned *)field = (unsigned)index;
        return true;
    }
    BUF_ON_STACK(accepted, 128);
    words_describe(&accepted, setting->words, setting->word_count);
    refuse_value(loader, text, buf_cstr(&accepted));
    buf_free(&accepted);
    return false;
}

struct unit {
    const char *spellings; /* separated by spaces */
    uint64_t scale;
};

struct measure {
    const char *accepted;
    const struct unit *units; /* ends with {0} */
    bool adds_up;             /* as in "1h30m" */
};

static const struct measure COUNTS = {"a whole number", (const struct unit[]){{"", 1}, {0}}, false};
static const struct measure SIZES = {
    "a size, such as 512MiB or 10GiB (units: B, KiB, MiB, GiB, TiB)",
    (const struct unit[]){{" b byte bytes", 1},
                          {"k kb ki kib", KiB},
                          {"m mb mi mib", MiB},
                          {"g gb gi gib", GiB},
                          {"t tb ti tib", 1024 * GiB},
                          {0}},
    false};
static const struct measure DURATIONS = {
    "a duration, such as 30s or 15m (units: ms, s, m, h, d)",
    (const struct unit[]){{"ms msec millisecond milliseconds", MILLISECOND},
                          {"s sec secs second seconds", SECOND},
                          {"m min mins minute minutes", 60 * SECOND},
                          {"h hr hrs hour hours", 3600 * SECOND},
                          {"d day days", 86400 * SECOND},
                          {0}},
    true};

static struct str take_while(struct str *text, int (*belongs)(int)) {
    struct str run = str_take(*text, 0);
    while (run.n < text->n && belongs((unsigned char)text->p[run.n]))
        run.n++;
    *text = str_skip(*text, run.n);
    return run;
}

/* 0 for an unknown unit. */
static uint64_t scale_of(struct str name, const struct unit *unit) {
    for (; unit->spellings; unit++)
        for (struct str rest = str_from(unit->spellings); rest.p;)
            if (str_ieq(name, str_cut(&rest, ' ')))
                return unit->scale;
    return 0;
}

/* Takes one number and its unit off `text`. */
static bool take_term(struct str *text, const struct unit *units, long double *amount) {
    uint64_t whole;
    if (!str_to_u64(take_while(text, isdigit), &whole))
        return false;
    struct str fraction = str_consume(text, STR(".")) ? take_while(text, isdigit) : STR_NONE;
    take_while(text, isspace);
    uint64_t scale = scale_of(take_while(text, isalpha), units);
    take_while(text, isspace);
    long double part = 0;
    for (size_t i = fraction.n; i > 0; i--)
        part = (part + (fraction.p[i - 1] - '0')) / 10;
    *amount += ((long double)whole + part) * (long double)scale;
    return scale > (part > 0 ? 1 : 0);
}

static bool measure_text(const struct measure *measure, struct str text, uint64_t *value) {
    long double amount = 0;
    *value = 0;
    if (str_eq(text, STR("0")))
        return true;
    do {
        if (!take_term(&text, measure->units, &amount))
            return false;
    } while (measure->adds_up && text.n);
    /* Small enough that sums of times or sizes cannot overflow. */
    if (text.n || amount > 0x1p60L)
        return false;
    *value = (uint64_t)(amount + 0.5L);
    return true;
}

static bool parse_measured(struct loader *loader, const struct setting *setting,
                           const struct measure *measure, struct str text, uint64_t *value) {
    uint64_t limit;
    if (!measure_text(measure, text, value))
        return refuse_value(loader, text, measure->accepted);
    if (measure_text(measure, str_from(setting->least), &limit) && *value < limit)
        return fail(loader->error, "\"%.*s\" is less than the minimum of %s", STR_ARG(text),
                    setting->least);
    if (measure_text(measure, str_from(setting->most), &limit) && *value > limit)
        return fail(loader->error, "\"%.*s\" is more than the maximum of %s", STR_ARG(text),
                    setting->most);
    return true;
}

static bool parse_count(struct loader *loader, const struct setting *setting, struct str text,
                        void *field) {
    uint64_t count;
    bool ok = parse_measured(loader, setting, &COUNTS, text, &count);
    *(unsigned *)field = (unsigned)count;
    return ok;
}

static bool parse_workers(struct loader *loader, const struct setting *setting, struct str text,
                          void *field) {
    if (!str_ieq(text, STR("auto")))
        return parse_count(loader, setting, text, field) ||
               fail(loader->error, "%s; auto is accepted too", loader->error->text);
    cpu_set_t cpus;
    int count = sched_getaffinity(0, sizeof cpus, &cpus) == 0 ? CPU_COUNT(&cpus) : CPU_SETSIZE;
    *(unsigned *)field = (unsigned)MIN(count, MAX_AUTOMATIC_WORKERS);
    return true;
}

static bool parse_size(struct loader *loader, const struct setting *setting, struct str text,
                       void *field) {
    uint64_t bare;
    if (!parse_measured(loader, setting, &SIZES, text, field))
        return false;
    /* Nobody means `quota: 50` as bytes. */
    return !str_to_u64(text, &bare) || bare == 0 || bare >= MiB ||
           fail(loader->error, "\"%.*s\" needs a unit, as in %.*sMiB or %.*sGiB", STR_ARG(text),
                STR_ARG(text), STR_ARG(text));
}

static bool parse_rate(struct loader *loader, const struct setting *setting, struct str text,
                       void *field) {
    str_consume_end(&text, STR("/s"));
    return parse_size(loader, setting, text, field);
}

static bool parse_duration(struct loader *loader, const struct setting *setting, struct str text,
                           void *field) {
    return parse_measured(loader, setting, &DURATIONS, text, field);
}

const struct value_type VALUE_TEXT = {"text", parse_text, false};
const struct value_type VALUE_SECRET = {"secret", parse_text, true};
const struct value_type VALUE_PATH = {"path", parse_path, false};
const struct value_type VALUE_HOST = {"host", parse_host, false};
const struct value_type VALUE_URL = {"URL", parse_url, false};
const struct value_type VALUE_BASE_URL = {"URL", parse_base_url, false};
const struct value_type VALUE_LOCATION = {"location", parse_location, false};
const struct value_type VALUE_ADDRESS = {"address", parse_address, false};
const struct value_type VALUE_BOOLEAN = {"boolean", parse_boolean, false};
const struct value_type VALUE_WORD = {"word", parse_word, false};
const struct value_type VALUE_COUNT = {"number", parse_count, false};
const struct value_type VALUE_WORKERS = {"number or `auto`", parse_workers, false};
const struct value_type VALUE_SIZE = {"size", parse_size, false};
const struct value_type VALUE_RATE = {"size a second", parse_rate, false};
const struct value_type VALUE_DURATION = {"duration", parse_duration, false};
const struct value_type VALUE_LIST = {"list", NULL, false};
const struct value_type VALUE_MAPPING = {"mapping", NULL, false};

static bool read_text(struct loader *loader, const struct setting *setting, const char *written,
                      void *field) {
    struct str text;
    if (!loader_expand(loader, written, setting->type->is_secret, &text))
        return false;
    text = str_trim(text);
    if (str_has_control(text))
        return fail(loader->error, "the value holds a line break or another control character");
    return text.n == 0 || setting->type->parse(loader, setting, text, field);
}

bool value_read(struct loader *loader, const struct setting *setting, const struct node *node,
                void *field) {
    if (node->kind > NODE_SCALAR)
        return reject(loader, node, "%s takes one value (%s), not a list or a mapping",
                      setting->name, setting->type->name);
    return read_text(loader, setting, node->text, field) ||
           reject(loader, node, "%s: %s", setting->name, loader->error->text);
}
