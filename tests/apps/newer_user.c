/* A program that is linked to the collector, and after it to a CANN with a function that the collector lacks. */
#include <dlfcn.h>
#include <stdio.h>

#include "npuprof/collector.h"
#include "tools/sim/profapi.h"

int MsprofOfALaterRelease(void);

int main(int argc, char **argv)
{
    void *library = dlopen("libprofapi.so", RTLD_NOW);
    int (*newer)(void) = dlsym(library, "MsprofOfALaterRelease");
    int32_t (*report)(uint32_t, const void *) = dlsym(library, "MsprofReportApi");
    const uint64_t call[5] = {0x5A5A | 20000u << 16, 1, MsprofSysCycleTime(), MsprofSysCycleTime() + 1000};
    if (argc != 2 || npuprof_start(argv[1]))
        return 1;
    printf("%d %d %d\n", MsprofOfALaterRelease(), newer(), report(1, call));
    return npuprof_stop();
}
