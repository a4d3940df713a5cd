#include "store/hot.h"

#include "base/alloc.h"
#include "base/metrics.h"
#include "store/disk.h"

DEFINE_GAUGE(locked_bytes, "Much-read cached bytes that are locked in the page cache.");

enum {
    HOT_READS = 4,
    /* Cool regions go after 30 s, or after 2 s if hot ones were turned away. */
    PATIENCE = 120,
    CROWDED_PATIENCE = 8,
    /* Each takes the keeper some tens of microseconds. */
    LOCKS_PER_REVIEW = 512,
};

static size_t region_count(const struct segment *segment) {
    return round_up(segment->limit, REGION_BYTES) / REGION_BYTES;
}

/* Workers may lose each other's counts, which only makes a region hot a little later. */
bool hot_note_read(struct segment *segment, uint64_t offset, uint64_t length) {
    if (!segment->mapping)
        return false;
    /* During a write, nothing tells whether another program has cut the file; see hot_check. */
    bool all_locked = segment->modified != 0;
    for (size_t i = offset / REGION_BYTES; i * REGION_BYTES < offset + length; i++) {
        struct region *region = &segment->hot.regions[i];
        uint8_t reads = region->reads;
        if (reads < HOT_READS) {
            atomic_store_explicit(&region->reads, (uint8_t)(reads + 1), memory_order_relaxed);
            if (!segment->hot.was_read)
                segment->hot.was_read = true;
        }
        all_locked &= region->locked;
    }
    return all_locked;
}

bool hot_is_locked(const struct segment *segment, uint64_t offset) {
    return segment->mapping && segment->hot.regions[offset / REGION_BYTES].locked;
}

void hot_map(struct segment *segment) {
    segment->mapping = mapping_open(segment->fd, region_count(segment) * REGION_BYTES);
    segment->hot.regions = xcalloc(region_count(segment), sizeof(struct region));
}

static void count_locked(struct segment *segment, int64_t regions) {
    segment->hot.locked_count += (size_t)regions;
    segment->disk->locked_regions += (size_t)regions;
    metric_add(&metric_locked_bytes, 0, regions * (int64_t)REGION_BYTES);
}

void hot_unmap(struct segment *segment) {
    count_locked(segment, -(int64_t)segment->hot.locked_count);
    if (segment->mapping)
        mapping_close(segment->mapping, region_count(segment) * REGION_BYTES);
    free(segment->hot.regions);
}

static void unlock_region(struct segment *segment, size_t index) {
    segment->hot.regions[index].locked = false;
    mapping_unlock(segment->mapping, index * REGION_BYTES, REGION_BYTES);
    count_locked(segment, -1);
}

/* A cut takes the end of the file, so one region that is whole vouches for those before it. */
void hot_check(struct segment *segment) {
    for (size_t i = region_count(segment); segment->hot.locked_count && i-- > 0;) {
        if (!segment->hot.regions[i].locked)
            continue;
        if (mapping_resident(segment->mapping, i * REGION_BYTES, REGION_BYTES))
            return;
        unlock_region(segment, i);
    }
}

struct review {
    unsigned patience, tries_left;
    bool crowded;
};

/* A region that is not all in memory stays as it is: locking would read the rest unverified. */
static void try_locking(struct segment *segment, size_t index, struct review *review) {
    const struct disk *disk = segment->disk;
    uint64_t offset = index * REGION_BYTES;
    review->crowded |= disk->locked_regions >= disk->store->lockable_regions;
    if (review->crowded || review->tries_left == 0 ||
        !mapping_resident(segment->mapping, offset, REGION_BYTES))
        return;
    review->tries_left--;
    review->crowded = !mapping_lock(segment->mapping, offset, REGION_BYTES);
    if (!review->crowded) {
        segment->hot.regions[index].locked = true;
        count_locked(segment, 1);
    }
}

static void review_region(struct segment *segment, size_t index, struct review *review) {
    struct region *region = &segment->hot.regions[index];
    if (region->reads && atomic_exchange(&region->reads, 0) >= HOT_READS) {
        region->cool_reviews = 0;
        if (!region->locked)
            try_locking(segment, index, review);
    } else if (region->locked && ++region->cool_reviews >= review->patience) {
        unlock_region(segment, index);
    }
}

void hot_review(struct disk *disk) {
    struct review review = {disk->crowded ? CROWDED_PATIENCE : PATIENCE, LOCKS_PER_REVIEW, false};
    struct segment *segment;
    TAILQ_FOREACH (segment, &disk->segments, link) {
        if (!atomic_exchange(&segment->hot.was_read, false) && segment->hot.locked_count == 0)
            continue;
        for (size_t i = 0; i < region_count(segment); i++)
            review_region(segment, i, &review);
    }
    disk->crowded = review.crowded;
}
