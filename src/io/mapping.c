#include "io/mapping.h"

#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdatomic.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/macros.h"
#include "base/preload.h"

enum { SMALLEST_PAGE = 4096, COPY_STEP = 512 };

static _Thread_local sigjmp_buf *volatile copying;
static struct sigaction earlier_action;

/* Any other bus error goes to whoever had the signal before. A fault is met again on return. */
static void on_bus_error(int number, siginfo_t *info, void *context UNUSED) {
    bool is_fault = info->si_code > 0;
    if (is_fault && copying)
        siglongjmp(*copying, 1);
    sigaction(number, &earlier_action, NULL);
    if (!is_fault)
        (void)raise(number);
}

static void catch_bus_errors(void) {
    struct sigaction action = {.sa_sigaction = on_bus_error, .sa_flags = SA_SIGINFO | SA_NODEFER};
    sigaction(SIGBUS, &action, &earlier_action);
}

char *mapping_address(struct mapping *mapping, uint64_t offset) {
    return (char *)mapping + offset;
}

struct mapping *mapping_open(int fd, size_t length) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, catch_bus_errors);
    void *start = mmap(NULL, length, PROT_READ, MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        return NULL;
    /* A fault must not read ahead, which would bring in pages that nobody has verified. */
    madvise(start, length, MADV_RANDOM);
    return start;
}

void mapping_close(struct mapping *mapping, size_t length) {
    munmap(mapping, length);
}

bool mapping_resident(struct mapping *mapping, uint64_t offset, size_t length) {
    unsigned char resident[MAPPING_ASK_MAX / SMALLEST_PAGE + 1];
    uint64_t page = (uint64_t)getpagesize();
    uint64_t start = round_down(offset, page), end = round_up(offset + length, page);
    if (mincore(mapping_address(mapping, start), end - start, resident) != 0)
        return false;
    unsigned char all = 1;
    for (size_t i = 0, count = (end - start) / page; i < count; i++)
        all &= resident[i];
    return all;
}

/* Sanitizers replace the C library's mlock and munlock with calls that do nothing. */
bool mapping_lock(struct mapping *mapping, uint64_t offset, size_t length) {
    if (syscall(SYS_mlock, mapping_address(mapping, offset), length) == 0)
        return true;
    mapping_unlock(mapping, offset, length);
    return false;
}

/* Dropping them from the mapping too leaves them to the page cache's own ageing. */
void mapping_unlock(struct mapping *mapping, uint64_t offset, size_t length) {
    syscall(SYS_munlock, mapping_address(mapping, offset), length);
    madvise(mapping_address(mapping, offset), length, MADV_DONTNEED);
}

/* Asked for all at once, `next` would hold up the processor for as long as its own copy. */
static void copy_and_preload(char *to, struct str from, struct str next) {
    for (size_t at = 0, step; at < from.n; at += step) {
        step = MIN(at < next.n ? COPY_STEP : from.n, from.n - at);
        struct str ahead = str_take(str_skip(next, at), step);
        preload_for_one_use(ahead.p, ahead.n);
        memcpy(to + at, from.p + at, step);
    }
}

bool mapping_copy(struct mapping *mapping, uint64_t offset, size_t length, void *into,
                  struct str next) {
    sigjmp_buf escape;
    if (sigsetjmp(escape, 0)) {
        copying = NULL;
        return false;
    }
    copying = &escape;
    atomic_signal_fence(memory_order_seq_cst);
    copy_and_preload(into, (struct str){mapping_address(mapping, offset), length}, next);
    atomic_signal_fence(memory_order_seq_cst);
    copying = NULL;
    return true;
}
