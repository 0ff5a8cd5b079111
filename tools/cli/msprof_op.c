/* msprof op: the vendor's profiler of single kernels is a program of its own, to which msprof only hands over. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "common/bytes.h"
#include "common/files.h"
#include "tools/cli/msprof.h"

/* ASCEND_TOOLKIT_HOME is where the vendor looks. It may name our own folder, and CANN's set_env.sh sets both. */
static const char *const toolkit_variables[] = {"ASCEND_TOOLKIT_HOME", "ASCEND_HOME_PATH"};

static bool find_in_toolkit(struct path *program)
{
    struct error ignored;
    for (size_t i = 0; i < COUNT_OF(toolkit_variables); i++) {
        const char *toolkit = getenv(toolkit_variables[i]);
        if (toolkit && *toolkit && path_format(program, &ignored, "%s/tools/msopt/bin/msopprof", toolkit) == 0 &&
            is_file(program->text))
            return true;
    }
    return false;
}

int msprof_op(char **words)
{
    struct path program;
    struct error error;
    if (!find_in_toolkit(&program))
        program = (struct path){"msopprof"};
    words[0] = program.text;
    execvp(program.text, words);
    if (errno == ENOENT && !is_file(program.text))
        error_write(
            &error, 0,
            "`msprof op` needs the vendor's msopprof, which is not installed in ASCEND_TOOLKIT_HOME, in "
            "ASCEND_HOME_PATH or on PATH; the nearest of ours is `npuprof record --aic-metrics all -- PROGRAM`");
    else
        error_write(&error, errno, "cannot run %s", program.text);
    words[0] = NULL;
    return msprof_failure(&error);
}
