#include "store/store.h"

#include <unistd.h>
#include <xxhash.h>

#include "base/alloc.h"
#include "store/object.h"
#include "store/threads.h"

/* An object larger than this is spread over the disks. */
#define STRIPE_BYTES (64 * MiB)
#define MAX_PROOF_MEMORY (96 * MiB)
/* Locked regions split their mappings, and a process may have only 65,530 of those. */
#define MAX_LOCKED_BYTES (2 * GiB)

static void *zeroed_lines(size_t size) {
    return memset(must_exist(aligned_alloc(64, round_up(size, 64))), 0, size);
}

static void free_store(struct store *store) {
    for (size_t i = 0; i < store->disk_count; i++)
        disk_detach(&store->disks[i]);
    for (size_t i = 0; i < store->disk_count; i++) {
        heat_free(&store->disks[i].heat);
        free(store->disks[i].dir);
    }
    index_free(&store->index);
    free(store->disks);
    free(store);
}

/* One directory that may be usable is enough to start with; the others' keepers go on trying. */
static bool attach_disks(struct store *store, struct error *error) {
    bool any = fail(error, "no cache directory is configured");
    threads_open(store);
    for (size_t i = 0; i < store->disk_count; i++) {
        enum attach_result result = store->disks[i].opened;
        if (result == ATTACH_OK || result == ATTACH_PENDING)
            any = true;
        else
            *error = store->disks[i].last_error;
        if (result == ATTACH_REFUSED)
            return false;
    }
    return any;
}

struct store *store_open(const struct store_options *options, struct error *error) {
    struct store *store = zeroed_lines(sizeof *store);
    index_init(&store->index, options->limits_for);
    store->capacity = options->capacity;
    store->reserve = options->reserve;
    store->generation = 1;
    /* Checksums take a thousandth of their data: room for all that the page cache could hold. */
    uint64_t memory = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
    store->proof_bound = MIN(memory / 512, MAX_PROOF_MEMORY) / MAX(options->dir_count, 1);
    store->deferrable = options->deferrable / MAX(options->dir_count, 1);
    store->lockable_regions =
        MIN(options->lockable, MAX_LOCKED_BYTES) / REGION_BYTES / MAX(options->dir_count, 1);
    store->disk_count = options->dir_count;
    store->disks = zeroed_lines(options->dir_count * sizeof *store->disks);
    for (size_t i = 0; i < options->dir_count; i++)
        disk_init(&store->disks[i], store, options->dirs[i]);
    if (!attach_disks(store, error)) {
        if (threads_give_up(store))
            free_store(store);
        return NULL;
    }
    threads_start(store);
    return store;
}

bool store_stop(struct store *store) {
    return threads_stop(store);
}

void store_close(struct store *store) {
    for (size_t i = 0; i < store->disk_count; i++)
        disk_save_summaries(&store->disks[i]);
    free_store(store);
}

void store_reconfigure(struct store *store, uint64_t capacity, uint64_t reserve) {
    store->capacity = capacity;
    store->reserve = reserve;
    tables_reload_limits(&store->index.tables);
    store->generation++;
    for (size_t i = 0; i < store->disk_count; i++)
        disk_queue_nudge(&store->disks[i].puts);
}

struct store_object *store_find(struct store *store, struct str name) {
    return index_find(&store->index, name);
}

struct store_object *store_admit(struct store *store, struct str name,
                                 const struct object_version *version, struct str table) {
    return index_admit(&store->index, name, version, table);
}

void store_drop(struct store *store, struct str name) {
    index_drop(&store->index, name);
}

struct store_totals store_drop_prefix(struct store *store, struct str prefix) {
    return index_drop_prefix(&store->index, prefix);
}

void store_demote(struct store *store, struct str name) {
    struct store_object *object = index_find(&store->index, name);
    if (!object)
        return;
    object_lock(object);
    for (uint32_t i = 0; i < object->extent_count; i++) {
        struct extent *extent = object->extents[i];
        extent->pinned = false;
        for (size_t block = 0; block < blocks_in(extent->length); block++)
            heat_demote(&extent->segment->disk->heat, &extent->blocks[block]);
    }
    object_unlock(object);
    store_object_release(object);
}

struct matches {
    struct str prefix;
    struct buf objects; /* references */
};

static void collect_match(void *arg, struct store_object *object) {
    struct matches *matches = arg;
    if (object->extent_count && str_starts(object_name(object), matches->prefix)) {
        store_object_retain(object);
        buf_add(&matches->objects, (struct str){(const char *)&object, sizeof(void *)});
    }
}

void store_each(struct store *store, struct str prefix,
                void (*visit)(void *arg, struct str name, struct store_object *object), void *arg) {
    struct matches matches = {.prefix = prefix};
    index_walk(&store->index, collect_match, &matches);
    struct store_object **objects = (void *)matches.objects.p;
    for (size_t i = 0; i < matches.objects.n / sizeof(void *); i++) {
        visit(arg, object_name(objects[i]), objects[i]);
        store_object_release(objects[i]);
    }
    buf_free(&matches.objects);
}

void store_load(struct store_io *io) {
    io->loop = loop_current();
    io->corrupt = false;
    object_lock(io->object);
    struct extent *extent = object_extent_at(io->object, io->span.start);
    struct disk *disk = extent ? extent->segment->disk : NULL;
    object_unlock(io->object);
    if (!disk || !disk_queue_push(&disk->loads, &io->job))
        threads_complete(io, false);
}

void store_put(struct store_io *io) {
    io->loop = loop_current();
    struct store *store = CONTAINER_OF(io->object->shard->index, struct store, index);
    struct str name = object_name(io->object);
    bool is_awaited = io->value == VALUE_WARMED || io->value == VALUE_METADATA;
    io->job.pressure =
        is_awaited ? store->deferrable : round_up(span_length(io->span), BLOCK_BYTES);
    uint64_t first = XXH3_64bits(name.p, name.n) / 2 + io->span.start / STRIPE_BYTES;
    for (size_t i = 0; i < store->disk_count; i++) {
        struct disk *disk = &store->disks[(first + i) % store->disk_count];
        if (disk->healthy && disk_queue_push(&disk->puts, &io->job))
            return;
    }
    threads_complete(io, false);
}

struct store_report store_report(struct store *store) {
    struct store_report report = {.capacity = store->capacity,
                                  .loading = store->index.loading > 0,
                                  .disk_count = store->disk_count};
    report.objects = store->index.objects;
    report.index_bytes = store->index.memory;
    for (size_t i = 0; i < store->disk_count; i++) {
        report.allocated += store->disks[i].allocated;
        report.useful += store->disks[i].useful;
        report.index_bytes += store->disks[i].proof_memory;
    }
    return report;
}

struct disk_report store_disk_report(struct store *store, size_t number) {
    struct disk *disk = &store->disks[number];
    bool stalled = disk->puts.stalled || disk->loads.stalled;
    struct disk_report report = {.dir = disk->dir,
                                 .capacity = store->capacity / store->disk_count,
                                 .allocated = disk->allocated,
                                 .useful = disk->useful,
                                 .healthy = disk->healthy && !stalled};
    pthread_mutex_lock(&disk->lock);
    report.last_error = disk->last_error;
    pthread_mutex_unlock(&disk->lock);
    if (stalled)
        fail(&report.last_error, "cache directory %s is not answering", disk->dir);
    return report;
}

struct table_visitor {
    void (*visit)(void *arg, const struct table_report *table);
    void *arg;
};

static void report_table(void *arg, struct table *table) {
    const struct table_visitor *visitor = arg;
    struct table_report report = {
        table->name, table->objects, table->bytes, {table->quota, table->pin}};
    if (report.objects)
        visitor->visit(visitor->arg, &report);
}

void store_each_table(struct store *store,
                      void (*visit)(void *arg, const struct table_report *table), void *arg) {
    tables_each(&store->index.tables, report_table, &(struct table_visitor){visit, arg});
}
