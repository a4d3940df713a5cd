#include "store/object.h"

#include "base/alloc.h"
#include "store/proof.h"
#include "store/segment.h"

uint32_t object_seek(const struct store_object *object, uint64_t offset) {
    uint32_t low = 0, high = object->extent_count;
    /* Where it would be if the object were all here, in extents of one length. */
    uint64_t guess = high > 1 ? MIN(offset / (object->size / high + 1), high - 1) : 0;
    for (uint32_t at = (uint32_t)guess; low < high; at = low + (high - low) / 2) {
        struct span span = extent_span(object->extents[at]);
        if (span.end <= offset)
            low = at + 1;
        else if (span.start <= offset)
            return at;
        else
            high = at;
    }
    return low;
}

struct extent *object_extent_at(const struct store_object *object, uint64_t offset) {
    uint32_t at = object_seek(object, offset);
    bool holds = at < object->extent_count && extent_span(object->extents[at]).start <= offset;
    return holds ? object->extents[at] : NULL;
}

uint64_t object_run(const struct store_object *object, struct span span,
                    bool (*counts)(const struct extent *extent, uint64_t offset), bool *held) {
    uint64_t end = span.start;
    *held = false;
    for (uint32_t i = object_seek(object, end); i < object->extent_count && end < span.end; i++) {
        struct span next = extent_span(object->extents[i]);
        bool usable = !counts || counts(object->extents[i], MAX(next.start, span.start));
        if (usable && next.start <= end) {
            *held = true;
            end = next.end;
        } else if (*held) {
            break;
        } else if (usable || next.start >= span.end) {
            return MIN(next.start, span.end) - span.start;
        }
    }
    return (*held ? MIN(end, span.end) : span.end) - span.start;
}

uint64_t object_bytes(const struct store_object *object) {
    uint64_t bytes = 0;
    for (uint32_t i = 0; i < object->extent_count; i++)
        bytes += object->extents[i]->length;
    return bytes;
}

/* `sign` is 1 or -1, here and below. */
static void count_in_table(struct table *table, int sign, uint64_t objects, uint64_t bytes) {
    if (table) {
        table->objects += (uint64_t)sign * objects;
        table->bytes += (uint64_t)sign * bytes;
    }
}

/* Call it while the extent is not among the object's. */
static void count_extent(struct store_object *object, const struct extent *extent, int sign) {
    struct index *index = object->shard->index;
    bool alone = object->extent_count == 0;
    size_t size = offsetof(struct store_object, text) + object->name_length + object->etag_length;
    /* The array of extents has at most twice the room that it needs. */
    index->memory += (uint64_t)sign * (alone ? heap_cost(size + 1) : 2 * sizeof(struct extent *));
    index->objects += (uint64_t)sign * alone;
    count_in_table(object->table, sign, alone, extent->length);
    segment_count_live(extent->segment, (int64_t)sign * extent->length);
}

/* The array doubles whenever the count is a power of two. */
static void make_room(struct store_object *object) {
    uint32_t count = object->extent_count;
    if (count == 0 || (count & (count - 1)))
        return;
    bool was_inline = object->extents == &object->only;
    object->extents = xreallocarray(was_inline ? NULL : (void *)object->extents, 2 * (size_t)count,
                                    sizeof(struct extent *));
    if (was_inline)
        object->extents[0] = object->only;
}

void object_publish(struct store_object *object, struct extent *extent) {
    struct span span = extent_span(extent);
    uint32_t at = object_seek(object, span.start);
    if (object->dropped ||
        (at < object->extent_count && extent_span(object->extents[at]).start < span.end)) {
        proof_forget(extent);
        segment_record_drop(extent->segment, extent->slot);
        return;
    }
    count_extent(object, extent, 1);
    make_room(object);
    memmove((void *)&object->extents[at + 1], (void *)&object->extents[at],
            (object->extent_count++ - at) * sizeof(struct extent *));
    object->extents[at] = extent;
    extent->shard = (uint16_t)(object->shard - object->shard->index->shards);
    extent->pinned = object->table && object->table->pin;
    extent->object = object;
}

void object_withdraw(struct store_object *object, struct extent *extent) {
    if (!extent->object)
        return;
    uint32_t at = object_seek(object, extent_span(extent).start);
    memmove((void *)&object->extents[at], (void *)&object->extents[at + 1],
            (--object->extent_count - at) * sizeof(struct extent *));
    if (object->extent_count == 0 && object->extents != &object->only) {
        free((void *)object->extents);
        object->extents = &object->only;
    }
    proof_forget(extent);
    segment_record_drop(extent->segment, extent->slot);
    count_extent(object, extent, -1);
    extent->object = NULL; /* last: from here on the keeper may free the extent and its segment */
}

void object_withdraw_all(struct store_object *object) {
    while (object->extent_count)
        object_withdraw(object, object->extents[object->extent_count - 1]);
}

void object_set_table(struct store_object *object, struct str name) {
    struct tables *tables = &object->shard->index->tables;
    if (str_eq(object->table ? object->table->name : STR_NONE, name))
        return;
    uint64_t bytes = object_bytes(object);
    count_in_table(object->table, -1, bytes > 0, bytes);
    tables_release(tables, object->table);
    object->table = tables_get(tables, name);
    count_in_table(object->table, 1, bytes > 0, bytes);
    object_apply_pin(object);
}

void object_apply_pin(struct store_object *object) {
    for (uint32_t i = 0; i < object->extent_count; i++)
        object->extents[i]->pinned = object->table && object->table->pin;
}

uint64_t object_block_key(const struct store_object *object, uint64_t block) {
    uint64_t parts[] = {(uintptr_t)object->shard, object->hash, object->size, block};
    return str_hash((struct str){(const char *)parts, sizeof parts});
}
