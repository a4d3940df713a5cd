#include "core/column_habit.h"

#include "base/alloc.h"

void column_habit_free(struct column_habit *state) {
    free(state->taken);
}

static size_t expect_columns(const struct column_habit *state, const struct column_map *map,
                             struct span *ahead, size_t max_spans, uint64_t max_bytes) {
    const struct span *chunks = &map->chunks[state->group * map->columns];
    size_t count = 0;
    uint64_t bytes = 0;
    for (size_t column = 0; column < map->columns; column++) {
        if (!habit_expects(habit_with(state->query, column)))
            continue;
        if (count && chunks[column].start == ahead[count - 1].end)
            ahead[count - 1].end = chunks[column].end;
        else if (count < max_spans && span_length(chunks[column]))
            ahead[count++] = chunks[column];
        else
            continue;
        bytes += span_length(chunks[column]);
    }
    /* Columns are read side by side, so each needs its start more than any needs its end. */
    for (size_t i = 0; bytes > max_bytes && i < count; i++)
        ahead[i].end = MIN(ahead[i].end, ahead[i].start + max_bytes / count);
    return max_bytes < count ? 0 : count;
}

size_t column_habit_observe(struct column_habit *state, const struct column_map *map, size_t first,
                            size_t end, struct span *ahead, size_t max_spans, uint64_t max_bytes) {
    if (first == map->count)
        return 0;
    size_t count = 0;
    if (!state->taken) {
        state->taken = xcalloc(map->columns, sizeof(bool));
        state->group = first / map->columns;
        state->query = habit_with(habit_with(state->table, map->columns), first % map->columns);
        count = expect_columns(state, map, ahead, max_spans, max_bytes);
    }
    size_t start = state->group * map->columns;
    end = MIN(end, start + map->columns);
    for (size_t chunk = MAX(first, start); chunk < end; chunk++) {
        if (!state->taken[chunk - start])
            habit_confirm(habit_with(state->query, chunk - start));
        state->taken[chunk - start] = true;
    }
    return count;
}
