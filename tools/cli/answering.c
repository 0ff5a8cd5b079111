#include "tools/cli/answering.h"

#include <signal.h>
#include <stdlib.h>
#include <strings.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

#include "tools/cli/loading.h"

enum { USUAL_COLUMNS = 120, FEWEST_COLUMNS = 40 };

static const struct flag own_flags[] = {
    {"name", 0, "PATTERN", "only operators whose name or type has this text, or matches this shell pattern"},
    {"stream", 0, "ID,...", "only operators on these streams"},
    DEVICE_FLAG,
    STEP_FLAG,
    TIME_FLAGS,
    {"skip-steps", 0, "N", "leave out the first steps, as warm-up"},
    {"skip-runs", 0, "N", "leave out each operator's first runs, as warm-up"},
    {"top", 'n', "N|all", "rows a table (default: a screenful as text, and all otherwise)"},
    {"json", 0, NULL, "print JSON"},
    {"dialect", 0, "vendor|plain", "in JSON an unknown is \"N/A\" (the default), or with plain null"},
    {"csv", 0, NULL, "print one table as CSV"},
    {"output", 'o', "DIR", "also write every table as CSV, and all as JSON"},
    RESOURCE_FLAGS,
    {0},
};

const struct flag *answering_flags(void)
{
    return own_flags;
}

void tell_notes(struct text *notes)
{
    for (const char *line = text_string(notes); *line; line += strspn(line, "\n")) {
        int length = (int)strcspn(line, "\n");
        fprintf(stderr, "npuprof: %.*s\n", length, line);
        line += length;
    }
    text_free(notes);
}

static int take_dialect(const struct arguments *arguments, enum dialect *dialect)
{
    const char *text = text_or(argument(arguments, "dialect"), "vendor");
    *dialect = strcmp(text, "plain") == 0 ? PLAIN_JSON : ANSWER_JSON;
    if (*dialect != PLAIN_JSON && strcmp(text, "vendor") != 0)
        return usage_error(arguments, "--dialect is '%s', expected vendor or plain", text);
    return 0;
}

static int take_grouping(const struct arguments *arguments, enum grouping *grouping)
{
    const char *text = argument(arguments, "by");
    if (text && !grouping_by_word(text, grouping))
        return usage_error(arguments, "--by is '%s', expected type, name or shape", text);
    return 0;
}

/* Whoever forgets the FILE of --html gives it an input instead. */
static int check_destination(const struct arguments *arguments, const char *flag)
{
    const char *path = argument(arguments, flag), *dot = path ? strrchr(path, '.') : NULL;
    struct stat destination, input;
    if (!path || stat(path, &destination))
        return 0;
    bool is_input = dot && strcasecmp(dot, ".csv") == 0;
    for (char **operand = arguments->operands; *operand; operand++)
        is_input |= !stat(*operand, &input) && input.st_dev == destination.st_dev && input.st_ino == destination.st_ino;
    return is_input ? usage_error(arguments, "--%s would overwrite %s; name a new file", flag, path) : 0;
}

int run_answering(const struct arguments *arguments, enum grouping grouping,
                  int (*answer)(const struct arguments *arguments, struct answering *answering))
{
    struct answering answering = {
        .options.grouping = grouping,
        .as_csv = argument(arguments, "csv"),
        .as_json = argument(arguments, "json"),
        .folder = argument(arguments, "output"),
        .page = argument(arguments, "html"),
    };
    const char *top = argument(arguments, "top");
    if (top && strcmp(top, "all") == 0)
        answering.most_rows = SIZE_MAX;
    else if (argument_number(arguments, "top", 1, UINT32_MAX, &answering.most_rows))
        return EXIT_USAGE;
    if (take_load_options(arguments, &answering.options.load) ||
        take_grouping(arguments, &answering.options.grouping) || take_dialect(arguments, &answering.json_dialect) ||
        check_destination(arguments, "html") || check_destination(arguments, "timeline"))
        return EXIT_USAGE;
    if (answering.as_csv && answering.as_json)
        return usage_error(arguments, "--csv and --json both print; -o DIR writes both forms");
    if (!(answering.store = store_open(answering.options.load.memory_limit)))
        return failure(&(struct error){"out of memory"});
    strcpy(answering.error.text, "out of memory");
    signal(SIGXFSZ, SIG_IGN);
    int status = answer(arguments, &answering);
    store_close(answering.store);
    return status == EXIT_FAILED ? failure(&answering.error) : status;
}

static size_t data_rows(const struct answering *answering)
{
    return answering->most_rows ? answering->most_rows : SIZE_MAX;
}

int write_answers(struct answering *answering, const struct page *page)
{
    const struct answers *answers = page->answers;
    if (store_failure(answering->store, &answering->error) ||
        (answering->page && page_write(page, answering->page, &answering->error)))
        return -1;
    if (!answering->folder)
        return 0;
    return answers_save(answers, answering->json_dialect, data_rows(answering), answering->folder, &answering->error);
}

static size_t terminal_columns(void)
{
    struct winsize size;
    return !ioctl(STDOUT_FILENO, TIOCGWINSZ, &size) && size.ws_col >= FEWEST_COLUMNS ? size.ws_col : USUAL_COLUMNS;
}

static int print_text(const struct answers *answers, struct screen screen)
{
    struct text out = {0};
    for (size_t i = 0; i < answers->all.count; i++) {
        struct table table = answer_table(answers->all.at[i], SIZE_MAX);
        if (i)
            text_add(&out, "\n");
        table_write_text(&out, &table, &answers->texts, screen);
    }
    int result = out.failed ? -1 : 0;
    if (!result)
        fwrite(text_string(&out), 1, out.length, stdout);
    text_free(&out);
    return result;
}

int print_answers(struct answering *answering, const struct answers *answers, size_t usual_rows)
{
    int result = 0;
    if (answering->as_json) {
        result = answers_print_json(stdout, answers, answering->json_dialect, data_rows(answering));
    } else if (answering->as_csv && answers->all.count) {
        struct table table = answer_table(*array_last(&answers->all), data_rows(answering));
        result = table_print(stdout, &table, &answers->texts, ANSWER_CSV, answers->jobs);
    } else {
        size_t rows = answering->most_rows ? answering->most_rows : usual_rows;
        result = print_text(answers, (struct screen){.most_rows = rows, .width = terminal_columns(), .stream = stdout});
    }
    return result ? error_no_memory(&answering->error) : 0;
}
