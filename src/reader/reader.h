/* The read-through layer over the store: leases, merged misses and prefetch. Any thread. */
#pragma once
#include "core/decide.h"
#include "store/store.h"
#include "upstream/reply.h"

struct reader;

/* `memory` bounds the buffers of all fetches. */
struct reader *reader_new(struct store *store, uint64_t memory);
/* Once the loops that read have stopped, and before the store closes. */
void reader_free(struct reader *reader);
struct store *reader_store(const struct reader *reader);

/* Drops the bytes and leases of "bucket/key", and fetches in flight cannot bring them back. With
 * `changed`, it is filled from the origin for one lease. */
void reader_drop(struct reader *reader, struct str name, bool changed);
/* Walks the whole index, so keep it off the workers' loops. */
struct store_totals reader_drop_prefix(struct reader *reader, struct str prefix);

/* Bracket a write to "bucket/key" that passes through. Both drop the object. */
void reader_write_begin(struct reader *reader, struct str name);
void reader_write_end(struct reader *reader, struct str name, bool outcome_known);

/* For a change whose objects are not known: every object is checked again before its next use.
 * With `changed`, all are filled from the origin for one lease. */
void reader_end_all_leases(struct reader *reader, bool changed);
/* Ends all of a key's leases if `reply` says that upstream rejects the key itself. */
void reader_note_refusal(struct reader *reader, struct key_print key, const struct reply *reply);

/* Among many objects, finding one waits for memory twice. Calling these in turn, each some work
 * ahead of the next step, lets a read of `name` start without those waits. Neither takes a lock. */
struct expected_object {
    const struct object_link *bucket;
    size_t size;
};
struct expected_object reader_expect(struct reader *reader, struct str name);
void reader_expect_soon(struct expected_object expected);
