/* An application on the virtual NPU that does what its arguments say, in order: VERB or VERB=ARGUMENT. */
#ifndef TESTS_APPS_SCRIPTED_H
#define TESTS_APPS_SCRIPTED_H

#include <dlfcn.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "common/bytes.h"
#include "tools/sim/profapi.h"
#include "tools/sim/runtime.h"

struct verb {
    const char *name;
    void (*run)(const char *argument);
};

/* Each list ends with a row without a name. */
extern const struct verb producer_verbs[], profiling_verbs[], other_caller_verbs[], ending_verbs[], disk_verbs[],
    descriptor_verbs[], device_task_verbs[];

/* Like a framework, it aborts on any result but the expected one, which is 0 unless the verb `expect` came before. */
void check(int64_t result, const char *call);
#define CHECK(call) check(call, #call)

/* A function that only the preloaded collector has. */
void *preloaded(const char *name);
#define CALL(result, name, parameters)                                            \
    ((result(*) parameters)preloaded(name)) /* NOLINT(bugprone-macro-parentheses) \
                                             */

/* The numbers of an argument such as 4:1000. */
uint64_t number(const char *argument, int index);

#endif
