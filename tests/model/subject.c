#include "subject.h"

#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/json.h"
#include "io/file.h"
#include "wire.h"

struct subject subject = {.epoch = 1};

static struct upstream_ports upstream;
static pid_t pid;

void subject_create(struct upstream_ports ports) {
    upstream = ports;
    /* The sockets stay open, to keep the ports across restarts. */
    (void)wire_bind(&subject.port);
    (void)wire_bind(&subject.admin_port);
    subject_configure();
}

static json_t *url_of(uint16_t port) {
    return json_sprintf("http://127.0.0.1:%u", port);
}

static json_t *catalog_options(void) {
    return json_pack(
        "{so ss sb ss ss sb ss ss so ss sb}", "fs.oss.endpoint", url_of(upstream.origin),
        "fs.oss.region", "here", "fs.oss.path-style-access", true, "fs.oss.accessKeyId",
        keys[KEY_DAEMON]->id.p, "fs.oss.accessKeySecret", keys[KEY_DAEMON]->secret.p,
        "io-cache.enabled", !one_in(4), "io-cache.policy", one_in(4) ? "read" : "read,meta",
        "io-cache.targets", "near", "io-cache.target.near.endpoint", url_of(upstream.target),
        "io-cache.target.near.region", "here", "io-cache.target.near.path-style-access", true);
}

static json_t *catalog_settings(enum dialect dialect) {
    json_t *listed = json_array();
    for (enum key key = KEY_ENGINE; key < KEY_UNLISTED; key++)
        json_array_append_new(
            listed, json_pack("{ss ss}", "id", keys[key]->id.p, "secret", keys[key]->secret.p));
    return json_pack(
        "{so s[ss] so so s{s{sb} s{ss sb} s{ss}}}", "warehouse",
        json_sprintf("%s://%s/wh", dialect == DIALECT_OSS ? "oss" : "s3", BUCKET_NAMES[dialect]),
        "formats", "paimon", "delta", "options", catalog_options(), "keys", listed, "tables",
        "db.logs", "cache", !one_in(8), "db.sales", "quota", one_in(4) ? "4MiB" : "1GiB", "pin",
        one_in(4), "db.delta", "warm", one_in(2) ? "data" : "footers");
}

void subject_configure(void) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    json_t *cache = json_pack(
        "{s[ss] ss ss ss so sb}", "dirs", "disk0", "disk1", "capacity",
        one_in(4) ? "24MiB" : "48MiB", "reserve", "1MiB", "memory", run.soak ? "256MiB" : "16MiB",
        "lease", json_sprintf("%" PRId64 "ms", LEASE / MILLISECOND), "head", !one_in(8));
    /* In a soak, a thousand clients may keep upstream off the processor for longer. */
    int64_t patience = run.soak ? HANG_TIMEOUT : STALL_TIMEOUT;
    json_t *config = json_pack(
        "{so si s{so} so s{so} s{ss} s{so so}}", "listen",
        json_sprintf("127.0.0.1:%u", subject.port), "workers", 2, "admin", "listen",
        json_sprintf("127.0.0.1:%u", subject.admin_port), "cache", cache, "upstream",
        "stall-timeout", json_sprintf("%" PRId64 "ms", patience / MILLISECOND), "refresh-tables",
        "interval", "1s", "catalogs", BUCKET_NAMES[DIALECT_S3], catalog_settings(DIALECT_S3),
        BUCKET_NAMES[DIALECT_OSS], catalog_settings(DIALECT_OSS));
    pthread_mutex_lock(&lock);
    if (json_dump_file(config, "next.yaml", JSON_INDENT(2)) != 0 ||
        rename("next.yaml", "lakecached.yaml") != 0)
        violation("the test cannot write the configuration: %m");
    pthread_mutex_unlock(&lock);
    json_decref(config);
}

static void become_daemon(void) {
    int log = open("daemon.log", O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0600);
    if (log >= 0 && dup2(log, STDERR_FILENO) >= 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0)
        execl(run.binary, "lakecached", "serve", "--config", "lakecached.yaml", (char *)NULL);
    _exit(127);
}

void subject_start(void) {
    pid = fork();
    if (pid < 0)
        violation("the test cannot start the daemon: %m");
    if (pid == 0)
        become_daemon();
    for (int64_t deadline = clock_now() + HANG_TIMEOUT;
         subject_admin("GET", "/healthz", NULL, NULL) != 200; sleep_for(2 * MILLISECOND)) {
        subject_check_alive();
        if (clock_now() > deadline)
            violation("the daemon hangs as it starts");
    }
    subject.epoch++;
}

void subject_check_alive(void) {
    int status;
    if (waitpid(pid, &status, WNOHANG) != 0)
        violation("the daemon died, with wait status %#x", (unsigned)status);
}

void subject_stop(int signal) {
    subject_check_alive();
    subject.epoch++;
    kill(pid, signal);
    int status;
    for (int64_t deadline = clock_now() + HANG_TIMEOUT; waitpid(pid, &status, WNOHANG) == 0;
         sleep_for(MILLISECOND))
        if (clock_now() > deadline)
            violation("the daemon hangs as it stops");
    if (status != (signal == SIGTERM ? 0 : signal))
        violation("the daemon stopped with wait status %#x", (unsigned)status);
    /* Leases end with the process. */
    for (size_t i = 0; i < OBJECT_COUNT; i++)
        object_raise_floor(&objects[i], object_newest(&objects[i]));
}

static void flip_byte(const char *path) {
    int fd = open(path, O_RDWR | O_CLOEXEC);
    off_t size = lseek(fd, 0, SEEK_END);
    /* A damaged format version may read as a newer one, which is rightly refused. */
    off_t at = size > 64 ? 64 + (off_t)random_below((uint64_t)size - 64) : size;
    unsigned char byte;
    if (pread(fd, &byte, 1, at) == 1) {
        byte ^= 0x10;
        if (pwrite(fd, &byte, 1, at) != 1)
            violation("the test cannot write %s: %m", path);
    }
    close(fd);
}

void subject_damage_cache(void) {
    glob_t files;
    if (glob("disk?/*-*.*", 0, NULL, &files) == 0)
        for (int i = 0; i < 8; i++)
            flip_byte(files.gl_pathv[random_below(files.gl_pathc)]);
    globfree(&files);
}

struct usage subject_usage(void) {
    struct usage usage = {0};
    struct buf path = {0}, status = {0};
    struct error error;
    buf_printf(&path, "/proc/%d/status", pid);
    if (!file_read(buf_cstr(&path), MiB, &status, &error))
        violation("%s", error.text);
    const char *field = strstr(buf_cstr(&status), "RssAnon:");
    usage.memory = field ? KiB * strtoull(field + strlen("RssAnon:"), NULL, 10) : 0;

    glob_t descriptors;
    path.n = 0;
    buf_printf(&path, "/proc/%d/fd/*", pid);
    if (glob(buf_cstr(&path), GLOB_NOSORT, NULL, &descriptors) == 0)
        usage.descriptors = descriptors.gl_pathc;
    globfree(&descriptors);
    buf_free(&path);
    buf_free(&status);
    return usage;
}

unsigned subject_await(void) {
    unsigned epoch;
    while ((epoch = subject.epoch) % 2)
        sleep_for(5 * MILLISECOND);
    return epoch;
}

int subject_admin(const char *method, const char *path, const json_t *body, json_t **answer) {
    struct wire *wire = NEW(struct wire);
    struct buf head = {0}, text = {0};
    if (body)
        buf_add_json(&text, body);
    buf_printf(&head, "%s %s HTTP/1.1\r\nHost: localhost\r\nContent-Length: %zu\r\n\r\n", method,
               path, text.n);
    bool answered = wire_connect(wire, subject.admin_port) &&
                    wire_send(wire, buf_str(&head), buf_str(&text)) && wire_read_head(wire);
    text.n = 0;
    int status = answered && wire_read_body(wire, &text) ? wire_status(wire) : 0;
    if (wire->timed_out)
        violation("%s %s hangs", method, path);
    if (answer)
        *answer = status ? json_loadb(text.p, text.n, 0, NULL) : NULL;
    wire_close(wire);
    buf_free(&wire->head);
    buf_free(&head);
    buf_free(&text);
    free(wire);
    return status;
}
