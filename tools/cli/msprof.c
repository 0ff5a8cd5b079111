#include "tools/cli/msprof.h"

#include <string.h>

#include "tools/cli/command.h"

const char *msprof_value(const struct msprof_line *line, const char *name)
{
    for (int i = line->flag_count; i-- > 0;)
        if (strcmp(line->flags[i].name, name) == 0)
            return line->flags[i].value;
    return NULL;
}

int msprof_failure(const struct error *error)
{
    failure(error);
    return MSPROF_FAILED;
}
