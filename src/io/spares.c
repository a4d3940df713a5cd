#include "io/spares.h"

#include "base/alloc.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#else
#define ASAN_POISON_MEMORY_REGION(record, size) ((void)(size))
#define ASAN_UNPOISON_MEMORY_REGION(record, size) ((void)(size))
#endif

static void free_all(struct task *hook) {
    struct spares *spares = CONTAINER_OF(hook, struct spares, exit_hook);
    while (spares->count)
        free(spares->records[--spares->count]);
}

void *spares_take(struct spares *spares, size_t size) {
    if (spares->count == 0)
        return xmalloc(size);
    void *record = spares->records[--spares->count];
    ASAN_UNPOISON_MEMORY_REGION(record, size);
    return record;
}

void spares_give_back(struct spares *spares, void *record, size_t size) {
    if (spares->count == COUNT_OF(spares->records)) {
        free(record);
        return;
    }
    ASAN_POISON_MEMORY_REGION(record, size);
    spares->records[spares->count++] = record;
    loop_at_exit(&spares->exit_hook, free_all);
}
