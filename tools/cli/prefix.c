#include "tools/cli/prefix.h"

#include <stdlib.h>

#include "common/bytes.h"

int find_collector(struct path *library, struct error *error)
{
    /* The last is for msprof, which lives in npuprof/tools/profiler/bin below the libraries. */
    static const char *const places[] = {"lib", "lib64", "lib/x86_64-linux-gnu", "lib/aarch64-linux-gnu", "../../.."};
    struct path prefix;
    if (!realpath("/proc/self/exe", prefix.text))
        return error_errno(error, "cannot find this program's own file");
    /* From PREFIX/bin/PROGRAM to PREFIX. */
    for (int i = 0; i < 2 && strchr(prefix.text, '/'); i++)
        *strrchr(prefix.text, '/') = '\0';
    for (size_t i = 0; i < COUNT_OF(places); i++)
        if (!path_format(library, error, "%s/%s/" COLLECTOR_LIBRARY, prefix.text, places[i]) && is_file(library->text))
            return 0;
    return error_set(error, "%s/lib/" COLLECTOR_LIBRARY " is missing", prefix.text);
}
