/*
 * Keeping our file descriptors apart from the application's. A daemon may close every descriptor at any moment and
 * then get the same numbers for files of its own, so no check before a write or a close is enough. Instead, the
 * threads that open files have a descriptor table of their own, which the application cannot reach.
 *
 * Such a thread must not call CANN, the driver or exit(): they need the application's descriptors.
 */
#ifndef CHANNELS_DESCRIPTORS_H
#define CHANNELS_DESCRIPTORS_H

#include <stdbool.h>
#include <sys/types.h>

/* Gives the calling thread an empty table, which the threads that it starts share. False if the system refuses. */
bool descriptors_leave_application(void);
/* Calls a function on a thread with its own table, and waits for it. Without a thread, it is called directly. */
void run_with_own_descriptors(void (*function)(void *argument), void *argument);

/*
 * A descriptor that stays open for long, and the file that it stands for. Where the system allows no table of our
 * own, this is the second best: it notices that the application took the number, unless that happens in the instant
 * between the check and the use.
 */
struct held_file {
    int fd; /* -1 for none */
    dev_t device;
    ino_t inode;
};

#define NO_FILE ((struct held_file){.fd = -1})

/* Takes a descriptor over. Gives NO_FILE for -1, and then leaves errno alone. */
struct held_file file_hold(int fd);
bool file_is_held(const struct held_file *file);
/* Closes it, unless the number is no longer ours. Returns 0, or -1 with errno set. */
int file_release(struct held_file *file);

#endif
