/* Freed records of one size, kept for reuse by one loop. A whole batch of requests may be under way
 * at once, which is more than malloc keeps at hand. */
#pragma once
#include <stddef.h>

#include "io/loop.h"

/* Thread-local, and all zeros at first. */
struct spares {
    void *records[32];
    size_t count;
    struct task exit_hook;
};

/* `size` is the same in every call. The memory is not cleared. */
void *spares_take(struct spares *spares, size_t size);
void spares_give_back(struct spares *spares, void *record, size_t size);
