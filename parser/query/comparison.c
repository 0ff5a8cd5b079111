#include "parser/query/comparison.h"

#include <unistd.h>

enum { LEAST_CHANGE_PERCENT = 3 };

int visit_models(struct comparison *comparison, const char *path, model_visitor *visit, void *context)
{
    struct error *error = comparison->error;
    input_array inputs = {0};
    if (inputs_find(comparison->answers->store, path, &inputs, error))
        return -1;
    array_each(input, &inputs) {
        struct model *model = input_load(input, &comparison->options->load, error);
        if (!model)
            return -1;
        int result = visit(context, model, rank_of_model(model));
        model_free(model);
        if (result)
            return error_no_memory(error);
    }
    return store_failure(comparison->answers->store, error);
}

unsigned judged_by_word(const char *word)
{
    static const struct {
        const char *word;
        unsigned judged;
    } choices[] = {
        {.word = "all", .judged = JUDGE_ALL},         {.word = "whole", .judged = JUDGE_STEP | JUDGE_DEVICE},
        {.word = "step", .judged = JUDGE_STEP},       {.word = "device", .judged = JUDGE_DEVICE},
        {.word = "kernels", .judged = JUDGE_KERNELS},
    };
    for (size_t i = 0; i < COUNT_OF(choices); i++)
        if (strcmp(word, choices[i].word) == 0)
            return choices[i].judged;
    return 0;
}

struct diff_options diff_options_for(enum grouping grouping, double fail_percent)
{
    return (struct diff_options){.judged = JUDGE_ALL,
                                 .grouping = grouping,
                                 .least_percent = fmin(LEAST_CHANGE_PERCENT, fail_percent),
                                 .fail_percent = fail_percent};
}

static int add_to_side(void *side, const struct model *model, int64_t rank)
{
    return side_add(side, model, rank);
}

static int load_side(struct comparison *comparison, const char *path, struct side *side)
{
    side_init(side, &comparison->answers->texts, path, comparison->options->grouping);
    return visit_models(comparison, path, add_to_side, side);
}

/* A timeline has no shapes, nor has a run at level 0, and by shapes nothing of it would match. */
static int match_groupings(struct comparison *comparison, struct pool *a, struct pool *b)
{
    struct pool *shaped = a, *other = b;
    if (!pool_has_shapes(a)) {
        shaped = b;
        other = a;
    }
    if (!pool_has_shapes(shaped) || pool_has_shapes(other) || !other->groups.count)
        return 0;
    text_printf(&comparison->notes, "%s has no input shapes, so operators are matched without them\n", other->path);
    return pool_drop_shapes(shaped);
}

static int finish_side(struct comparison *comparison, struct pool *pool, bool is_gate)
{
    const char *path = pool->path;
    if (pool_finish(pool))
        return -1;
    /* A gate that compares nothing, or runs that were never meant to be one, must not pass. */
    if (is_gate && !pool->groups.count)
        return error_set(comparison->error, "%s has 0 kernels to compare", path);
    if (is_gate && !kinship_is_one_job(&pool->kinship))
        return error_set(comparison->error,
                         "%s holds %zu runs that are not the ranks of one job, and a gate needs one; "
                         "`npuprof report` lists them",
                         path, pool->kinship.all.count);
    if (pool->notes)
        text_printf(&comparison->notes, "%s: %s\n", path, pool->notes);
    if (pool->wholeness == CAPTURE_DAMAGED)
        text_printf(&comparison->notes, "%s: data was lost, so counts and totals may be too low\n", path);
    if (pool->unfinished)
        text_printf(&comparison->notes, "%s: a kernel or a collective never ended, so the run is not all there\n",
                    path);
    return 0;
}

int compare_paths(struct comparison *comparison, const char *a_path, const char *b_path,
                  const struct diff_options *options)
{
    struct side a, b;
    bool is_gate = !isnan(options->fail_percent);
    error_no_memory(comparison->error);
    if (load_side(comparison, a_path, &a) || load_side(comparison, b_path, &b) ||
        match_groupings(comparison, &a.pool, &b.pool) || finish_side(comparison, &a.pool, is_gate) ||
        finish_side(comparison, &b.pool, is_gate) ||
        diff_sides(comparison->answers, &a, &b, options, &comparison->regressed))
        return -1;
    bool are_alike = sides_have_like_devices(&a, &b);
    if (!are_alike)
        text_printf(&comparison->notes, "%s and %s differ in their ranks or devices\n", a_path, b_path);
    comparison->damaged = a.pool.wholeness == CAPTURE_DAMAGED || b.pool.wholeness == CAPTURE_DAMAGED ||
                          (is_gate && (a.pool.unfinished || !are_alike));
    return store_failure(comparison->answers->store, comparison->error);
}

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

const char *taken_label(struct answers *answers, const char *const *operands)
{
    static const char *const reserved[] = {"N/A", "type", "name", "shapes"};
    for (size_t i = 0; i < COUNT_OF(reserved); i++)
        intern(&answers->texts, reserved[i]);
    for (; *operands; operands++) {
        size_t known = answers->texts.all.count;
        const char *label = label_of(&answers->texts, *operands);
        if (answers->texts.all.count == known)
            return label;
    }
    return NULL;
}

static int add_to_pool(void *pool, const struct model *model, int64_t rank)
{
    return pool_add(pool, model, rank);
}

int merge_paths(struct comparison *comparison, const char *const *operands, const char *measure)
{
    struct answers *answers = comparison->answers;
    error_no_memory(comparison->error);
    for (; *operands; operands++) {
        struct pool pool;
        pool_init(&pool, &answers->texts, path_of(*operands), comparison->options->grouping);
        if (visit_models(comparison, pool.path, add_to_pool, &pool) || pool_finish(&pool))
            return -1;
        merge_pool(answers, label_of(&answers->texts, *operands), &pool);
        comparison->damaged |= pool.wholeness == CAPTURE_DAMAGED;
        pool_free(&pool);
    }
    if (measure && merge_widen(answers, measure))
        return -1;
    return store_failure(answers->store, comparison->error);
}
