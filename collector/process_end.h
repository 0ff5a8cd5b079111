/* How the process ends with the collector in it: as it would without, but with its captures finished. */
#ifndef COLLECTOR_PROCESS_END_H
#define COLLECTOR_PROCESS_END_H

#include <stdbool.h>
#include <stdint.h>

/*
 * For an exit handler. It may run in a signal handler, on a thread that holds any lock, so `work` is done by the
 * gatherer. Returns false at the deadline, or if that thread is stuck, as it is when it needs such a lock.
 */
bool run_on_behalf_of_exit(void (*work)(void), uint64_t deadline_ns);
/* For such work: returns only if the exiting thread can use the heap. */
void wait_for_heap(void);

/*
 * Has `handler` run before every other exit handler and every static destructor, if the thread that exits is the main
 * one or has called watch_this_thread. There is one such handler.
 */
void run_first_at_exit(void (*handler)(void));
void watch_this_thread(void);

/* On the main thread, as early as can be. */
void watch_main_thread(void);
/* Before the collector starts a thread. Those must not keep the process alive after pthread_exit from main. */
void expect_own_threads(void);

#endif
