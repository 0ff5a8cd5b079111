/*
 * Two threads serve the socket. One holds its descriptors, out of the application's reach. It hands each command to the
 * other, since starting and stopping call CANN and the driver, which need the application's descriptors.
 */
#include "collector/control.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "channels/descriptors.h"
#include "channels/threads.h"
#include "collector/control_socket.h"
#include "collector/job.h"
#include "collector/session.h"
#include "common/bytes.h"

enum { CLIENT_LIMIT = 8, TRANSFER_TIMEOUT_S = 2, RECHECK_MS = 1000 };

struct client {
    struct held_file socket;
    bool greeted, detaches, has_started;
    struct control_greeting greeting;
};

static struct {
    bool listens, has_command_thread, has_own_table;
    pid_t pid;
    uint64_t key; /* in the socket's name */
    struct path path, last_capture;
    struct held_file listener;
    struct client *clients;

    /* The bells pass these back and forth, so that one thread at a time uses them. */
    struct bell bound, commanded, obeyed;
    struct error bind_error;
    int bind_result;
    struct client *commander;
    enum control_type command;
    enum control_status status;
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
    if (!*control.last_capture.text)
        return CONTROL_FAILED;
    return CONTROL_DONE;
}

static enum control_status tell_status(struct client *client)
{
    client->detaches = true;
    if (!session_runs(OWNER_JOB))
        return CONTROL_NOT_RUNNING;
    control.last_capture = *session_capture(OWNER_JOB);
    return CONTROL_RUNNING;
}

static enum control_status obey(struct client *client, enum control_type command)
{
    switch (command) {
    case CONTROL_START:
        if (!job_is_controlled())
            return CONTROL_FAILED;
        return start(client);
    case CONTROL_STOP:
        return stop();
    case CONTROL_QUIT:
        /* As with the vendor's client, a capture ends with the connection that started it. */
        if (client->has_started && !client->detaches)
            return stop();
        return CONTROL_DONE;
    case CONTROL_STATUS:
        return tell_status(client);
    default:
        return CONTROL_FAILED;
    }
}

static void *run_commands(void *unused)
{
    (void)unused;
    for (;;) {
        bell_wait(&control.commanded, NEVER_NS);
        control.status = CONTROL_FAILED;
        if (session_enter()) {
            control.status = obey(control.commander, control.command);
            session_leave();
        }
        bell_ring(&control.obeyed);
    }
    return NULL;
}

static enum control_status pass_command(struct client *client, enum control_type command)
{
    control.commander = client;
    control.command = command;
    bell_ring(&control.commanded);
    bell_wait(&control.obeyed, NEVER_NS);
    return control.status;
}

static bool send_to(const struct client *client, const void *bytes, size_t length)
{
    return file_is_held(&client->socket) && control_send(client->socket.fd, bytes, length);
}

static bool receive_from(const struct client *client, void *bytes, size_t length)
{
    return file_is_held(&client->socket) && control_receive(client->socket.fd, bytes, length);
}

static bool greet(struct client *client)
{
    client->greeted = receive_from(client, &client->greeting, sizeof client->greeting) &&
                      client->greeting.length <= sizeof client->greeting.settings;
    struct control_message answer = {.type = CONTROL_GREETED, .status = CONTROL_FAILED};
    if (client->greeted)
        answer.status = CONTROL_DONE;
    return send_to(client, &answer, sizeof answer) && client->greeted;
}

/* Returns false to hang up. */
static bool serve(struct client *client)
{
    if (!client->greeted)
        return greet(client);
    struct control_message message;
    if (!receive_from(client, &message, sizeof message))
        return false;
    struct control_message answer = {.type = message.type + 1, .status = pass_command(client, message.type)};
    if (!send_to(client, &answer, sizeof answer))
        return false;
    if (message.type == CONTROL_STATUS)
        return send_to(client, &control.last_capture, sizeof control.last_capture);
    return message.type != CONTROL_QUIT;
}

static void admit(void)
{
    struct held_file socket = file_hold(control_accept(control.listener.fd));
    if (socket.fd < 0) {
        sleep_ns(100 * MILLISECOND_NS); /* out of descriptors, the listener would stay readable */
        return;
    }
    struct timeval timeout = {.tv_sec = TRANSFER_TIMEOUT_S};
    setsockopt(socket.fd, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof timeout);
    setsockopt(socket.fd, SOL_SOCKET, SO_SNDTIMEO, &timeout, sizeof timeout);
    for (size_t i = 0; i < CLIENT_LIMIT; i++) {
        if (control.clients[i].socket.fd < 0) {
            control.clients[i] = (struct client){.socket = socket};
            return;
        }
    }
    file_release(&socket);
}

/* Takes the name of the job's key if that is free, and else that of this process. */
static int bind_listener(struct error *error)
{
    int fd = control_bind(control.key, &control.path, error);
    if (fd < 0 && control.key != (uint64_t)control.pid)
        fd = control_bind(control.pid, &control.path, error);
    if (fd < 0)
        return error_wrap(error, "cannot listen for npuprof ctl");
    control.listener = file_hold(fd);
    return 0;
}

static void serve_next_events(void)
{
    struct pollfd sockets[CLIENT_LIMIT + 1], *listener = &sockets[CLIENT_LIMIT];
    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        sockets[i] = (struct pollfd){.fd = control.clients[i].socket.fd, .events = POLLIN};
    *listener = (struct pollfd){.fd = control.listener.fd, .events = POLLIN};
    /* Nothing wakes a poll when the application closes the listener under it, if it can. */
    int timeout_ms = control.has_own_table ? -1 : RECHECK_MS;
    if (poll(sockets, COUNT_OF(sockets), timeout_ms) < 0)
        return;
    for (size_t i = 0; i < CLIENT_LIMIT; i++) {
        struct client *client = &control.clients[i];
        if (sockets[i].revents && !serve(client)) {
            pass_command(client, CONTROL_QUIT);
            file_release(&client->socket);
        }
    }
    if (listener->revents && file_is_held(&control.listener))
        admit();
}

static void *run_socket(void *unused)
{
    (void)unused;
    control.has_own_table = descriptors_leave_application();
    int result = bind_listener(&control.bind_error);
    control.bind_result = result;
    bell_ring(&control.bound);
    while (result == 0) {
        serve_next_events();
        struct error error;
        if (!file_is_held(&control.listener) && bind_listener(&error)) {
            notice("%s", error.text);
            break;
        }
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
        file_release(&control.listener);
    control.listens = false;
}

static int start_command_thread(struct error *error)
{
    if (control.has_command_thread)
        return 0;
    control.clients = calloc(CLIENT_LIMIT, sizeof *control.clients);
    if (!control.clients)
        return error_no_memory(error);
    for (size_t i = 0; i < CLIENT_LIMIT; i++)
        control.clients[i].socket = NO_FILE;
    bell_init(&control.bound);
    bell_init(&control.commanded);
    bell_init(&control.obeyed);
    if (thread_start("npuprof-control", run_commands, NULL, error)) {
        free(control.clients);
        return -1;
    }
    control.has_command_thread = true;
    return 0;
}

int control_listen(struct error *error)
{
    if (control.listens)
        return 0;
    control.pid = getpid();
    const char *key = getenv("DYNAMIC_PROFILING_KEY_PID");
    if (!key || !parse_u64(key, &control.key))
        control.key = control.pid;
    if (start_command_thread(error) || thread_start("npuprof-socket", run_socket, NULL, error))
        return -1;
    bell_wait(&control.bound, NEVER_NS);
    if (control.bind_result) {
        *error = control.bind_error;
        return -1;
    }
    control.listens = true;
    atexit(remove_socket);
    pthread_atfork(NULL, NULL, close_in_child);
    return 0;
}
