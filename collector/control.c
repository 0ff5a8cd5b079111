#include "collector/control.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channels/threads.h"
#include "collector/control_socket.h"
#include "collector/job.h"
#include "collector/session.h"
#include "common/bytes.h"

enum { CLIENT_LIMIT = 8, TRANSFER_TIMEOUT_S = 2 };

static struct {
    bool listens;
    pid_t pid;
    struct path path, last_capture;
    struct pollfd sockets[1 + CLIENT_LIMIT]; /* the listener, then the clients; -1 where there is none */
    struct client {
        bool greeted, detaches, has_started;
        struct control_greeting greeting;
    } * clients;
} control;

static enum control_status start(struct client *client)
{
    if (session_runs(OWNER_JOB))
        return CONTROL_RUNNING;
    if (!session_open_devices() && !client->detaches)
        return CONTROL_NO_DEVICE;
    if (job_start_window(client->greeting.settings, strnlen(client->greeting.settings, client->greeting.length)))
        return CONTROL_FAILED;
    client->has_started = true;
    return CONTROL_DONE;
}

static enum control_status stop(void)
{
    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        control.clients[i].has_started = false;
    if (!session_runs(OWNER_JOB))
        return CONTROL_NOT_RUNNING;
    session_stop(OWNER_JOB, &control.last_capture);
    return *control.last_capture.text ? CONTROL_DONE : CONTROL_FAILED;
}

static enum control_status obey(struct client *client, enum control_type type)
{
    if (!session_enter())
        return CONTROL_FAILED;
    enum control_status status = CONTROL_FAILED;
    if (type == CONTROL_START && job_is_controlled()) {
        status = start(client);
    } else if (type == CONTROL_STOP) {
        status = stop();
    } else if (type == CONTROL_QUIT) {
        status = client->has_started && !client->detaches ? stop() : CONTROL_DONE;
    } else if (type == CONTROL_STATUS) {
        client->detaches = true;
        status = session_runs(OWNER_JOB) ? CONTROL_RUNNING : CONTROL_NOT_RUNNING;
        if (status == CONTROL_RUNNING)
            control.last_capture = *session_capture(OWNER_JOB);
    }
    session_leave();
    return status;
}

/* Returns false to hang up. */
static bool serve(int socket, struct client *client)
{
    struct control_message message = {CONTROL_GREETED, CONTROL_DONE};
    if (!client->greeted) {
        client->greeted = control_receive(socket, &client->greeting, sizeof client->greeting) &&
                          client->greeting.length <= sizeof client->greeting.settings;
        message.status = client->greeted ? CONTROL_DONE : CONTROL_FAILED;
        return control_send(socket, &message, sizeof message) && client->greeted;
    }
    if (!control_receive(socket, &message, sizeof message))
        return false;
    struct control_message answer = {message.type + 1, obey(client, message.type)};
    return control_send(socket, &answer, sizeof answer) && message.type != CONTROL_QUIT &&
           (message.type != CONTROL_STATUS || control_send(socket, &control.last_capture, sizeof control.last_capture));
}

static void admit(void)
{
    int socket = control_accept(control.sockets[0].fd);
    if (socket < 0) {
        sleep_ns(100 * MILLISECOND_NS); /* out of descriptors, the listener would stay readable */
        return;
    }
    struct timeval timeout = {.tv_sec = TRANSFER_TIMEOUT_S};
    setsockopt(socket, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(socket, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    for (size_t i = 0; i < CLIENT_LIMIT; i++) {
        if (control.sockets[1 + i].fd < 0) {
            control.sockets[1 + i].fd = socket;
            control.clients[i] = (struct client){0};
            return;
        }
    }
    close(socket);
}

static void *run_control(void *unused)
{
    (void)unused;
    while (!(control.sockets[0].revents & POLLNVAL)) {
        if (poll(control.sockets, COUNT_OF(control.sockets), -1) < 0)
            continue;
        for (size_t i = 0; i < CLIENT_LIMIT; i++) {
            struct pollfd *socket = &control.sockets[1 + i];
            if (socket->revents && !serve(socket->fd, &control.clients[i])) {
                obey(&control.clients[i], CONTROL_QUIT);
                close(socket->fd);
                socket->fd = -1;
            }
        }
        if (control.sockets[0].revents)
            admit();
    }
    return NULL;
}

static void remove_socket(void)
{
    if (getpid() == control.pid)
        unlink(control.path.text);
}

/* A child that outlives the job would keep the name alive, with nobody to answer. */
static void close_in_child(void)
{
    if (control.listens)
        close(control.sockets[0].fd);
    control.listens = false;
}

int control_listen(struct error *error)
{
    if (control.listens)
        return 0;
    if (!control.clients && !(control.clients = calloc(CLIENT_LIMIT, sizeof *control.clients)))
        return error_no_memory(error);
    const char *key_text = getenv("DYNAMIC_PROFILING_KEY_PID");
    uint64_t key;
    control.pid = getpid();
    int listener = key_text && parse_u64(key_text, &key) ? control_bind(key, &control.path, error) : -1;
    if (listener < 0 && (listener = control_bind(control.pid, &control.path, error)) < 0)
        return error_wrap(error, "cannot listen for npuprof ctl");
    for (size_t i = 0; i < COUNT_OF(control.sockets); i++)
        control.sockets[i] = (struct pollfd){i ? -1 : listener, POLLIN, 0};
    if (thread_start("npuprof-control", run_control, NULL, error)) {
        close(listener);
        remove_socket();
        return -1;
    }
    control.listens = true;
    atexit(remove_socket);
    pthread_atfork(NULL, NULL, close_in_child);
    return 0;
}
