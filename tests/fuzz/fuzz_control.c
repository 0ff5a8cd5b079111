/*
 * Sends the input to the collector's control thread, over a socket in the scratch folder. The job behind the socket is
 * the stand-in below, since a real one would write wherever the input's settings say.
 */
#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "collector/control.h"
#include "collector/control_socket.h"
#include "collector/job.h"
#include "collector/session.h"
#include "tests/fuzz/fuzz.h"

static atomic_bool runs;
static const struct path capture = {"/capture"};

bool session_enter(void)
{
    return true;
}

void session_leave(void)
{
}

bool session_runs(enum owner owner)
{
    return owner == OWNER_JOB && runs;
}

const struct path *session_capture(enum owner owner)
{
    REQUIRE(session_runs(owner), "asked for the folder of a capture that does not run");
    return &capture;
}

int session_stop(enum owner owner, struct path *folder)
{
    *folder = *session_capture(owner);
    runs = false;
    return 0;
}

uint64_t session_open_devices(void)
{
    return 1;
}

bool job_is_controlled(void)
{
    return true;
}

int job_start_window(const char *settings, size_t length)
{
    static struct options options;
    REQUIRE(!runs, "started twice");
    options_init(&options);
    runs = settings_read(&options, DIALECT_LAUNCHER, "fuzz", settings, length) >= 0;
    return runs ? 0 : -1;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    enum { MESSAGE_LIMIT = 16 }; /* so that the answers fit the socket's buffer */
    struct error error;
    struct path home = scratch_path("");
    runs = false;
    setenv("HOME", home.text, true);
    REQUIRE(!control_listen(&error), "%s", error.text);
    int socket = control_connect((uint64_t)getpid(), &error);
    REQUIRE(socket >= 0, "%s", error.text);
    control_send(socket, data,
                 MIN(size, sizeof(struct control_greeting) + MESSAGE_LIMIT * sizeof(struct control_message)));
    shutdown(socket, SHUT_WR);
    /* libFuzzer's timer interrupts the waiting. */
    struct control_message answer;
    REQUIRE(TEMP_FAILURE_RETRY(recv(socket, &answer, sizeof answer, 0)) == sizeof answer &&
                answer.type == CONTROL_GREETED,
            "no greeting came back");
    for (char rest[PATH_MAX]; TEMP_FAILURE_RETRY(recv(socket, rest, sizeof rest, 0)) > 0;)
        continue;
    close(socket);
    return 0;
}
