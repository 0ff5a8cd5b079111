/* An application on a machine that has CANN but no driver. */
#include <stdio.h>

#include "tools/sim/profapi.h"

int main(void)
{
    const uint64_t call[5] = {0x5A5A | 20000u << 16, 1, MsprofSysCycleTime(), MsprofSysCycleTime() + 1000};
    if (MsprofInit(0xFF, NULL, 0) || MsprofNotifySetDevice(0, 0, true) || MsprofReportApi(1, call) || MsprofFinalize())
        return 1;
    puts("done");
    return 0;
}
