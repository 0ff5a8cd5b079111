/* npuprof diff */
#include "parser/analysis/compare.h"
#include "tools/cli/answering.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"

enum { SHOWN_ROWS = 15, LEAST_CHANGE_PERCENT = 3 };

static int take_percent(const struct arguments *arguments, const char *name, double *percent)
{
    const char *text = argument(arguments, name);
    char digits[32];
    uint64_t thousandths;
    if (!text)
        return 0;
    snprintf(digits, sizeof digits, "%.*s", (int)strlen(text) - ends_with(text, "%"), text);
    if (!parse_fixed(digits, 3, &thousandths))
        return usage_error(arguments, "--%s is '%s', expected a percentage such as 5 or 2.5", name, text);
    *percent = (double)thousandths / 1000;
    return 0;
}

static int compare(struct answering *answering, struct answers *answers, const struct pool sides[2],
                   const struct diff_options *options)
{
    bool regressed, damaged = false;
    for (const struct pool *side = sides; side < sides + 2; side++) {
        /* A gate that compares nothing must not pass. */
        if (!side->groups.count && !isnan(options->fail_percent)) {
            error_set(&answering->error, "%s has 0 kernels to compare", side->path);
            return EXIT_FAILED;
        }
        damaged |= side->wholeness == CAPTURE_DAMAGED;
        if (side->notes)
            fprintf(stderr, "npuprof: %s: %s\n", side->path, side->notes);
        if (side->wholeness == CAPTURE_DAMAGED)
            fprintf(stderr, "npuprof: %s: data was lost, so counts and totals may be too low\n", side->path);
    }
    if (diff_pools(answers, &sides[0], &sides[1], options, &regressed) ||
        write_answers(answering, &(struct page){.answers = answers}) || print_answers(answering, answers, SHOWN_ROWS))
        return EXIT_FAILED;
    return regressed ? EXIT_REGRESSED : exit_status_of(false, damaged);
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    struct diff_options options = {
        .grouping = answering->options.grouping, .least_percent = LEAST_CHANGE_PERCENT, .fail_percent = NAN};
    if (take_percent(arguments, "fail-above", &options.fail_percent))
        return EXIT_USAGE;
    options.least_percent = fmin(options.least_percent, options.fail_percent);
    if (take_percent(arguments, "min-change", &options.least_percent))
        return EXIT_USAGE;
    struct answers answers;
    struct pool sides[2];
    if (answers_init(&answers, answering->store, "diff") ||
        pool_inputs(answering, &answers.texts, arguments->operands[0], &sides[0]) ||
        pool_inputs(answering, &answers.texts, arguments->operands[1], &sides[1]))
        return EXIT_FAILED;
    return compare(answering, &answers, sides, &options);
}

static int run(const struct arguments *arguments)
{
    return run_answering(arguments, BY_SHAPE, answer);
}

static const struct flag flags[] = {
    {"by", 0, "type|name|shape", "how operators are matched (default: shape, which is type and input shapes)"},
    {"fail-above", 0, "PERCENT", "exit with status 4 if an operator, all of them or a step got slower by more"},
    {"min-change", 0, "PERCENT", "call nothing smaller a change (default: 3, or --fail-above if that is less)"},
    {"html", 0, "FILE", "also write a self-contained page that plots B against A"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .operands = "A B",
    .summary = "say which operators got slower or faster from run A to run B, and which appeared or vanished",
    .least_operands = 2,
    .most_operands = 2,
    .flags = flags,
    .more_flags = answering_flags,
    .run = run,
};
