#include "store/read.h"

#include <errno.h>

#include "base/metrics.h"
#include "base/preload.h"
#include "io/clock.h"
#include "store/disk.h"
#include "store/expected.h"
#include "store/object.h"
#include "store/proof.h"

_Static_assert(EXTENT_MAX_BYTES <= MAPPING_ASK_MAX, "one call must cover an extent");

DEFINE_COUNTER(disk_read_bytes, "Bytes read and verified on the disk threads.");

/* What `extent` has of `span`, counted from the extent's start. */
static struct span part_of(const struct extent *extent, struct span span) {
    struct span own = extent_span(extent);
    return (struct span){MAX(span.start, own.start) - own.start,
                         MIN(span.end, own.end) - own.start};
}

static bool within_reach(const struct extent *extent, uint64_t offset) {
    return !extent->segment->disk->loads.stalled ||
           proof_covers(extent, part_of(extent, (struct span){offset, offset + 1}), clock_now());
}

uint64_t store_run(struct store_object *object, struct span span, bool *held) {
    object_lock(object);
    uint64_t length = object_run(object, span, within_reach, held);
    object_unlock(object);
    return length;
}

static void expect_part(const struct extent *extent, struct span part) {
    uint64_t offset = extent->offset + part.start;
    const struct proof *proof = extent->proof;
    if (proof) {
        preload(proof, 1);
        preload(&proof->sums[part.start / PAGE_BYTES], 1);
    }
    preload(&extent->blocks[part.start / BLOCK_BYTES], 1);
    if (span_length(part) <= STORE_COPY_MAX && hot_is_locked(extent->segment, offset))
        expected_add(
            (struct str){mapping_address(extent->segment->mapping, offset), span_length(part)});
}

bool store_expect_read(struct store_object *object, struct span span, struct store_trail *trail) {
    bool held;
    object_lock(object);
    bool all = object_run(object, span, within_reach, &held) == span_length(span) && held;
    const struct extent *extent = all ? object_extent_at(object, span.start) : NULL;
    if (extent) {
        *trail = (struct store_trail){object, extent, extent->proof};
        expect_part(extent, part_of(extent, span));
    }
    object_unlock(object);
    return all;
}

void store_preload(const struct store_trail *trail) {
    if (!trail->object)
        return;
    preload(trail->object, offsetof(struct store_object, size));
    preload(trail->extent, sizeof(struct extent));
    if (trail->proof)
        preload(trail->proof, sizeof(struct proof));
}

static void withdraw(struct store_object *object, struct extent *extent) {
    object_lock(object);
    object_withdraw(object, extent);
    object_unlock(object);
}

/* Withdraws the extent unless they match. `sums` starts at the page of `offset`. */
static bool verify(struct store_object *object, struct extent *extent, uint64_t offset,
                   struct str data, const uint32_t *sums) {
    if (format_sums_match(extent->segment->id, extent->offset + offset, data, sums))
        return true;
    extent->segment->tampered_at = clock_now(); /* whatever did this may have done more */
    disk_note_damage(extent->segment, "holds bytes that fail their checksum");
    withdraw(object, extent);
    return false;
}

static bool read_without_waiting(struct segment *segment, char *data, size_t length,
                                 uint64_t offset) {
    if (hot_note_read(segment, offset, length))
        return mapping_copy(segment->mapping, offset, length, data, expected_advance());
    if (!segment->disk->lacks_nowait) {
        if (fs_read_cached(segment->fd, data, length, offset))
            return true;
        if (errno != EOPNOTSUPP)
            return false;
        segment->disk->lacks_nowait = true;
    }
    return segment->mapping && mapping_resident(segment->mapping, offset, length) &&
           fs_read(segment->fd, data, length, offset);
}

/* One look at the file's time stamp does for all the requests that had arrived by then. */
static bool look_for_tampering(struct segment *segment, int64_t asked_at, int64_t now) {
    struct stat status;
    return segment->examined_at > MAX(asked_at, now - MILLISECOND) ||
           segment_check_time_stamp(segment, &status);
}

static bool is_in_memory(struct segment *segment, uint64_t offset, uint64_t length) {
    return hot_note_read(segment, offset, length) ||
           mapping_resident(segment->mapping, offset, length);
}

/* The next two are called with the lock held, and release it. */
static enum store_read_result copy_piece(struct store_object *object, struct extent *extent,
                                         struct span part, char *scratch,
                                         struct store_piece *piece) {
    struct span pages = {round_down(part.start, PAGE_BYTES), round_up(part.end, PAGE_BYTES)};
    pages.end = MIN(MIN(pages.end, extent->length), pages.start + STORE_SCRATCH_BYTES);
    struct str data = {scratch, span_length(pages)};
    uint32_t sums[STORE_SCRATCH_BYTES / PAGE_BYTES];
    memcpy(sums, &extent->proof->sums[pages.start / PAGE_BYTES], format_sums_bytes(data.n));
    object_unlock(object);

    if (!read_without_waiting(extent->segment, scratch, data.n, extent->offset + pages.start))
        return STORE_COLD;
    if (!verify(object, extent, pages.start, data, sums))
        return STORE_MISSING;
    piece->memory = scratch + (part.start - pages.start);
    piece->length = MIN(part.end, pages.end) - part.start;
    return STORE_READY;
}

static enum store_read_result lend_piece(struct store_object *object, struct extent *extent,
                                         struct span part, int64_t asked_at,
                                         struct store_piece *piece) {
    object_unlock(object);
    int64_t now = clock_now();
    if (!look_for_tampering(extent->segment, asked_at, now) ||
        !is_in_memory(extent->segment, piece->file_offset, span_length(part)))
        return STORE_COLD;
    /* Only now: a load that brought these pages in has cast doubt on them by this time. */
    object_lock(object);
    piece->length = proof_covers(extent, part, now);
    object_unlock(object);
    return piece->length ? STORE_READY : STORE_COLD;
}

enum store_read_result store_read(struct store_object *object, struct span span, int64_t asked_at,
                                  char *scratch, struct store_piece *piece) {
    object_lock(object);
    struct extent *extent = object_extent_at(object, span.start);
    if (!extent || !extent->proof) {
        bool cold = extent && !extent->segment->disk->loads.stalled;
        object_unlock(object);
        return cold ? STORE_COLD : STORE_MISSING;
    }
    struct segment *segment = extent->segment;
    struct span part = part_of(extent, span);
    extent->proof->touched = true;
    extent->readers++;
    *piece = (struct store_piece){
        .fd = segment->fd, .file_offset = extent->offset + part.start, .pin = extent};

    bool copy = span_length(part) <= STORE_COPY_MAX || format_is_packed(extent->length) ||
                !segment->mapping;
    enum store_read_result result = copy ? copy_piece(object, extent, part, scratch, piece)
                                         : lend_piece(object, extent, part, asked_at, piece);
    if (result == STORE_READY)
        return result;
    if (segment->disk->loads.stalled)
        result = STORE_MISSING;
    object_lock(object);
    proof_doubt(extent, part);
    extent->readers--;
    object_unlock(object);
    return result;
}

static void note_use(struct extent *extent, struct span part) {
    for (uint64_t at = part.start, end; at < part.end; at = end) {
        uint64_t block = round_down(at, BLOCK_BYTES);
        end = MIN(block + BLOCK_BYTES, part.end);
        heat_note_read(&extent->segment->disk->heat, &extent->blocks[at / BLOCK_BYTES], at - block,
                       end - block);
    }
}

void store_piece_release(struct store_object *object, struct store_piece *piece, size_t used) {
    struct extent *extent = piece->pin;
    uint64_t start = piece->file_offset - extent->offset;
    object_lock(object);
    note_use(extent, (struct span){start, start + MIN(used, piece->length)});
    extent->readers--;
    object_unlock(object);
    piece->pin = NULL;
}

void store_note_use(struct store_object *object, struct span span) {
    object_lock(object);
    for (uint32_t i = object_seek(object, span.start);
         i < object->extent_count && extent_span(object->extents[i]).start < span.end; i++)
        note_use(object->extents[i], part_of(object->extents[i], span));
    object_unlock(object);
}

enum read_outcome read_extent(struct store_object *object, struct extent *extent, struct span part,
                              char *data) {
    struct segment *segment = extent->segment;
    uint32_t sums[EXTENT_MAX_BYTES / PAGE_BYTES];
    size_t sums_bytes = format_sums_bytes(extent->length), length = span_length(part);
    object_lock(object);
    bool has_sums = extent->proof;
    if (has_sums)
        memcpy(sums, extent->proof->sums, sums_bytes);
    proof_doubt(extent, part);
    object_unlock(object);

    struct stat status;
    bool ok = segment_check_time_stamp(segment, &status);
    int64_t started = clock_now();
    uint64_t sums_offset = format_sums_offset(segment->slots, extent->offset, extent->length);
    if (!ok || !fs_read(segment->fd, data, length, extent->offset + part.start) ||
        !(has_sums || fs_read(segment->fd, sums, sums_bytes, sums_offset))) {
        bool cut_short = errno == ENODATA;
        if (cut_short)
            disk_note_damage(segment, "was cut short");
        else
            disk_fail(segment->disk, "read from");
        withdraw(object, extent);
        return cut_short ? READ_DAMAGED : READ_FAILED;
    }
    metric_add(&metric_disk_read_bytes, 0, (int64_t)length);
    if (!verify(object, extent, part.start, (struct str){data, length},
                &sums[part.start / PAGE_BYTES]))
        return READ_DAMAGED;
    object_lock(object);
    if (extent->object)
        proof_confirm(extent, sums, part, started);
    object_unlock(object);
    return READ_VERIFIED;
}

bool read_span(struct store_io *io) {
    for (struct span rest = io->span; rest.start < rest.end;) {
        object_lock(io->object);
        struct extent *extent = object_extent_at(io->object, rest.start);
        if (extent)
            extent->readers++;
        object_unlock(io->object);
        if (!extent)
            return false;
        struct span part = part_of(extent, rest);
        enum read_outcome outcome =
            read_extent(io->object, extent, part, io->data + (rest.start - io->span.start));
        extent->readers--;
        io->corrupt = outcome == READ_DAMAGED;
        if (outcome != READ_VERIFIED)
            return false;
        rest.start += span_length(part);
    }
    return true;
}
