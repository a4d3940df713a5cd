#include "core/habit.h"

#include "base/macros.h"
#include "base/str.h"

enum { FOR_TAKING = 2, LIKELY = 3, HIGHEST = 6 };
/* The rest of a slot tells its habit from the others that would use it. */
#define SCORE_MASK UINT32_C(7)

struct habit habit_with(struct habit habit, uint64_t detail) {
    uint64_t words[] = {habit.hash, detail};
    return (struct habit){habit.among, str_hash((struct str){(const char *)words, sizeof words})};
}

static _Atomic uint32_t *slot_of(struct habit habit) {
    return &habit.among->slots[habit.hash % COUNT_OF(habit.among->slots)];
}

static uint32_t tag_of(struct habit habit) {
    return (uint32_t)(habit.hash >> 32) & ~SCORE_MASK;
}

static uint32_t score_of(struct habit habit) {
    uint32_t slot = *slot_of(habit);
    return (slot & ~SCORE_MASK) == tag_of(habit) ? slot & SCORE_MASK : 0;
}

bool habit_expects(struct habit habit) {
    uint32_t score = score_of(habit);
    if (score > 0)
        *slot_of(habit) = tag_of(habit) | (score - 1);
    return score >= LIKELY;
}

void habit_confirm(struct habit habit) {
    uint32_t score = score_of(habit) + FOR_TAKING;
    *slot_of(habit) = tag_of(habit) | MIN(score, HIGHEST);
}
