/* What the reader knows about the objects in use. Losing an entry costs one tiny request.
 *
 * An object, its versions and its fills are all guarded by its shard's lock, which every function
 * here expects to be held unless it says otherwise. That lock is taken before the store's. */
#pragma once
#include <sys/queue.h>

#include "core/prefetch.h"
#include "reader/buffers.h"
#include "reader/lease.h"
#include "reader/reader.h"

struct version {
    unsigned refs;
    struct store_object *stored; /* fixed once `described_at` is set */
    uint64_t store_id, size;
    struct str etag;
    struct leases leases;

    /* From the newest answer that listed its headers. 0 for a version only found on disk. */
    int64_t described_at;
    int64_t modified;
    struct buf headers;
    char *content_md5; /* of the whole object; may be NULL */

    bool whole; /* every block was on disk when last checked, so there is nothing to prefetch */
    bool footer_tried;
    int64_t whole_checked_at, observed_at;
    struct prefetch *prefetch;
    size_t column_bytes;
    char etag_text[];
};

/* Deadlines that outlive a version. */
struct marks {
    int64_t changed_until;   /* a target may still hold the old one: fill from the origin */
    int64_t unsettled_until; /* a write may yet land: no leases */
};

/* Atomic so that reader_expect_soon may read it without the lock. */
struct object_link {
    struct object *_Atomic object;
};

struct object {
    struct object_link next_in_bucket;
    uint64_t hash;
    struct shard *shard;
    struct version *version;  /* NULL if none is known */
    struct store_trail trail; /* of the last hit */
    unsigned users;           /* reads, fills and writes */
    unsigned writes;
    bool recently_used;
    bool being_opened; /* a HEAD was the first to ask about it, and no read has followed */
    struct marks marks;
    int64_t unstorable_until;
    int64_t fenced_at; /* answers to earlier requests are void */
    TAILQ_HEAD(, fill) fills;
    TAILQ_ENTRY(object) age_link;
    char *table; /* "catalog/database/table", once a fill has needed it */
    struct str name;
    char name_text[];
};

enum { SHARD_COUNT = 256, SHARD_BUCKETS = 1024, SHARD_MAX_OBJECTS = 768 };

struct shard {
    _Alignas(64) pthread_mutex_t lock;
    struct reader *reader;
    size_t count, marked_count;
    struct marks marks; /* of the objects that were pushed out */
    TAILQ_HEAD(, object) by_age;
    struct object_link buckets[SHARD_BUCKETS];
};

struct reader {
    struct store *store;
    struct loop *housekeeper; /* sweeps, and parses footers */
    struct event *sweep_timer;
    struct task sweep_task;
    size_t next_to_sweep;
    struct lease_endings endings;
    struct habits habits;

    struct buffers buffers;
    pthread_mutex_t lingering_lock; /* taken after a shard's */
    TAILQ_HEAD(, fill) lingering;   /* fills that the store did not take, oldest first */
    _Atomic uint64_t busy_bytes;    /* buffers of all other fills */
    _Atomic unsigned fetching, warming, streams;
    _Atomic uint64_t column_bytes;

    struct shard shards[SHARD_COUNT];
};

/* Takes the lock, and counts the caller as a user. */
struct object *object_open(struct reader *reader, struct str name);
/* May free the object, so keep its shard for unlocking. */
void object_release(struct object *object);

static inline void object_lock(struct object *object) {
    pthread_mutex_lock(&object->shard->lock);
}

static inline void object_unlock(struct object *object) {
    pthread_mutex_unlock(&object->shard->lock);
}

static inline void object_release_and_unlock(struct object *object) {
    struct shard *shard = object->shard;
    object_release(object);
    pthread_mutex_unlock(&shard->lock);
}

/* Both only ever move a deadline later. */
void marks_extend(struct marks *marks, struct marks later);
void object_mark(struct object *object, struct marks later);
bool object_is_being_written(const struct object *object, int64_t now);
bool object_has_changed(const struct object *object, int64_t now);
/* Forgets the version, here and on disk, and voids the answers still to come. */
void object_drop(struct object *object);

/* Makes a version the object's current one. Takes over the reference to `stored`. */
struct version *object_set_version(struct object *object, struct store_object *stored);
/* Whether the store has the byte at `offset`. `version` may be NULL. Needs no lock. */
bool version_holds(const struct version *version, uint64_t offset);
void version_release(struct reader *reader, struct version *version);

/* Forgets what has expired or gone unused. */
void shard_sweep(struct shard *shard, int64_t now);
