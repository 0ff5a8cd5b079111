/* The program with which selftest tries a collective: an all-reduce over two devices, through CANN's own HCCL. */
#ifndef TOOLS_CLI_SELFTEST_COLLECTIVE_H
#define TOOLS_CLI_SELFTEST_COLLECTIVE_H

#include "common/error.h"

/* `library` is HCCL's. Fails if a call does, or if the sum is wrong. */
int run_collective(const char *library, struct error *error);

#endif
