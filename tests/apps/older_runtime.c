/*
 * A runtime as before CANN 9.1, which takes itself apart at exit and must not be tracking tasks by then. The argument
 * says how the program ends: return, thread (exit from another thread), or locked (exit under the runtime's lock).
 */
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>

#include "common/bytes.h"
#include "tools/sim/profapi.h"

enum { RUNTIME_MODULE = 7, HCCL_MODULE = 3, TYPE_AT = 280, START = 1, STOP = 2 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool is_tracking, is_exiting;

static int32_t obey(uint32_t kind, void *command, uint32_t length)
{
    (void)kind;
    (void)length;
    uint32_t type = load_u32(command, TYPE_AT);
    pthread_mutex_lock(&lock);
    if (type == START || type == STOP)
        is_tracking = type == START;
    pthread_mutex_unlock(&lock);
    return 0;
}

static int32_t obey_as_hccl(uint32_t kind, void *command, uint32_t length)
{
    (void)kind;
    (void)command;
    (void)length;
    if (is_exiting)
        abort();
    return 0;
}

static void take_apart(void)
{
    puts(is_tracking ? "tracking" : "stopped");
}

static void *open_device(void *unused)
{
    MsprofNotifySetDevice(0, 0, true);
    return unused;
}

static void *open_device_and_exit(void *unused)
{
    open_device(unused);
    is_exiting = true;
    exit(0);
}

static void run_thread(void *(*run)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, run, NULL);
    pthread_join(thread, NULL);
}

int main(int argc, char **argv)
{
    if (argc != 2 || MsprofRegisterCallback(RUNTIME_MODULE, obey) || MsprofRegisterCallback(HCCL_MODULE, obey_as_hccl))
        return 1;
    /* The end of this thread is no exit. */
    run_thread(open_device);
    puts(is_tracking ? "tracking" : "stopped");
    atexit(take_apart);
    if (strcmp(argv[1], "thread") == 0)
        run_thread(open_device_and_exit);
    if (strcmp(argv[1], "locked") == 0)
        pthread_mutex_lock(&lock);
    is_exiting = true;
    return 0;
}
