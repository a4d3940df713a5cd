#pragma once
#include <pthread.h>

/* The thread takes no signals but those of its own faults. `name` has at most 15 characters. */
pthread_t thread_start(const char *name, void *(*run)(void *arg), void *arg);

/* Asks the scheduler to run the calling thread promptly when it wakes, for the same share of time.
 * Kernels before 6.12 ignore it. */
void thread_prefer_latency(void);
/* How often the calling thread has lost its core to another that wanted it. */
long thread_preemptions(void);
/* Gives way now to those waiting for the core if this thread's slice is used up, rather than at the
 * kernel's next tick, 4 ms away. Unlike sched_yield, it costs the thread none of its share. */
void thread_share_core(void);
