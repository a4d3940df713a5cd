/* Guesses what the readers of one object will ask for next. No I/O; the caller locks. */
#pragma once
#include "core/footer.h"
#include "core/habit.h"

struct prefetch;

/* `table` is shared with the files that the same readers go through. */
struct prefetch *prefetch_new(uint64_t object_size, struct habit table);
/* Accepts NULL. */
void prefetch_free(struct prefetch *prefetch);

/* Turns on prefetch by column. Call it once; it takes ownership of `map`. */
void prefetch_set_columns(struct prefetch *prefetch, struct column_map *map);

/* Up to this, all of a file costs less time than a second round trip. */
#define SMALL_FILE_BYTES MiB
/* The most that one read asks for. */
#define PREFETCH_MAX_BYTES (32 * MiB)
enum { PREFETCH_MAX_SPANS = 128 };

/* Records a client's read, and returns the spans worth having next, most urgent first. They may
 * overlap what earlier calls returned: the caller skips what it has, and may be unable to fetch
 * them all. */
size_t prefetch_observe(struct prefetch *prefetch, struct span read,
                        struct span ahead[PREFETCH_MAX_SPANS]);
