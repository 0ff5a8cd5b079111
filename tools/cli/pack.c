/* npuprof pack */
#include <inttypes.h>
#include <stdlib.h>

#include "parser/capture/capture.h"
#include "parser/capture/packed.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/watch.h"

static int pack(const char *input, const struct listing *captures, const char *output, struct error *error)
{
    struct path real, usual;
    if (captures->count > 1)
        return error_set(error, "%s: holds %zu captures, such as %s; pack one", input, captures->count,
                         captures->names[0]);
    if (!is_folder(captures->names[0]))
        return error_set(error, "%s: is packed already", input);
    if (!realpath(captures->names[0], real.text))
        return error_errno(error, "%s", input);
    if (!output) {
        if (path_format(&usual, error, "%s" PACK_SUFFIX, path_name(real.text)))
            return -1;
        output = usual.text;
    }
    struct pack_totals totals;
    int result = pack_write(captures->names[0], output, watch_begin(), &totals, error);
    watch_end();
    if (result == 0)
        printf("%s: %" PRIu64 " files, %" PRIu64 " bytes in %" PRIu64 "\n", output, totals.files, totals.bytes,
               totals.packed_bytes);
    return result;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    struct listing captures;
    size_t memory_limit; /* a pack is streamed, in less than the lowest limit */
    if (take_memory_limit(arguments, &memory_limit))
        return EXIT_USAGE;
    if (captures_find(arguments->operands[0], &captures, &error))
        return failure(&error);
    int result = pack(arguments->operands[0], &captures, argument(arguments, "output"), &error);
    listing_free(&captures);
    return result ? failure(&error) : EXIT_COMPLETE;
}

const struct command pack_command = {
    .name = "pack",
    .operands = "CAPTURE",
    .summary = "make one " PACK_SUFFIX " file of a capture, which the other commands read as it is",
    .least_operands = 1,
    .most_operands = 1,
    .flags = (const struct flag[]){{"output", 'o', "FILE", "(default: the capture's name and " PACK_SUFFIX ", here)"},
                                   MEMORY_FLAG,
                                   {0}},
    .run = run,
};
