#include "tools/cli/msprof.h"

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "tools/cli/command.h"

const char *msprof_value(const struct msprof_line *line, const char *name)
{
    for (int i = line->flag_count; i-- > 0;)
        if (strcmp(line->flags[i].name, name) == 0)
            return line->flags[i].value;
    return NULL;
}

bool msprof_value_is(const struct msprof_line *line, const char *name, const char *word)
{
    const char *value = msprof_value(line, name);
    return value && strcasecmp(value, word) == 0;
}

int msprof_choice(const struct msprof_line *line, const char *name, const char *usual, const char *other,
                  struct error *error)
{
    const char *value = msprof_value(line, name);
    if (!value || strcasecmp(value, usual) == 0)
        return 0;
    if (strcasecmp(value, other) == 0)
        return 1;
    return error_set(error, "--%s is '%.100s', expected %s or %s", name, value, usual, other);
}

int msprof_failure(const struct error *error)
{
    failure(error);
    return MSPROF_FAILED;
}

void msprof_warn(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs("[WARNING] ", stdout);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
}

void msprof_print_closing(const char *folder)
{
    char resolved[PATH_MAX];
    if (realpath(folder, resolved))
        folder = resolved;
    puts("[INFO] Profiling finished.");
    printf("[INFO] Process profiling data complete. Data is saved in %s\n", folder);
}
