/* The regions of a segment that are read most are locked in the page cache, so that a hit on them
 * need not ask the kernel whether it would have to wait for the disk. */
#pragma once
#include <stdatomic.h>
#include <stdbool.h>

#include "base/macros.h"

#define REGION_BYTES (256 * KiB)

struct disk;
struct segment;

struct region {
    _Atomic uint8_t reads; /* since the last review; stops counting once it is hot */
    _Atomic bool locked;
    uint8_t cool_reviews; /* in a row, while locked */
};

/* A segment's part in this. */
struct hot {
    struct region *regions;
    _Atomic bool was_read; /* since the last review */
    size_t locked_count;
};

/* From any thread: counts a read of these bytes of the file. True if locks keep them in memory. */
bool hot_note_read(struct segment *segment, uint64_t offset, uint64_t length);
bool hot_is_locked(const struct segment *segment, uint64_t offset);

/* The rest are the keeper's. */

/* Once the segment's `fd` and `limit` are set. It is left unmapped if that fails. */
void hot_map(struct segment *segment);
void hot_unmap(struct segment *segment);
/* Lets go of regions that have lost their pages because the file was cut. Call it after each write,
 * which would turn them into a hole and put its own time stamp over that of the cut. */
void hot_check(struct segment *segment);
/* Locks the regions that have become hot and lets go of those that have cooled. Call it four times
 * a second. */
void hot_review(struct disk *disk);
