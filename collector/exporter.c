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
#include "common/bytes.h"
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

/* The program that was built or installed with this library. */
static bool find_own_program(struct path *program)
{
    static const char *const places[] = {"../bin", "../../bin"};
    Dl_info self;
    struct path library;
    if (!dladdr(&pending, &self) || !realpath(self.dli_fname, library.text))
        return false;
    int folder_length = (int)(path_name(library.text) - library.text);
    for (size_t i = 0; i < COUNT_OF(places); i++) {
        struct error ignored;
        if (path_format(program, &ignored, "%.*s%s/" PROGRAM, folder_length, library.text, places[i]) == 0 &&
            access(program->text, X_OK) == 0)
            return true;
    }
    return false;
}

/* The application's stdin and stdout may be data, so the export gets neither. It speaks where our notices go. */
static void set_standard_streams(posix_spawn_file_actions_t *files)
{
    posix_spawn_file_actions_addopen(files, STDIN_FILENO, "/dev/null", O_RDONLY, 0);
    if (!stderr_takes_messages())
        posix_spawn_file_actions_addopen(files, STDERR_FILENO, "/dev/null", O_WRONLY, 0);
    posix_spawn_file_actions_adddup2(files, STDERR_FILENO, STDOUT_FILENO);
}

/* The application's signal mask is its own affair. Returns an errno value. */
static int spawn(pid_t *child, char *const argv[])
{
    posix_spawn_file_actions_t files;
    posix_spawnattr_t attributes;
    sigset_t none;
    sigemptyset(&none);
    posix_spawn_file_actions_init(&files);
    set_standard_streams(&files);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &none);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
    int result = posix_spawnp(child, argv[0], &files, &attributes, argv, environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&files);
    return result;
}

static void export_one(struct path *program, struct pending *export)
{
    char *format = export->with_database ? "--format=csv,json,db" : NULL;
    char *argv[] = {program->text, "export", export->capture, format, NULL};
    pid_t child;
    errno = spawn(&child, argv);
    if (errno) {
        struct error error;
        error_errno(&error, "cannot run %s", program->text);
        notice("%s; export the capture with: " PROGRAM " export %s", error.text, export->capture);
        return;
    }
    while (waitpid(child, NULL, 0) < 0 && errno == EINTR)
        continue;
}

void exporter_run(void)
{
    if (!pending)
        return;
    struct path program;
    if (!find_own_program(&program))
        program = (struct path){PROGRAM}; /* on PATH */
    while (pending) {
        struct pending *export = pending;
        pending = export->next;
        export_one(&program, export);
        free(export);
    }
}
