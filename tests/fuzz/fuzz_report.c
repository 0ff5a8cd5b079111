/* Asks one question of exported tables, timelines, databases or summaries. A failure must have a cause, and a result
 * valid JSON. */
#include <stdio.h>
#include <stdlib.h>

#include "tests/fuzz/bundle.h"
#include "tools/cli/commands.h"

enum { MOST_WORDS = 4 };

/* IN stands for the input, and FILE for a file to write. */
static const struct question {
    const struct command *command;
    const char *words[MOST_WORDS + 1];
} questions[] = {
    {&report_command, {"IN", "--show=all"}},
    {&report_command, {"IN", "--show=all", "--by=shape", "--skip-steps=1"}},
    {&report_command, {"IN", "--by=name", "--step=1-2", "--skip-runs=1"}},
    {&report_command, {"IN", "--html", "FILE"}},
    {&report_command, {"IN", "--timeline", "FILE"}},
    {&report_command, {"IN", "IN", "--show=all"}},
    {&export_command, {"IN"}},
    {&diff_command, {"IN", "IN", "--html", "FILE"}},
    {&merge_command, {"a=IN", "b=IN", "--wide=p99"}},
};

/* Returns the exit status, and what was printed on stderr. */
static int ask(const struct question *question, const char *in, const char *out, char **told)
{
    struct path words[MOST_WORDS], file = scratch_path("file");
    char *argv[MOST_WORDS + 4] = {"--jobs=1", "--memory-limit=4G", "-o", (char *)out};
    int argc = 4;
    for (size_t i = 0; question->words[i]; i++) {
        const char *word = question->words[i], *mark = strstr(word, "IN");
        if (mark)
            path_format(&words[i], &(struct error){0}, "%.*s%s", (int)(mark - word), word, in);
        argv[argc++] = mark ? words[i].text : strcmp(word, "FILE") == 0 ? file.text : (char *)word;
    }
    size_t length;
    FILE *usual = stderr;
    REQUIRE((stderr = open_memstream(told, &length)), "out of memory");
    int status = command_run(question->command, argc, argv);
    fclose(stderr);
    stderr = usual;
    return status;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct path in = bundle_write(data, size), out = scratch_path("out");
    char *told;
    int status = ask(&questions[fuzz_choice(data, size) % COUNT_OF(questions)], in.text, out.text, &told);
    REQUIRE(status != EXIT_USAGE, "%s", told);
    if (status == EXIT_FAILED)
        require_cause(told, data, size);
    else
        require_valid_json(out.text);
    free(told);
    return 0;
}
