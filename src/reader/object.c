#include "reader/object.h"

#include "base/alloc.h"
#include "base/preload.h"
#include "io/clock.h"
#include "reader/fill.h"

#define REMEMBERED_FOR (30 * SECOND)

bool version_holds(const struct version *version, uint64_t offset) {
    bool held = false;
    if (version)
        store_run(version->stored, (struct span){offset, offset + 1}, &held);
    return held;
}

static void version_stop_prefetch(struct reader *reader, struct version *version) {
    prefetch_free(version->prefetch);
    version->prefetch = NULL;
    version->footer_tried = false;
    reader->column_bytes -= version->column_bytes;
    version->column_bytes = 0;
}

void version_release(struct reader *reader, struct version *version) {
    if (!version || --version->refs > 0)
        return;
    version_stop_prefetch(reader, version);
    store_object_release(version->stored);
    leases_free(&version->leases);
    buf_free(&version->headers);
    free(version->content_md5);
    free(version);
}

static void forget_version(struct object *object) {
    fills_drop_lingering(object);
    version_release(object->shard->reader, object->version);
    object->version = NULL;
}

struct version *object_set_version(struct object *object, struct store_object *stored) {
    struct object_version identity = store_object_version(stored);
    struct version *version = xcalloc(1, sizeof *version + identity.etag.n);
    version->refs = 1;
    version->stored = stored;
    version->store_id = identity.store_id;
    version->size = identity.size;
    version->etag =
        (struct str){memcpy(version->etag_text, identity.etag.p, identity.etag.n), identity.etag.n};
    forget_version(object);
    object->version = version;
    return version;
}

void object_drop(struct object *object) {
    forget_version(object);
    store_drop(object->shard->reader->store, object->name);
    object->fenced_at = clock_now();
    object->unstorable_until = 0;
}

static int64_t marked_until(const struct object *object) {
    return MAX(object->marks.changed_until, object->marks.unsettled_until);
}

void marks_extend(struct marks *marks, struct marks later) {
    marks->changed_until = MAX(marks->changed_until, later.changed_until);
    marks->unsettled_until = MAX(marks->unsettled_until, later.unsettled_until);
}

void object_mark(struct object *object, struct marks later) {
    if (!marked_until(object))
        object->shard->marked_count++;
    marks_extend(&object->marks, later);
}

static void unmark(struct object *object) {
    if (marked_until(object))
        object->shard->marked_count--;
    object->marks = (struct marks){0};
}

bool object_is_being_written(const struct object *object, int64_t now) {
    return object->writes > 0 ||
           now < MAX(object->marks.unsettled_until, object->shard->marks.unsettled_until);
}

bool object_has_changed(const struct object *object, int64_t now) {
    return now < MAX(object->marks.changed_until, object->shard->marks.changed_until);
}

static struct shard *shard_of(struct reader *reader, uint64_t hash) {
    return &reader->shards[hash % SHARD_COUNT];
}

static struct object_link *bucket_of(struct shard *shard, uint64_t hash) {
    return &shard->buckets[hash / SHARD_COUNT % SHARD_BUCKETS];
}

static void object_free(struct object *object) {
    struct shard *shard = object->shard;
    struct object_link *link = bucket_of(shard, object->hash);
    while (link->object != object)
        link = &link->object->next_in_bucket;
    link->object = object->next_in_bucket.object;
    TAILQ_REMOVE(&shard->by_age, object, age_link);
    shard->count--;
    marks_extend(&shard->marks, object->marks);
    unmark(object);
    version_release(shard->reader, object->version);
    free(object->table);
    free(object);
}

/* A clock sweep. Marks pass to the whole shard, so a marked object is spared while others can go,
 * unless marked ones would crowd out those being read. */
static void push_one_out(struct shard *shard) {
    int64_t now = clock_now();
    bool crowded = shard->marked_count > SHARD_MAX_OBJECTS / 2;
    for (size_t step = 0; step < 3 * shard->count; step++) {
        struct object *object = TAILQ_FIRST(&shard->by_age);
        bool desperate = crowded || step >= 2 * shard->count;
        bool last_chance = step + 1 == 3 * shard->count;
        int64_t spared_until = desperate ? object->marks.unsettled_until : marked_until(object);
        if (object->users == 0 && !object->recently_used && (spared_until <= now || last_chance)) {
            object_free(object);
            return;
        }
        object->recently_used = false;
        TAILQ_REMOVE(&shard->by_age, object, age_link);
        TAILQ_INSERT_TAIL(&shard->by_age, object, age_link);
    }
}

static struct object *object_new(struct shard *shard, struct str name, uint64_t hash) {
    if (shard->count >= SHARD_MAX_OBJECTS)
        push_one_out(shard);
    struct object *object = xcalloc(1, sizeof *object + name.n);
    object->hash = hash;
    object->shard = shard;
    object->name = (struct str){memcpy(object->name_text, name.p, name.n), name.n};
    TAILQ_INIT(&object->fills);
    object->next_in_bucket.object = atomic_exchange(&bucket_of(shard, hash)->object, object);
    TAILQ_INSERT_TAIL(&shard->by_age, object, age_link);
    shard->count++;
    return object;
}

struct expected_object reader_expect(struct reader *reader, struct str name) {
    uint64_t hash = str_hash(name);
    struct shard *shard = shard_of(reader, hash);
    struct object_link *bucket = bucket_of(shard, hash);
    preload(&shard->lock, sizeof shard->lock);
    preload(bucket, sizeof *bucket);
    return (struct expected_object){bucket, sizeof(struct object) + name.n};
}

void reader_expect_soon(struct expected_object expected) {
    const struct object *first = expected.bucket->object;
    if (first)
        preload(first, expected.size);
}

/* Among many objects, each record on a hit's way would be a wait for memory. Here they overlap. */
static bool is_called(const struct object *object, struct str name, uint64_t hash) {
    if (object->hash != hash)
        return false;
    if (object->version)
        preload(object->version, sizeof *object->version);
    store_preload(&object->trail);
    return str_eq(object->name, name);
}

struct object *object_open(struct reader *reader, struct str name) {
    uint64_t hash = str_hash(name);
    struct shard *shard = shard_of(reader, hash);
    pthread_mutex_lock(&shard->lock);
    struct object *object = bucket_of(shard, hash)->object;
    while (object && !is_called(object, name, hash))
        object = object->next_in_bucket.object;
    if (object)
        object->recently_used = true;
    else
        object = object_new(shard, name, hash);
    object->users++;
    return object;
}

void object_release(struct object *object) {
    if (--object->users == 0 && !object->version && !marked_until(object) &&
        !object->unstorable_until)
        object_free(object);
}

void shard_sweep(struct shard *shard, int64_t now) {
    for (struct object *object = TAILQ_FIRST(&shard->by_age), *next; object; object = next) {
        next = TAILQ_NEXT(object, age_link);
        struct version *version = object->version;
        if (marked_until(object) <= now)
            unmark(object);
        if (object->users > 0)
            continue;
        int64_t needed_until = MAX(marked_until(object), object->unstorable_until);
        if (version)
            needed_until = MAX(needed_until, leases_last_expiry(&version->leases));
        /* An expired lease is remembered a while, so that it is renewed at the origin. */
        if (now - REMEMBERED_FOR > needed_until)
            object_free(object);
        else if (version && version->prefetch && now - REMEMBERED_FOR > version->observed_at)
            version_stop_prefetch(shard->reader, version);
    }
}
