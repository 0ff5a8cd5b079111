/*
 * How the collector tells `npuprof record` or our msprof that a capture could not be written. The output folder cannot
 * carry that news, so it goes to a datagram socket that has no file.
 */
#ifndef COLLECTOR_LAUNCHER_H
#define COLLECTOR_LAUNCHER_H

#include "collector/options.h"

/* For the launcher. Returns the socket, or -1, and gives the name to hand to the collector. */
int launcher_listen(char name[LAUNCHER_SOCKET_BYTES]);
/* Gives the first fault that a process of this user has sent. Returns false if there is none; it does not wait. */
bool launcher_receive_fault(int listener, struct error *fault);

/* For the collector. It does nothing unless such a launcher waits for the capture. */
void launcher_send_fault(const struct options *options, const struct error *fault);

#endif
