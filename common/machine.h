/* What this process may use of the machine, cgroup limits included, and running work on its cores. */
#ifndef COMMON_MACHINE_H
#define COMMON_MACHINE_H

#include <stddef.h>

unsigned machine_cores(void);
size_t machine_memory_bytes(void);
/* The part of this process's resident memory that files back. */
size_t resident_file_bytes(void);
/* The most memory that this program has had resident; 0 if that is unknown. */
size_t peak_resident_bytes(void);
/* The threads to use, of so many that are wanted or else of the cores: each has buffers beside the memory limit. */
unsigned jobs_within(unsigned wanted, size_t memory_limit);

/*
 * Calls work(context, i) for every i below count, starting them in order on up to `jobs` threads, the caller's
 * included. After a call returns non-zero no further one starts, and the result is -1.
 */
int parallel_for(unsigned jobs, size_t count, int (*work)(void *context, size_t index), void *context);

#endif
