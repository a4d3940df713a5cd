/* Prefetch by column, from file to file. Most files have one row group, and so no later one to
 * apply a lesson to. The column that a reader starts with stands for its query. */
#pragma once
#include "core/habit.h"
#include "core/prefetch.h"

/* For one file. Set `table` and leave the rest zero. */
struct column_habit {
    struct habit table, query;
    size_t group; /* where the first read fell */
    bool *taken;  /* for each column of that group; NULL before the first read */
};

void column_habit_free(struct column_habit *state);

/* Records a read that started in chunk `first` and finished those before `end`. For the file's
 * first read, returns what such readers went on to take of that row group, within `max_bytes` and
 * `max_spans`. */
size_t column_habit_observe(struct column_habit *state, const struct column_map *map, size_t first,
                            size_t end, struct span *ahead, size_t max_spans, uint64_t max_bytes);
