/* As much of HCCL and of ACL's memory as a first collective needs. The host's memory stands for the devices'. */
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "tools/sim/reports.h"

enum { RANK_LIMIT = 8, HCCL_INT32 = 2, HCCL_SUM = 0, HCCL_BAD_ARGUMENT = 1, HCCL_UNSUPPORTED = 5, NO_MEMORY = 207001 };

/* The process has one group. A communicator is the address of its rank's input. */
static struct {
    pthread_barrier_t all_ranks;
    uint32_t rank_count;
    const int32_t *inputs[RANK_LIMIT];
} group;

int aclrtMalloc(void **memory, size_t bytes, int policy)
{
    (void)policy;
    *memory = malloc(bytes);
    return *memory ? 0 : NO_MEMORY;
}

int aclrtFree(void *memory)
{
    free(memory);
    return 0;
}

int aclrtMemcpy(void *to, size_t room, const void *from, size_t bytes, int direction)
{
    (void)direction;
    if (bytes > room)
        vnpu_violation("a copy is larger than its destination");
    memcpy(to, from, bytes);
    return 0;
}

/* Every call here has run when it returns. */
int aclrtSynchronizeStream(void *stream)
{
    (void)stream;
    return 0;
}

int HcclCommInitAll(uint32_t count, const int32_t *devices, void **communicators)
{
    if (count == 0 || count > RANK_LIMIT)
        return HCCL_BAD_ARGUMENT;
    for (uint32_t rank = 0; rank < count; rank++) {
        if (rt_driver_id(devices[rank]) < 0)
            return HCCL_BAD_ARGUMENT;
        communicators[rank] = &group.inputs[rank];
    }
    group.rank_count = count;
    pthread_barrier_init(&group.all_ranks, NULL, count);
    rt_load_hccl();
    return 0;
}

int HcclCommDestroy(void *communicator)
{
    (void)communicator;
    return 0;
}

int HcclAllReduce(const void *input, void *output, uint64_t count, int type, int operation, void *communicator,
                  void *stream)
{
    if (type != HCCL_INT32 || operation != HCCL_SUM || input == output)
        return HCCL_UNSUPPORTED;
    uint32_t rank = (uint32_t)((const int32_t **)communicator - group.inputs);
    group.inputs[rank] = input;
    pthread_barrier_wait(&group.all_ranks);
    int32_t *sums = memset(output, 0, count * sizeof *sums);
    for (uint32_t other = 0; other < group.rank_count; other++)
        for (uint64_t i = 0; i < count; i++)
            sums[i] += group.inputs[other][i];
    pthread_barrier_wait(&group.all_ranks);
    struct rt_collective collective = {
        .group = "hccl_world_group",
        .algorithm = "RING-RING",
        .rank = rank,
        .ranks = group.rank_count,
        .elements = count * sizeof *sums / sizeof(uint16_t),
    };
    rt_run_collective(&collective, stream);
    return 0;
}
