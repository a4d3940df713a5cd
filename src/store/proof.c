#include "store/proof.h"

#include "base/alloc.h"
#include "io/clock.h"
#include "store/disk.h"

/* Another program may bring damaged pages into memory unseen; this bounds how long they pass. */
#define PROOF_LIFE (60 * SECOND)

static size_t proof_size(const struct extent *extent) {
    return offsetof(struct proof, sums) + format_sums_bytes(extent->length);
}

static uint64_t block_bits(struct span part) {
    return (UINT64_MAX << part.start / BLOCK_BYTES) &
           (UINT64_MAX >> (EXTENT_MAX_BLOCKS - blocks_in(part.end)));
}

static bool has_lapsed(const struct extent *extent, int64_t now) {
    int64_t since = extent->proof->verified_at;
    return now - since > PROOF_LIFE || since < extent->segment->tampered_at;
}

void proof_confirm(struct extent *extent, const uint32_t *sums, struct span part, int64_t when) {
    struct proof *proof = extent->proof;
    if (!proof) {
        proof = xcalloc(1, MAX(proof_size(extent), sizeof *proof));
        memcpy(proof->sums, sums, format_sums_bytes(extent->length));
        extent->proof = proof;
        extent->segment->disk->proof_memory += heap_cost(proof_size(extent));
    }
    if (!proof->verified || has_lapsed(extent, when)) {
        proof->verified = 0;
        proof->verified_at = when;
    }
    if (when >= extent->segment->tampered_at)
        proof->verified |= block_bits(part);
    proof->touched = true;
}

void proof_doubt(struct extent *extent, struct span part) {
    if (extent->proof)
        extent->proof->verified &= ~block_bits(part);
}

uint64_t proof_covers(const struct extent *extent, struct span part, int64_t now) {
    if (!extent->proof || has_lapsed(extent, now))
        return 0;
    uint64_t doubted = block_bits(part) & ~extent->proof->verified;
    uint64_t end = doubted ? (uint64_t)__builtin_ctzll(doubted) * BLOCK_BYTES : part.end;
    return MAX(end, part.start) - part.start;
}

void proof_forget(struct extent *extent) {
    if (extent->proof) {
        extent->segment->disk->proof_memory -= heap_cost(proof_size(extent));
        free(atomic_exchange(&extent->proof, NULL));
    }
}

static void sweep_segment(struct index *index, struct segment *segment) {
    for (struct extent *extent = segment->extents; extent; extent = extent->next) {
        if (!extent->proof)
            continue;
        pthread_mutex_lock(&index->shards[extent->shard].lock);
        if (extent->proof && extent->proof->touched)
            extent->proof->touched = false;
        else
            proof_forget(extent);
        pthread_mutex_unlock(&index->shards[extent->shard].lock);
    }
}

void proof_sweep(struct disk *disk) {
    uint64_t bound = disk->store->proof_bound;
    if (disk->proof_memory <= bound)
        return;
    struct segment *segment;
    TAILQ_FOREACH (segment, &disk->segments, link)
        if (disk->proof_memory > bound / 4 * 3)
            sweep_segment(&disk->store->index, segment);
}
