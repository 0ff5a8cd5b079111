/* Finding CANN, the vendor's toolkit, and its version. */
#ifndef COMMON_CANN_H
#define COMMON_CANN_H

#include "common/files.h"

/* The library through which CANN's components report to a profiler. */
#define PROFAPI_LIBRARY "libprofapi.so"

struct cann {
    struct path library; /* its libprofapi.so, without symbolic links; "" if there is no CANN */
    char version[64];    /* such as 8.5.0; "" if the installation does not say */
};

/*
 * Finds the CANN that this process has loaded, or else the one that a program would load: on LD_LIBRARY_PATH, in
 * ASCEND_HOME_PATH, or where it is installed by default. Returns false if there is none.
 */
bool cann_find(struct cann *cann);

#endif
