#include "io/thread.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "io/clock.h"

enum { SHORT_SLICE_NS = 500 * 1000 };

pthread_t thread_start(const char *name, void *(*run)(void *arg), void *arg) {
    sigset_t all, before;
    sigfillset(&all);
    /* Blocking these would hide a fault from mapping_copy, sanitizers and debuggers. */
    sigdelset(&all, SIGSEGV);
    sigdelset(&all, SIGBUS);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int failure = pthread_create(&thread, NULL, run, arg);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (failure) {
        log_error("cannot start thread %s: %s", name, strerror(failure));
        abort();
    }
    pthread_setname_np(thread, name);
    return thread;
}

long thread_preemptions(void) {
    struct rusage usage;
    getrusage(RUSAGE_THREAD, &usage);
    return usage.ru_nivcsw;
}

/* Asking for the thread's time makes the scheduler do its accounts, as it does at a tick. */
void thread_share_core(void) {
    (void)clock_thread();
}

void thread_prefer_latency(void) {
    /* The C library has no declaration of this call. */
    struct {
        uint32_t size, policy;
        uint64_t flags;
        int32_t nice;
        uint32_t priority;
        uint64_t slice_ns, deadline, period;
    } attributes;
    if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) == 0 &&
        attributes.policy == SCHED_OTHER) {
        attributes.slice_ns = SHORT_SLICE_NS;
        syscall(SYS_sched_setattr, 0, &attributes, 0);
    }
}
