#include "collector/process_end.h"

#include <malloc.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "channels/descriptors.h"
#include "channels/threads.h"
#include "collector/gather.h"
#include "common/bytes.h"
#include "common/files.h"

#define OWN_THREAD_PREFIX "npuprof-"
#define EXIT_CHECK_NS (500 * MICROSECOND_NS)
#define THREAD_CHECK_NS (50 * MILLISECOND_NS)
/* Every wait of the collector's wakes within PATIENCE_NS, so a thread that has not run for longer waits for a lock. */
#define STUCK_NS (PATIENCE_NS + SECOND_NS)

bool run_on_behalf_of_exit(void (*work)(void), uint64_t deadline_ns)
{
    uint64_t cpu_ns = 0;
    uint64_t last_ran_ns = now_ns();
    gather_hand_over(work);
    while (gather_has_work()) {
        sleep_ns(EXIT_CHECK_NS);
        if (gather_cpu_ns() != cpu_ns) {
            cpu_ns = gather_cpu_ns();
            last_ran_ns = now_ns();
        }
        if (now_ns() > MIN(last_ran_ns + STUCK_NS, deadline_ns))
            return false;
    }
    return true;
}

/* mallinfo takes the lock of each of malloc's arenas in turn. Its successor is too new for the hosts that we serve. */
void wait_for_heap(void)
{
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
    mallinfo();
#pragma GCC diagnostic pop
}

/* What C++ uses for a thread_local's destructor. glibc has it since 2.18. */
/* NOLINTBEGIN(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */
extern int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library) __attribute__((weak));
/* NOLINTEND(bugprone-reserved-identifier,cert-dcl37-c,cert-dcl51-cpp) */

static void (*_Atomic first_exit_handler)(void);
static _Thread_local bool is_watched, is_ending;

/* One that a thread left behind, when it ended without exit, may have any place among the handlers. */
static void run_first_exit_handler(void)
{
    if (!is_ending)
        return;
    is_ending = false;
    first_exit_handler();
}

/* exit runs the destructors of its thread first, and then the handlers, from the newest on. */
static void at_end_of_thread(void *unused)
{
    (void)unused;
    is_ending = true;
    if (first_exit_handler)
        atexit(run_first_exit_handler);
}

void run_first_at_exit(void (*handler)(void))
{
    first_exit_handler = handler;
}

void watch_this_thread(void)
{
    if (is_watched || !__cxa_thread_atexit_impl)
        return;
    is_watched = true;
    __cxa_thread_atexit_impl(at_end_of_thread, NULL, &first_exit_handler);
}

static struct {
    atomic_bool main_has_ended, has_own_threads;
    atomic_flag has_watcher;
    sigset_t main_mask;
} threads = {.has_watcher = ATOMIC_FLAG_INIT};

/* A thread that the driver starts for a channel inherits the name of ours. An ended main thread stays in the list. */
static bool is_applications_thread(const char *id)
{
    struct path path;
    struct text name = {0};
    struct error ignored;
    uint64_t number;
    if (parse_u64(id, &number) && number == (uint64_t)getpid())
        return false;
    bool is_ours = path_format(&path, &ignored, "/proc/self/task/%s/comm", id) == 0 &&
                   file_read(path.text, NAME_MAX, &name, &ignored) == 0 &&
                   starts_with(text_string(&name), OWN_THREAD_PREFIX);
    text_free(&name);
    return !is_ours;
}

static void find_applications_thread(void *result)
{
    bool *is_found = result;
    struct listing ids;
    struct error ignored;
    /* Without the list, it is safer to let the process live. */
    *is_found = folder_list("/proc/self/task", &ids, &ignored) != 0;
    if (*is_found)
        return;
    for (size_t i = 0; i < ids.count && !*is_found; i++)
        *is_found = is_applications_thread(ids.names[i]);
    listing_free(&ids);
}

/*
 * The C library calls exit(0) when the last thread ends. Ours never do, so this one does it in their place. A list of
 * threads can miss one that was started while it was read, so two lists in a row must agree.
 */
static void *exit_after_last_thread(void *unused)
{
    (void)unused;
    for (int empty_lists = 0; empty_lists < 2;) {
        sleep_ns(THREAD_CHECK_NS);
        bool application_runs;
        run_with_own_descriptors(find_applications_thread, &application_runs);
        if (application_runs)
            empty_lists = 0;
        else
            empty_lists++;
    }
    pthread_sigmask(SIG_SETMASK, &threads.main_mask, NULL);
    watch_this_thread();
    exit(EXIT_SUCCESS);
}

static void start_watcher_if_needed(void)
{
    struct error error;
    if (!threads.main_has_ended || !threads.has_own_threads || atomic_flag_test_and_set(&threads.has_watcher))
        return;
    if (thread_start(OWN_THREAD_PREFIX "exit", exit_after_last_thread, NULL, &error))
        notice("%s", error.text);
}

/* The destructor of a thread's key runs at pthread_exit, and not when main returns. */
static void at_end_of_main_thread(void *process)
{
    /* A forked child has the key, and none of our threads. */
    if (*(pid_t *)process != getpid())
        return;
    pthread_sigmask(SIG_SETMASK, NULL, &threads.main_mask);
    threads.main_has_ended = true;
    start_watcher_if_needed();
}

void watch_main_thread(void)
{
    static pthread_key_t key;
    static pid_t process;
    if (thread_id() != (uint32_t)getpid() || (!process && pthread_key_create(&key, at_end_of_main_thread)))
        return;
    process = getpid();
    pthread_setspecific(key, &process);
    watch_this_thread();
}

void expect_own_threads(void)
{
    threads.has_own_threads = true;
    start_watcher_if_needed();
}
