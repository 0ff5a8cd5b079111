/*
 * Temporary files that are never left behind. While one exists, SIGINT and SIGTERM only cancel the work, and the
 * process dies of the signal once the last is gone. What SIGKILL leaves, the next run removes.
 */
#ifndef COMMON_TEMPORARY_H
#define COMMON_TEMPORARY_H

#include "common/files.h"

/* For a program's main. Without it, as in the library, signals are the caller's and the next two only count. */
void temporary_catch_signals(void);
/* Call the first before a temporary file is made, and the second when it is gone. */
void temporary_hold(void);
void temporary_release(void);
/* Whether a signal is waiting for the temporary files to be removed. */
bool temporary_interrupted(void);

/* Removes what killed processes left of their new versions of `path`: see file_partial_path. */
void temporary_sweep_beside(const char *path);
/* file_replace, under all of the above. */
int temporary_replace(const char *path, const void *bytes, size_t length, struct error *error);

/* A private folder in $TMPDIR or /var/tmp. Its owner keeps it locked, so one without a lock is a dead process's. */
struct scratch {
    struct path path; /* "" if there is none */
    int lock;
};
/* Also removes the folders of dead processes. Returns -1 with errno set. */
int scratch_make(struct scratch *scratch);
void scratch_remove(struct scratch *scratch);

#endif
