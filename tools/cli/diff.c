/* npuprof diff */
#include "parser/analysis/compare.h"
#include "tools/cli/answering.h"
#include "tools/cli/commands.h"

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

static int compare(struct answering *answering, struct profile *const sides[2], const struct diff_options *options)
{
    struct answers answers;
    bool regressed, damaged = false;
    for (size_t i = 0; i < 2; i++) {
        /* A gate that compares nothing must not pass. */
        if (!sides[i]->runs.count && !isnan(options->fail_percent)) {
            error_set(&answering->error, "%s has 0 kernels to compare", sides[i]->path);
            return EXIT_FAILED;
        }
        damaged |= sides[i]->wholeness == CAPTURE_DAMAGED;
        if (profile_notes(sides[i]))
            fprintf(stderr, "npuprof: %s: %s\n", sides[i]->path, profile_notes(sides[i]));
        if (sides[i]->wholeness == CAPTURE_DAMAGED)
            fprintf(stderr, "npuprof: %s: data was lost, so counts and totals may be too low\n", sides[i]->path);
    }
    if (answers_init(&answers, answering->store, "diff") ||
        diff_profiles(&answers, sides[0], sides[1], options, &regressed) ||
        write_answers(answering, &(struct page){.answers = &answers}) || print_answers(answering, &answers, SHOWN_ROWS))
        return EXIT_FAILED;
    return regressed ? EXIT_REGRESSED : damaged ? EXIT_DAMAGED : EXIT_COMPLETE;
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    struct diff_options options = {answering->options.grouping, LEAST_CHANGE_PERCENT, NAN};
    if (take_percent(arguments, "fail-above", &options.fail_percent))
        return EXIT_USAGE;
    options.least_percent = fmin(options.least_percent, options.fail_percent);
    if (take_percent(arguments, "min-change", &options.least_percent))
        return EXIT_USAGE;
    struct profile *sides[2] = {0};
    for (size_t i = 0; i < 2 && (!i || sides[0]); i++)
        sides[i] = inputs_pool(arguments->operands[i], &answering->options.load, &answering->options.filter,
                               &answering->error);
    int status = sides[1] ? compare(answering, sides, &options) : EXIT_FAILED;
    profile_free(sides[0]);
    profile_free(sides[1]);
    return status;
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
