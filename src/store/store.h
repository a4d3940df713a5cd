/* The block cache on disk. Everything here may be called from any thread, and nothing but
 * opening and stopping waits for a disk. It knows nothing of keys or leases. */
#pragma once
#include "base/buf.h"
#include "base/error.h"
#include "core/range.h"
#include "io/disk_queue.h"
#include "io/loop.h"

struct store;

/* One version of one object. A reference keeps the handle valid, not the bytes. */
struct store_object;

struct object_version {
    uint64_t store_id;
    uint64_t size;
    struct str etag; /* compared without regard to case */
};

struct table_limits {
    uint64_t quota; /* 0 for none */
    bool pin;
};

struct store_options {
    char *const *dirs;
    size_t dir_count;
    uint64_t capacity, reserve;
    uint64_t lockable;   /* how much of the page cache may be locked for much-read bytes */
    uint64_t deferrable; /* how much of puts, in whole blocks, may wait briefly for a core */
    /* Asked when a table is first seen and after store_reconfigure, from any thread. */
    struct table_limits (*limits_for)(struct str table);
};

/* The index loads in the background, and a disk that hangs joins later. NULL on failure. */
struct store *store_open(const struct store_options *options, struct error *error);
/* Finishes the writes it accepted and posts every completion still owed. False if a disk hangs:
 * its threads may wake and use their callers' memory, so end the process and free nothing. */
bool store_stop(struct store *store);
/* After store_stop, once every reference has been released. */
void store_close(struct store *store);
void store_reconfigure(struct store *store, uint64_t capacity, uint64_t reserve);

/* Names are "bucket/key". Tables are "catalog/database/table", or empty. */

/* The version held under `name`, or NULL. The caller releases it. */
struct store_object *store_find(struct store *store, struct str name);
/* The handle for this version, dropping any other version of `name`. Never NULL. It keeps taking
 * bytes even after all its blocks were evicted, until it is dropped. */
struct store_object *store_admit(struct store *store, struct str name,
                                 const struct object_version *version, struct str table);
struct store_object *store_object_retain(struct store_object *object);
void store_object_release(struct store_object *object);
struct object_version store_object_version(const struct store_object *object);

/* Forgets `name` for good, restarts included. Its handles read nothing and store nothing more. */
void store_drop(struct store *store, struct str name);
/* Makes `name` the first to be evicted; it stays readable. */
void store_demote(struct store *store, struct str name);

struct store_totals {
    uint64_t objects, bytes;
};
/* Both walk the whole index, so keep them off the workers' loops. `visit` runs without locks. */
struct store_totals store_drop_prefix(struct store *store, struct str prefix);
void store_each(struct store *store, struct str prefix,
                void (*visit)(void *arg, struct str name, struct store_object *object), void *arg);

/* The length of the run at `span.start`, within `span`, that is all held or all missing. Blocks
 * on a stalled disk are missing, unless they are thought to be in memory. */
uint64_t store_run(struct store_object *object, struct span span, bool *held);

/* Where the records behind a read lay. Good only for store_preload, since they may have gone. */
struct store_trail {
    const void *object, *extent, *proof;
};

/* Whether all of `span` is held. If so, it sets `trail`. Small reads that were announced so, and
 * are then made in the same order, wait less for memory. */
bool store_expect_read(struct store_object *object, struct span span, struct store_trail *trail);
void store_preload(const struct store_trail *trail);

/* Spans up to this are copied and verified on every read; larger ones are sent from the file. */
#define STORE_COPY_MAX (16 * KiB)
#define STORE_SCRATCH_BYTES (STORE_COPY_MAX + 16 * KiB)

/* The first `length` bytes of a span: in the scratch memory, or else in a file. */
struct store_piece {
    size_t length;
    const char *memory;
    int fd;
    uint64_t file_offset;
    void *pin;
};

enum store_read_result {
    STORE_READY, /* verified and in memory; release the piece before returning to the loop */
    STORE_COLD,  /* held, but it takes store_load to get at it */
    STORE_MISSING,
};

/* The hit path. `scratch` has STORE_SCRATCH_BYTES. What another program wrote over before the time
 * `asked_at` is never given out. */
enum store_read_result store_read(struct store_object *object, struct span span, int64_t asked_at,
                                  char *scratch, struct store_piece *piece);
/* `used` is how much of the piece reached a client, which counts as a use of those bytes. */
void store_piece_release(struct store_object *object, struct store_piece *piece, size_t used);
/* Counts a use of bytes that a client got some other way. Blocks not yet held are passed over. */
void store_note_use(struct store_object *object, struct span span);

/* Why bytes are stored, which decides how soon they go. */
enum store_value {
    VALUE_GUESSED,  /* prefetched, and not yet read */
    VALUE_WARMED,   /* by a refresh or a warm job, and not yet read */
    VALUE_READ,     /* a client asked for it */
    VALUE_METADATA, /* manifests, indexes and footers */
};

/* The caller's memory, with `data` and a reference to `object`, alive until `done` runs. `span`
 * starts on a block boundary, ends on one or at the object's end, and is at most 8 MiB. */
struct store_io {
    struct store_object *object;
    struct span span;
    char *data;
    enum store_value value; /* for store_put */
    struct task done;       /* set `run`; posted exactly once, to the submitting thread's loop */
    bool ok;                /* set before `done` */
    bool corrupt;           /* by store_load, when it failed on damaged bytes */
    struct disk_job job;    /* the store's own, as is `loop` */
    struct loop *loop;
};

/* Reads and verifies on a disk thread. After a failure the bad blocks are missing. */
void store_load(struct store_io *io);
/* When `ok`, the blocks are readable. Otherwise the store could not take them just now. */
void store_put(struct store_io *io);

struct disk_report {
    const char *dir;
    uint64_t capacity, allocated, useful;
    bool healthy;
    struct error last_error;
};

struct store_report {
    uint64_t capacity, allocated, useful, objects, index_bytes;
    bool loading;
    size_t disk_count;
};

struct table_report {
    struct str table;
    uint64_t objects, bytes;
    struct table_limits limits;
};

struct store_report store_report(struct store *store);
struct disk_report store_disk_report(struct store *store, size_t number);
void store_each_table(struct store *store,
                      void (*visit)(void *arg, const struct table_report *table), void *arg);
