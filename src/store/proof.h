/* What is known about an extent that was written or loaded lately: its checksums, and which of its
 * blocks were seen to match them. Call these with its object's lock held. */
#pragma once
#include "store/index.h"

struct disk;

struct proof {
    int64_t verified_at;
    uint64_t verified; /* a bit for each block */
    bool touched;      /* since the last sweep */
    uint32_t sums[];
};

/* `part` is within the extent, counted from its start. It matched `sums` at time `when`. */
void proof_confirm(struct extent *extent, const uint32_t *sums, struct span part, int64_t when);
/* Call it before anything that may bring pages of `part` in from the disk. */
void proof_doubt(struct extent *extent, struct span part);
/* How much of `part`, from its start, is still taken as verified wherever it is in memory. */
uint64_t proof_covers(const struct extent *extent, struct span part, int64_t now);
void proof_forget(struct extent *extent);

/* Keeps a disk's proofs within their bound. For its keeper, with no lock held. */
void proof_sweep(struct disk *disk);
