#include "collector/exporter.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <spawn.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channels/threads.h"
#include "common/files.h"

#define PROGRAM "npuprof"

static struct pending {
    struct pending *next;
    bool with_database;
    char capture[];
} * pending;

void exporter_add(const char *capture, bool with_database)
{
    struct pending *added = calloc(1, sizeof *added + strlen(capture) + 1), **end = &pending;
    if (!added)
        return;
    added->with_database = with_database;
    memcpy(added->capture, capture, strlen(capture) + 1);
    while (*end)
        end = &(*end)->next;
    *end = added;
}

/* The program that was built or installed with this library; failing that, the one on PATH. */
static void find_program(struct path *program)
{
    static const char *const places[] = {"../bin", "../../bin"};
    Dl_info self;
    struct error ignored;
    struct path library;
    bool found = dladdr(&pending, &self) && realpath(self.dli_fname, library.text);
    for (size_t i = 0; found && i < sizeof places / sizeof *places; i++)
        if (!path_format(program, &ignored, "%.*s%s/" PROGRAM, (int)(path_name(library.text) - library.text),
                         library.text, places[i]) &&
            access(program->text, X_OK) == 0)
            return;
    *program = (struct path){PROGRAM};
}

/* The application's stdout may be data, and its signal mask is its own affair. Returns an errno value. */
static int spawn(pid_t *child, char *const argv[])
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    posix_spawn_file_actions_addopen(&files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (fcntl(STDERR_FILENO, F_GETFD) >= 0)
        posix_spawn_file_actions_adddup2(&files, STDERR_FILENO, STDOUT_FILENO);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int result = posix_spawnp(child, argv[0], &files, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return result;
}

void exporter_run(void)
{
    struct path program;
    if (pending)
        find_program(&program);
    for (struct pending *next; pending; pending = next) {
        char *argv[] = {program.text, "export", pending->capture,
                        pending->with_database ? "--format=csv,json,db" : NULL, NULL};
        struct error error;
        pid_t child;
        if ((errno = spawn(&child, argv))) {
            error_errno(&error, "cannot run %s", program.text);
            notice("%s; export the capture with: " PROGRAM " export %s", error.text, pending->capture);
        } else {
            while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
                continue;
        }
        next = pending->next;
        free(pending);
    }
}
