/* The job's end of the control socket. */
#ifndef COLLECTOR_CONTROL_H
#define COLLECTOR_CONTROL_H

#include "common/error.h"

/* Listens from the first call until the process exits. */
int control_listen(struct error *error);

#endif
