/* What the files of the exported functions share. Their callers have declarations of their own. */
#ifndef COLLECTOR_ABI_ABI_H
#define COLLECTOR_ABI_ABI_H

#include <stdatomic.h>

#include "channels/threads.h"

#pragma GCC diagnostic ignored "-Wmissing-prototypes"
#pragma GCC diagnostic ignored "-Wunused-parameter"

#define EXPORT __attribute__((visibility("default")))
#define EXPORT_ALIAS(name, of) EXPORT __typeof__(of)(name) __attribute__((alias(#of)))

/* What the calls that are not aclprof's give for a wrong argument. */
enum { FAILED = -1 };

enum acl_status {
    ACL_OK = 0,
    ACL_BAD_ARGUMENT = 100000,
    ACL_SECOND_INIT = 100002,
    ACL_BAD_PATH = 100003,
    ACL_BAD_CONFIG = 100010,
    ACL_ALREADY_RUNNING = 100042,
    ACL_UNSUPPORTED = 200006,
    ACL_FAILED = 500005,
};

/* Says once that the function which it stands in does nothing. */
#define TELL_UNSUPPORTED()                           \
    do {                                             \
        static atomic_flag told = ATOMIC_FLAG_INIT;  \
        if (!atomic_flag_test_and_set(&told))        \
            notice("%s is not supported", __func__); \
    } while (0)

#endif
