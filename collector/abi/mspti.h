/*
 * mspti, the vendor's tracing interface. It hooks the calls of libprofapi.so and starts the components itself. Since
 * the collector has taken those calls, it serves the hooks too.
 */
#ifndef COLLECTOR_ABI_MSPTI_H
#define COLLECTOR_ABI_MSPTI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef int32_t call_hook(uint32_t aging, const void *record);
typedef int32_t sized_hook(uint32_t aging, const void *record, uint32_t length);
typedef int32_t type_hook(uint16_t level, uint32_t type, const char *name, size_t length);
typedef uint64_t string_hook(const char *text, size_t length);

/* Each is NULL until mspti sets it. */
extern struct mspti_hooks {
    call_hook *_Atomic api, *_Atomic event;
    sized_hook *_Atomic compact, *_Atomic additional;
    type_hook *_Atomic type;
    string_hook *_Atomic string;
} mspti_hooks __attribute__((visibility("hidden")));

/* mspti answers an opening with a start command, so the caller must not have the session's turn. */
void mspti_tell_device(uint32_t device, bool is_open);

#endif
