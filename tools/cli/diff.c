/* npuprof diff */
#include "parser/query/comparison.h"
#include "tools/cli/answering.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"

enum { SHOWN_ROWS = 15 };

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

static int take_judged(const struct arguments *arguments, unsigned *judged)
{
    const char *text = argument(arguments, "judge");
    /* A name or a stream leaves the step as long as it was, and whoever gives one asks about those kernels. */
    bool is_narrowed = argument(arguments, "name") || argument(arguments, "stream");
    *judged = is_narrowed ? JUDGE_DEVICE | JUDGE_KERNELS : JUDGE_ALL;
    if (text && !(*judged = judged_by_word(text)))
        return usage_error(arguments, "--judge is '%s', expected all, whole, step, device or kernels", text);
    return 0;
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    double fail_percent = NAN;
    if (take_percent(arguments, "fail-above", &fail_percent))
        return EXIT_USAGE;
    struct diff_options options = diff_options_for(answering->options.grouping, fail_percent);
    if (take_percent(arguments, "min-change", &options.least_percent) || take_judged(arguments, &options.judged))
        return EXIT_USAGE;
    struct answers answers;
    struct comparison comparison = {.options = &answering->options, .answers = &answers, .error = &answering->error};
    int result = answers_init(&answers, answering->store, "diff") ||
                 compare_paths(&comparison, arguments->operands[0], arguments->operands[1], &options);
    tell_notes(&comparison.notes);
    if (result ||
        write_answers(answering,
                      &(struct page){.answers = &answers, .selection = &answering->options.load.selection}) ||
        print_answers(answering, &answers, SHOWN_ROWS))
        return EXIT_FAILED;
    return comparison.regressed ? EXIT_REGRESSED : exit_status_of(false, comparison.damaged);
}

static int run(const struct arguments *arguments)
{
    return run_answering(arguments, BY_SHAPE, answer);
}

static const struct flag flags[] = {
    {"by", 0, "type|name|shape", "how operators are matched (default: shape, which is type and input shapes)"},
    {"fail-above", 0, "PERCENT", "exit with status 4 if B hung, or what is judged got slower by more"},
    {"judge", 0, "WHAT", "step, device (time of a step), whole (both), kernels, or all (the default)"},
    {"min-change", 0, "PERCENT", "call nothing smaller a change (default: 3, or --fail-above if that is less)"},
    {"html", 0, "FILE", "also write a self-contained page that plots B against A"},
    {0},
};

const struct command diff_command = {
    .name = "diff",
    .operands = "A B",
    .summary = "say whether run B is slower than run A, and where the change comes from",
    .least_operands = 2,
    .most_operands = 2,
    .flags = flags,
    .more_flags = answering_flags,
    .run = run,
};
