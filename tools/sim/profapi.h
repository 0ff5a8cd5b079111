/* The entry points of libprofapi.so that the simulated components call. */
#ifndef TOOLS_SIM_PROFAPI_H
#define TOOLS_SIM_PROFAPI_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#pragma GCC visibility push(default)
int32_t MsprofRegisterCallback(uint32_t module, int32_t (*callback)(uint32_t kind, void *data, uint32_t length));
int32_t MsprofInit(uint32_t kind, void *data, uint32_t length);
int32_t MsprofFinalize(void);
int32_t MsprofNotifySetDevice(uint32_t chip, uint32_t device, bool open);
int32_t MsprofReportApi(uint32_t aging, const void *record);
int32_t MsprofReportEvent(uint32_t aging, const void *record);
int32_t MsprofReportCompactInfo(uint32_t aging, const void *record, uint32_t length);
int32_t MsprofReportAdditionalInfo(uint32_t aging, const void *record, uint32_t length);
int32_t MsprofReportData(uint32_t module, uint32_t operation, void *data, uint32_t length);
int32_t MsprofRegTypeInfo(uint16_t level, uint32_t type, const char *name);
int32_t MsprofSetDeviceIdByGeModelIdx(uint32_t model, uint32_t device);
uint64_t MsprofGetHashId(const char *text, size_t length);
uint64_t MsprofSysCycleTime(void);
bool MsprofHostFreqIsEnable(void);

int32_t ProfAclInit(uint32_t kind, const char *folder, uint32_t length);
int32_t ProfAclStart(uint32_t kind, const void *config);
int32_t ProfAclStop(uint32_t kind, const void *config);
int32_t ProfAclFinalize(uint32_t kind);
#pragma GCC visibility pop

#endif
