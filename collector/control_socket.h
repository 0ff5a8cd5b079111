/*
 * The Unix socket over which a running job is started and stopped, and its messages. The name and the protocol are
 * those of the vendor's `msprof --dynamic`. Both ends refuse a peer of another user.
 *
 * The client sends a greeting, then messages; each is answered by a message whose type is one higher.
 */
#ifndef COLLECTOR_CONTROL_SOCKET_H
#define COLLECTOR_CONTROL_SOCKET_H

#include <stdbool.h>
#include <stdint.h>

#include "common/files.h"

#define CONTROL_SOCKET_PREFIX "dynamic_profiling_socket_"

struct control_greeting {
    uint32_t length;
    char settings[4096]; /* in the launcher's dialect */
};

enum control_type {
    CONTROL_GREETED = 0,
    CONTROL_START = 1,
    CONTROL_STOP = 3,
    CONTROL_QUIT = 5,
    /* Ours. Its answer is followed by a struct path: the running capture, or the last. It also makes the client's
     * start outlast its connection. */
    CONTROL_STATUS = 101,
};

enum control_status { CONTROL_DONE, CONTROL_FAILED, CONTROL_RUNNING, CONTROL_NO_DEVICE, CONTROL_NOT_RUNNING };

struct control_message {
    uint32_t type, status;
};

/* The folder of the sockets: the user's home. */
int control_folder(struct path *folder, struct error *error);
/* Each returns a socket, or -1 with errno set. */
int control_connect(uint64_t pid, struct error *error);
/* Fails with EADDRINUSE if a live process has that name. `path` is what to unlink at the end. */
int control_bind(uint64_t pid, struct path *path, struct error *error);
int control_accept(int listener);

bool control_send(int socket, const void *bytes, size_t length);
bool control_receive(int socket, void *bytes, size_t length);

#endif
