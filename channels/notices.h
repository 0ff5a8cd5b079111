/* The collector's messages on the application's stderr. */
#ifndef CHANNELS_NOTICES_H
#define CHANNELS_NOTICES_H

#include <stdbool.h>

#include "common/error.h"

/* One line on stderr, past stdio and its locks. */
void notice(const char *format, ...) PRINTF_LIKE(1);

/* For a thread that cannot reach the application's stderr: from now on its notices wait for notices_print. */
void notices_defer(void);
/* Prints the notices that wait. */
void notices_print(void);

/* False if the application has closed its stderr, or has since got that number for a file of data. */
bool stderr_takes_messages(void);

/* Empties `copy`, which then gets this thread's next notice too. NULL withdraws it. */
void notice_copy_next(struct error *copy);
/* Counts as this thread's next notice, but is not printed: another thread has told of it. */
void notice_recall(const struct error *message);

#endif
