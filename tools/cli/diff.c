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

static int take_judged(const struct arguments *arguments, unsigned *judged)
{
    static const struct {
        const char *name;
        unsigned judged;
    } choices[] = {{"all", JUDGE_ALL},
                   {"whole", JUDGE_STEP | JUDGE_DEVICE},
                   {"step", JUDGE_STEP},
                   {"device", JUDGE_DEVICE},
                   {"kernels", JUDGE_KERNELS}};
    const char *text = argument(arguments, "judge");
    /* A name or a stream leaves the step as long as it was, and whoever gives one asks about those kernels. */
    bool is_narrowed = argument(arguments, "name") || argument(arguments, "stream");
    *judged = is_narrowed ? JUDGE_DEVICE | JUDGE_KERNELS : JUDGE_ALL;
    for (size_t i = 0; text && i < COUNT_OF(choices); i++) {
        if (strcmp(text, choices[i].name) == 0) {
            *judged = choices[i].judged;
            return 0;
        }
    }
    return text ? usage_error(arguments, "--judge is '%s', expected all, whole, step, device or kernels", text) : 0;
}

static int add_to_side(void *side, const struct model *model, int64_t rank)
{
    return side_add(side, model, rank);
}

static int load_side(struct answering *answering, struct answers *answers, const char *path, bool is_gate,
                     struct side *side)
{
    struct pool *pool = &side->pool;
    side_init(side, &answers->texts, path, answering->options.grouping);
    if (visit_models(answering, path, add_to_side, side) || pool_finish(pool))
        return -1;
    /* A gate that compares nothing, or runs that were never meant to be one, must not pass. */
    if (is_gate && !pool->groups.count)
        return error_set(&answering->error, "%s has 0 kernels to compare", path);
    if (is_gate && !kinship_is_one_job(&pool->kinship))
        return error_set(&answering->error,
                         "%s holds %zu runs that are not the ranks of one job, and a gate needs one; "
                         "`npuprof report` lists them",
                         path, pool->kinship.all.count);
    if (pool->notes)
        fprintf(stderr, "npuprof: %s: %s\n", path, pool->notes);
    if (pool->wholeness == CAPTURE_DAMAGED)
        fprintf(stderr, "npuprof: %s: data was lost, so counts and totals may be too low\n", path);
    if (side->unfinished)
        fprintf(stderr, "npuprof: %s: a kernel or a collective never ended, so the run is not all there\n", path);
    return 0;
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    struct diff_options options = {
        .grouping = answering->options.grouping, .least_percent = LEAST_CHANGE_PERCENT, .fail_percent = NAN};
    if (take_percent(arguments, "fail-above", &options.fail_percent))
        return EXIT_USAGE;
    options.least_percent = fmin(options.least_percent, options.fail_percent);
    if (take_percent(arguments, "min-change", &options.least_percent) || take_judged(arguments, &options.judged))
        return EXIT_USAGE;
    struct answers answers;
    struct side a, b;
    bool is_gate = !isnan(options.fail_percent), regressed;
    if (answers_init(&answers, answering->store, "diff") ||
        load_side(answering, &answers, arguments->operands[0], is_gate, &a) ||
        load_side(answering, &answers, arguments->operands[1], is_gate, &b) ||
        diff_sides(&answers, &a, &b, &options, &regressed) ||
        write_answers(answering, &(struct page){.answers = &answers}) || print_answers(answering, &answers, SHOWN_ROWS))
        return EXIT_FAILED;
    bool damaged =
        a.pool.wholeness == CAPTURE_DAMAGED || b.pool.wholeness == CAPTURE_DAMAGED || (is_gate && a.unfinished);
    return regressed ? EXIT_REGRESSED : exit_status_of(false, damaged);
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
