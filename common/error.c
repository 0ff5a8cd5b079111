#include "common/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append(struct error *error, const char *cause)
{
    size_t length = strlen(error->text);
    snprintf(error->text + length, sizeof error->text - length, ": %.*s", (int)(sizeof error->text - 3), cause);
}

/* Paths and values come from users' files, and must neither break the line nor drive the terminal. */
static void keep_to_one_line(struct error *error)
{
    for (char *c = error->text; *c; c++)
        if ((unsigned char)*c < ' ' || *c == 0x7f)
            *c = '?';
}

/* A negative errno_value stands for the present errno. */
void error_write(struct error *error, int errno_value, const char *format, ...)
{
    int saved = errno;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    if (errno_value) {
        char buffer[128];
        append(error, strerror_r(errno_value < 0 ? saved : errno_value, buffer, sizeof buffer));
    }
    keep_to_one_line(error);
    errno = saved;
}

void error_prepend(struct error *error, const char *format, ...)
{
    struct error cause = *error;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->text, sizeof error->text, format, arguments);
    va_end(arguments);
    append(error, cause.text);
    keep_to_one_line(error);
}
