/* What the writers share: runs grouped by name, the first step's operators, and tensors as JSON. */
#include "parser/frameworks/mindspore/rank.h"

#include <stdlib.h>
#include <strings.h>
#include <unistd.h>

enum run_kind run_kind_of(const char *task_type)
{
    if (strcasecmp(task_type, "HCCL") == 0 || strcasecmp(task_type, "COMMUNICATION") == 0)
        return RUN_COMMUNICATION;
    return strcasecmp(task_type, "AI_CPU") == 0 ? RUN_AICPU : RUN_COMPUTE;
}

bool rank_input(const struct rank *rank, const char *pattern, struct path *path)
{
    struct error too_long;
    return rank->folder && !path_format(path, &too_long, "%s/%s", rank->folder, rank_file(pattern, rank->id).text) &&
           access(path->text, F_OK) == 0;
}

static bool has_scopes(const char *name)
{
    return starts_with(name, "Default") || starts_with(name, "Gradients") || starts_with(name, "recompute_Default");
}

static int add_named_op(struct rank *rank, string_id name_id, size_t first_run)
{
    const char *name = rank_text(rank, name_id), *part = name;
    struct named_op named = {
        .name = name_id, .first_run = (uint32_t)first_run, .first_scope = (uint32_t)rank->scopes.count};
    for (const char *end; (end = strchr(part, '/')); part = end + 1)
        if (has_scopes(name) &&
            array_add(rank->store, &rank->scopes, intern_bytes(rank->strings, part, (size_t)(end - part))))
            return -1;
    named.scope_count = (uint32_t)rank->scopes.count - named.first_scope;
    named.short_name = intern(rank->strings, part);
    rank->named_op_of[name_id] = (uint32_t)rank->named_ops.count;
    return array_add(rank->store, &rank->named_ops, named);
}

static int by_name(const void *a, const void *b, void *rank)
{
    return strcmp(rank_text(rank, ((const struct named_op *)a)->name),
                  rank_text(rank, ((const struct named_op *)b)->name));
}

static int group_by_name(struct rank *rank)
{
    rank->named_op_of = store_indexes(rank->store, rank->strings->all.count);
    if (!rank->named_op_of)
        return -1;
    array_each(run, &rank->runs) {
        string_id name = op_of_run(rank, run)->name;
        if (rank->named_op_of[name] == NO_INDEX && add_named_op(rank, name, (size_t)(run - rank->runs.at)))
            return -1;
        struct named_op *named = &rank->named_ops.at[rank->named_op_of[name]];
        named->count++;
        named->total_ns = add_saturating(named->total_ns, run->end_ns - run->start_ns);
    }
    if (rank->named_ops.count)
        qsort_r(rank->named_ops.at, rank->named_ops.count, sizeof *rank->named_ops.at, by_name, rank);
    for (size_t i = 0; i < rank->named_ops.count; i++)
        rank->named_op_of[rank->named_ops.at[i].name] = (uint32_t)i;
    return 0;
}

/* The last operator to start at or before the forward mark, and the last to end before the backward mark. */
static void find_points(struct rank *rank)
{
    const struct traced_step *step = rank->steps.at, *end = step + rank->steps.count;
    while (step < end && (step->forward_ns == NO_TIME || step->backward_ns == NO_TIME))
        step++;
    if (step == end)
        return;
    const struct run *first = NULL, *last = NULL;
    array_each(run, &rank->runs) {
        if (run->start_ns > step->backward_ns)
            break;
        /* Where nothing ran before the mark, the pass starts with what follows it. */
        if (run->start_ns <= step->forward_ns || !first)
            first = run;
        if (run->end_ns <= step->backward_ns && (!last || run->end_ns >= last->end_ns))
            last = run;
    }
    if (first && last) {
        rank->forward_start = op_of_run(rank, first)->name;
        rank->backward_end = op_of_run(rank, last)->name;
    }
}

int rank_index(struct rank *rank)
{
    if (rank->forward_start == UNKNOWN_TEXT)
        find_points(rank);
    return group_by_name(rank);
}

/* The next item of a list that is joined by ';'. A list that has run out gives N/A. */
static json_t *next_item(const char **list)
{
    if (!*list)
        return json_string("N/A");
    size_t length = strcspn(*list, ";");
    json_t *item = string_json(*list, length);
    *list = (*list)[length] ? *list + length + 1 : NULL;
    return item;
}

json_t *tensors_json(const struct rank *rank, const struct tensor_texts *texts)
{
    json_t *tensors = json_array();
    if (texts->formats == UNKNOWN_TEXT && texts->data_types == UNKNOWN_TEXT && texts->shapes == UNKNOWN_TEXT)
        return tensors;
    const char *formats = rank_text(rank, texts->formats), *types = rank_text(rank, texts->data_types),
               *shapes = rank_text(rank, texts->shapes);
    while (formats || types || shapes) {
        json_t *tensor = json_pack("{so so so}", "format", next_item(&formats), "data_type", next_item(&types), "shape",
                                   next_item(&shapes));
        if (json_array_append_new(tensors, tensor)) {
            json_decref(tensors);
            return NULL;
        }
    }
    return tensors;
}
