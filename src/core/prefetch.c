/* Reads that start where a column chunk does come from a Parquet reader, and are followed by
 * column. All others get plain read-ahead. */
#include "core/prefetch.h"

#include "base/alloc.h"
#include "core/column_ahead.h"
#include "core/column_habit.h"
#include "core/read_ahead.h"

/* A run over this many neighbouring chunks is expected to take the rest of its row group. */
enum { WIDE_RUN_CHUNKS = 4 };

struct prefetch {
    uint64_t object_size;
    struct column_ahead columns;
    struct column_habit habit;
    struct read_ahead sequential;
};

struct prefetch *prefetch_new(uint64_t object_size, struct habit table) {
    struct prefetch *prefetch = NEW(struct prefetch);
    prefetch->object_size = object_size;
    prefetch->habit.table = table;
    return prefetch;
}

void prefetch_free(struct prefetch *prefetch) {
    if (!prefetch)
        return;
    column_ahead_free(&prefetch->columns);
    column_habit_free(&prefetch->habit);
    free(prefetch);
}

void prefetch_set_columns(struct prefetch *prefetch, struct column_map *map) {
    column_ahead_start(&prefetch->columns, map);
}

static size_t add_span(struct span *ahead, struct span span) {
    *ahead = span;
    return span.end > span.start;
}

static bool find_chunk_at(const struct column_map *map, uint64_t offset, size_t *chunk) {
    *chunk = column_map_find(map, offset);
    return *chunk < map->count && map->chunks[*chunk].start == offset;
}

/* How far plain read-ahead may go for a run from chunk `origin` to byte `end`. */
static uint64_t run_limit(const struct column_map *map, size_t origin, uint64_t end) {
    size_t chunk = MIN(column_map_find(map, end - 1), map->count - 1);
    if (chunk + 1 - origin >= WIDE_RUN_CHUNKS)
        chunk = round_up(chunk + 1, map->columns) - 1;
    return map->chunks[chunk].end;
}

static uint64_t room_after(const struct span *ahead, size_t count) {
    uint64_t room = PREFETCH_MAX_BYTES;
    while (count--)
        room -= span_length(ahead[count]);
    return room;
}

static size_t observe_columns(struct prefetch *prefetch, struct span read, size_t origin,
                              struct span window, struct span *ahead) {
    const struct column_map *map = prefetch->columns.map;
    window.end = MIN(window.end, run_limit(map, origin, window.start));
    size_t count = add_span(ahead, window);

    /* A chunk counts once it has been read to its end. */
    size_t first = column_map_find(map, read.start), end = column_map_find(map, read.end);
    count += column_habit_observe(&prefetch->habit, map, first, end, ahead + count,
                                  PREFETCH_MAX_SPANS - count, room_after(ahead, count));
    if (first == end)
        return count;
    return count + column_ahead_take(&prefetch->columns, first, end - 1, ahead + count,
                                     PREFETCH_MAX_SPANS - count, room_after(ahead, count));
}

/* Whoever opens a small file comes back for its columns. Of a large one, a footer or an open-ended
 * stream says nothing. */
static size_t observe_end(struct span read, struct span *ahead) {
    bool opens_small_file = read.end <= SMALL_FILE_BYTES && span_length(read) <= BLOCK_BYTES;
    return opens_small_file ? add_span(ahead, (struct span){0, read.start}) : 0;
}

size_t prefetch_observe(struct prefetch *prefetch, struct span read,
                        struct span ahead[PREFETCH_MAX_SPANS]) {
    if (read.start >= read.end)
        return 0;
    const struct run *run = read_ahead_track(&prefetch->sequential, read);
    if (read.end >= prefetch->object_size)
        return observe_end(read, ahead);
    struct span window = read_ahead_window(&prefetch->sequential, run, prefetch->object_size);

    const struct column_map *map = prefetch->columns.map;
    size_t origin;
    if (map && ((run->span.start != read.start && find_chunk_at(map, run->span.start, &origin)) ||
                find_chunk_at(map, read.start, &origin)))
        return observe_columns(prefetch, read, origin, window, ahead);
    return add_span(ahead, window);
}
