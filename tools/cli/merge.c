/* npuprof merge */
#include <unistd.h>

#include "parser/analysis/compare.h"
#include "tools/cli/answering.h"
#include "tools/cli/commands.h"

/* A path that exists is one, even with an equals sign in it, as sweeps name their folders. */
static const char *path_of(const char *operand)
{
    const char *sign = strchr(operand, '=');
    while (sign && access(sign + 1, F_OK) && strchr(sign + 1, '='))
        sign = strchr(sign + 1, '=');
    return sign && sign > operand && access(operand, F_OK) ? sign + 1 : operand;
}

static const char *label_of(struct strings *texts, const char *operand)
{
    const char *path = path_of(operand);
    return string_of(texts,
                     intern_bytes(texts, operand, path == operand ? strlen(path) : (size_t)(path - operand) - 1));
}

static int check_labels(const struct arguments *arguments, struct strings *texts)
{
    static const char *const reserved[] = {"N/A", "type", "name", "shapes"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        intern(texts, reserved[i]);
    for (char **operand = arguments->operands; *operand; operand++) {
        size_t known = texts->all.count;
        const char *label = label_of(texts, *operand);
        if (texts->all.count == known)
            return usage_error(arguments, "the label '%s' is taken; give each run its own, as LABEL=INPUT", label);
    }
    return 0;
}

static int add_to_pool(void *pool, const struct model *model, int64_t rank)
{
    return pool_add(pool, model, rank);
}

static int answer(const struct arguments *arguments, struct answering *answering)
{
    const char *measure = argument(arguments, "wide");
    struct answers answers;
    if (answers_init(&answers, answering->store, "merge"))
        return EXIT_FAILED;
    if (measure && !merge_has_measure(measure))
        return usage_error(arguments, "--wide is '%s', expected count, total, share, mean, median, p99, min or max",
                           measure);
    if (check_labels(arguments, &answers.texts))
        return EXIT_USAGE;
    bool damaged = false;
    for (char **operand = arguments->operands; *operand; operand++) {
        struct pool pool;
        pool_init(&pool, &answers.texts, path_of(*operand), answering->options.grouping);
        if (visit_models(answering, pool.path, add_to_pool, &pool) || pool_finish(&pool))
            return EXIT_FAILED;
        merge_pool(&answers, label_of(&answers.texts, *operand), &pool);
        damaged |= pool.wholeness == CAPTURE_DAMAGED;
        pool_free(&pool);
    }
    if ((measure && merge_widen(&answers, measure)) || write_answers(answering, &(struct page){.answers = &answers}) ||
        print_answers(answering, &answers, SIZE_MAX))
        return EXIT_FAILED;
    if (answering->as_csv && answers.all.at[0]->note)
        fprintf(stderr, "npuprof: %s\n", answers.all.at[0]->note);
    return damaged ? EXIT_DAMAGED : EXIT_COMPLETE;
}

static int run(const struct arguments *arguments)
{
    return run_answering(arguments, BY_SHAPE, answer);
}

static const struct flag flags[] = {
    {"by", 0, "type|name|shape", "how operators are grouped (default: shape, which is type and input shapes)"},
    {"wide", 0, "MEASURE", "one column a run, of count, total, share, mean, median, p99, min or max"},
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
