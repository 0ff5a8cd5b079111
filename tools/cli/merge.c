/* npuprof merge */
#include "parser/query/comparison.h"
#include "tools/cli/answering.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"

static int check_usage(const struct arguments *arguments, const struct sweep_options *sweep, struct answers *answers)
{
    if (sweep->measure && !merge_has_measure(sweep->measure))
        return usage_error(arguments, "--wide is '%s', expected count, total, share, mean, median, p99, min or max",
                           sweep->measure);
    if (sweep->pattern && arguments->operand_count > 1)
        return usage_error(arguments, "--pattern takes one folder, which holds the runs");
    if (sweep->pattern)
        return 0;
    if (sweep->rows || sweep->columns || sweep->baseline)
        return usage_error(arguments, "--rows, --columns and --baseline need a --pattern");
    const char *label = taken_label(answers, (const char *const *)arguments->operands);
    return label ? usage_error(arguments, "the label '%s' is taken; give each run its own, as LABEL=INPUT", label) : 0;
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    struct sweep_options sweep = {
        .pattern = argument(arguments, "pattern"),
        .rows = argument(arguments, "rows"),
        .columns = argument(arguments, "columns"),
        .baseline = argument(arguments, "baseline"),
        .measure = argument(arguments, "wide"),
    };
    struct answers answers;
    struct comparison comparison = {.options = &answering->options, .answers = &answers, .error = &answering->error};
    if (answers_init(&answers, answering->store, "merge"))
        return EXIT_FAILED;
    if (check_usage(arguments, &sweep, &answers))
        return EXIT_USAGE;
    int result = sweep.pattern ? merge_sweep(&comparison, arguments->operands[0], &sweep)
                               : merge_paths(&comparison, (const char *const *)arguments->operands, sweep.measure);
    tell_notes(&comparison.notes);
    if (result ||
        write_answers(answering,
                      &(struct page){.answers = &answers, .selection = &answering->options.load.selection}) ||
        print_answers(answering, &answers, SIZE_MAX))
        return EXIT_FAILED;
    if (answering->as_csv && answers.all.at[0]->note)
        fprintf(stderr, "npuprof: %s\n", answers.all.at[0]->note);
    return exit_status_of(false, comparison.damaged);
}

static int run(const struct arguments *arguments)
{
    return run_answering(arguments, BY_SHAPE, answer);
}

static const struct flag flags[] = {
    {"by", 0, "type|name|shape", "how operators are grouped (default: shape, which is type and input shapes)"},
    {"wide", 0, "MEASURE", "one column a run, of count, total, share, mean, median, p99, min or max"},
    {"pattern", 0, "PATTERN", "a sweep: the runs in one folder that are named like {impl}_b{batch}"},
    {"rows", 0, "FIELD,...", "the pattern's fields that make the rows (default: all but that of the columns)"},
    {"columns", 0, "FIELD", "the field that makes the columns (default: the first of the others)"},
    {"baseline", 0, "VALUE", "give ratios to this column instead of microseconds a call"},
    {"html", 0, "FILE", "also write a self-contained page, which plots a sweep"},
    {0},
};

const struct command merge_command = {
    .name = "merge",
    .operands = "[LABEL=]INPUT...",
    .summary = "join the operator times of many labelled runs into one table",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .flags = flags,
    .more_flags = answering_flags,
    .run = run,
};
