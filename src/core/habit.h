/* What readers did with the last few files of a table, and so will likely do with the next. Any
 * thread, without a lock: an update that is lost costs one guess. */
#pragma once
#include <stdbool.h>
#include <stdint.h>

/* Starts as zeros. */
struct habits {
    _Atomic uint32_t slots[1 << 16];
};

/* Names one thing that readers may do. */
struct habit {
    struct habits *among;
    uint64_t hash;
};

/* The narrower habit that `detail` picks out. */
struct habit habit_with(struct habit habit, uint64_t detail);

/* Counts a chance to do it, and says whether that is likely to be taken. It is after two were, and
 * stays so while half are. Four missed in a row always end it. */
bool habit_expects(struct habit habit);
/* Counts a chance taken. */
void habit_confirm(struct habit habit);
