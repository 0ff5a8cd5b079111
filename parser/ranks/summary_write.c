/* A model's summary: the little that comparing ranks needs, as JSON. docs/ranks.md gives the format. */
#include "parser/model/collective_rules.h"
#include "parser/ranks/job.h"
#include "parser/table/json.h"

static json_t *number_json(int64_t number)
{
    return number == UNKNOWN ? json_null() : json_integer(number);
}

static json_t *amount_json(int64_t amount)
{
    return number_json(MIN(amount, LARGEST_AMOUNT));
}

static json_t *rank_json(int64_t rank)
{
    return rank == NO_RANK ? json_null() : json_integer(rank);
}

static json_t *name_json(const char *text)
{
    return text ? short_string_json(text, SIZE_MAX) : json_null();
}

static json_t *id_json(const struct model *model, string_id id)
{
    return name_json(model_text(model, id));
}

static json_t *with_split(json_t *list, struct split split)
{
    list_append(&list, number_json(split.whole_ns));
    list_append(&list, json_integer(MAX(split.compute_ns, 0)));
    list_append(&list, json_integer(MAX(split.exposed_ns, 0)));
    list_append(&list, json_integer(MAX(split.communication_ns, 0)));
    return list;
}

/* A list that may be long. */
struct long_list {
    json_t *head;
    struct long_json *overflow; /* may be NULL */
    size_t first_byte;
};

static struct long_list long_list_begin(struct long_json *overflow)
{
    return (struct long_list){
        .head = json_array(), .overflow = overflow, .first_byte = overflow ? overflow->text.count : 0};
}

static void long_list_append(struct long_list *list, json_t *item)
{
    enum { HEAD_ITEMS = 500 };
    if (!list->overflow || json_array_size(list->head) < HEAD_ITEMS) {
        list_append(&list->head, item);
        return;
    }
    long_json_value(list->overflow, NULL, item);
    long_json_append(list->overflow, "\n", 1);
}

static json_t *long_list_end(struct long_list *list)
{
    const struct long_json *overflow = list->overflow;
    if (overflow && overflow->failed)
        list_append(&list->head, NULL);
    else if (overflow && overflow->text.count > list->first_byte)
        list_append(&list->head,
                    json_pack("{sI sI}", "from", (json_int_t)list->first_byte, "to", (json_int_t)overflow->text.count));
    return list->head;
}

static json_t *steps_json(const struct activity *activity, struct long_json *overflow)
{
    const struct model *model = activity->model;
    struct activity_walk walk = {.activity = activity};
    struct long_list list = long_list_begin(overflow);
    array_each(step, &activity->device->steps) {
        if (step_ns(model, step) == UNKNOWN)
            continue;
        int64_t start_ns = UNKNOWN;
        if (!model_lacks(model, PART_KERNELS))
            start_ns = step->start_ns - model->origin_ns;
        json_t *item = json_pack("[I o]", (json_int_t)step->id, number_json(start_ns));
        item = with_split(item, activity_of_step(&walk, step));
        if (step->period_ns)
            list_append(&item, amount_json(step_ns(model, step)));
        long_list_append(&list, item);
    }
    return long_list_end(&list);
}

/*
 * Sends and receives do not end together on both sides, so they cannot set clocks and are left out. Group and type
 * stand only where they change.
 */
static json_t *collectives_json(const struct model *model, const struct device *device, int64_t *count)
{
    collective_run_array runs = {0};
    const struct collective_run *previous = NULL;
    if (collective_runs_list(model, device, &runs))
        return NULL;
    json_t *list = json_array();
    array_each(run, &runs) {
        if (is_point_to_point(model_text(model, run->type)) || (*count)++ >= SUMMARY_COLLECTIVES)
            continue;
        if (!previous || previous->group != run->group || previous->type != run->type)
            list_append(&list, json_pack("[oo]", id_json(model, run->group), id_json(model, run->type)));
        list_append(&list, json_integer(run->start_ns - model->origin_ns));
        list_append(&list, json_integer(run->end_ns - run->start_ns));
        previous = run;
    }
    array_free(model->store, &runs);
    return list;
}

static json_t *tally_json(const struct model *model, const struct collective_tally *tally)
{
    const int64_t amounts[] = {tally->piece_bytes, tally->group_size, tally->count,      tally->total_ns,
                               tally->least_ns,    tally->most_ns,    tally->exposed_ns, tally->traced,
                               tally->traced_ns,   tally->transit_ns, tally->wait_ns,    tally->link_ns};
    json_t *list = json_pack("[oo]", id_json(model, tally->group), id_json(model, tally->type));
    for (size_t i = 0; i < COUNT_OF(amounts); i++)
        list_append(&list, amount_json(amounts[i]));
    for (enum transport transport = 0; transport < TRANSPORTS; transport++)
        list_append(&list, amount_json(tally->link_bytes[transport]));
    return list;
}

static void set_communication(json_t **rank, const struct activity *activity)
{
    struct communication communication = {0};
    json_t *tallies = json_array(), *sums = json_object();
    if (communication_tally(activity, &communication))
        list_append(&tallies, NULL);
    array_each(tally, &communication.tallies)
        list_append(&tallies, tally_json(activity->model, tally));
#define X(name) member_set(&sums, #name, amount_json(communication.sums.name));
    TRANSFER_SUMS(X)
#undef X
    member_set(rank, "tallies", tallies);
    member_set(rank, "transfers", sums);
    member_set(rank, "unpipelined_ns", amount_json(communication.unpipelined_ns));
}

/* The first dimension of the first input, which for a grouped product is the tokens of all its experts. */
static int64_t input_rows(const struct model *model, const struct op *op)
{
    const char *cursor = model_text(model, op->tensors[INPUTS].shapes);
    uint64_t rows;
    cursor += strspn(cursor, "\"");
    if (!scan_u64(&cursor, &rows) || rows > UINT32_MAX)
        return UNKNOWN;
    return (int64_t)rows;
}

static json_t *expert_kernels_json(const struct model *model, const struct device *device, const bool *is_expert)
{
    json_t *list = json_array();
    for (size_t row = 0, count = 0; row < device->operators.count && count < SUMMARY_EXPERT_KERNELS; row++) {
        struct operator_run run = operator_at(device, row);
        if (!is_expert[run_op_index(model, run)])
            continue;
        list_append(&list, amount_json(run_ns(run)));
        list_append(&list, number_json(input_rows(model, run_op(model, run))));
        count++;
    }
    return list;
}

static json_t *open_collectives_json(const struct model *model, const struct device *device)
{
    json_t *list = json_array();
    array_each(collective, &device->open_collectives) {
        uint32_t size = model->collective_launches.at[collective->launch].rank_count;
        int64_t open_ns = UNKNOWN;
        if (model_wholeness(model) == CAPTURE_WHOLE && model->end_ns > collective->start_ns)
            open_ns = model->end_ns - collective->start_ns;
        list_append(&list, json_pack("[ooIIo]", id_json(model, collective->name),
                                     id_json(model, collective_group(model, collective)),
                                     (json_int_t)(collective->start_ns - model->origin_ns),
                                     (json_int_t)(size < INT32_MAX ? size : 0), amount_json(open_ns)));
    }
    return list;
}

/* The kernel that never ended, or else the last that started. */
static json_t *last_kernel_json(const struct model *model, const struct device *device)
{
    for (size_t i = device->open_tasks.count; i-- > 0;) {
        const struct task *task = &device->open_tasks.at[i];
        if ((task->flags & (TASK_LAST | TASK_WRAPPER)) == TASK_LAST && task_op(model, task)->flags & OP_KERNEL)
            return json_pack("[ob]", id_json(model, task_name(model, task)), true);
    }
    for (size_t row = device->operators.count; row-- > 0;) {
        const struct task *task = operator_at(device, row).task;
        if (task)
            return json_pack("[ob]", id_json(model, task_name(model, task)), false);
    }
    return json_null();
}

/* On a 910 the all-reduces are in the step trace, which may go on long after the task log has ended. */
static bool kernels_end_early(const struct model *model, const struct device *device)
{
    if (model_lacks(model, PART_KERNELS) || device->collectives.count || !device->steps.count)
        return false;
    size_t rows = device->operators.count;
    return !rows || operator_at(device, rows - 1).start_ns < array_last(&device->steps)->start_ns;
}

int64_t rank_of_model(const struct model *model)
{
    if (model->devices.count > 1)
        return NO_RANK;
    int64_t rank = model_rank(model);
    if (rank == NO_RANK)
        rank = rank_of_folder(model->path);
    if (rank == NO_RANK && model->devices.count)
        rank = device_rank(model, model->devices.at).rank;
    return rank;
}

static json_t *device_json(const struct activity *activity, const bool *is_expert, struct long_json *overflow)
{
    const struct model *model = activity->model;
    const struct device *device = activity->device;
    struct group_rank in_group = device_rank(model, device);
    int64_t collective_count = 0;
    json_t *rank = json_object();
    member_set(&rank, "device", json_integer(device->id));
    member_set(&rank, "rank", rank_json(model->devices.count > 1 ? in_group.rank : rank_of_model(model)));
    member_set(&rank, "rank_count", rank_json(in_group.rank_count));
    member_set(&rank, "peak_bytes", number_json(peak_bytes(model, device->id)));
    member_set(&rank, "split_ns", with_split(json_array(), activity_total(activity)));
    member_set(&rank, "steps", steps_json(activity, overflow));
    member_set(&rank, "collectives", collectives_json(model, device, &collective_count));
    member_set(&rank, "collective_count", json_integer(collective_count));
    set_communication(&rank, activity);
    member_set(&rank, "expert_kernels", expert_kernels_json(model, device, is_expert));
    member_set(&rank, "open_collectives", open_collectives_json(model, device));
    member_set(&rank, "last_kernel", last_kernel_json(model, device));
    member_set(&rank, "kernels_end_early", json_boolean(kernels_end_early(model, device)));
    if (activity->logged_steps < device->steps.count)
        member_set(&rank, "logged_steps", json_integer((json_int_t)activity->logged_steps));
    return rank;
}

static json_t *devices_json(const struct report *report, struct long_json *overflow)
{
    const struct model *model = report->model;
    bool *is_expert = store_alloc(model->store, model->ops.count, sizeof *is_expert);
    if (!is_expert)
        return NULL;
    for (size_t i = 0; i < model->ops.count; i++)
        is_expert[i] = strcasestr(model_text(model, op_type(&model->ops.at[i])), "GroupedMatmul");
    json_t *list = json_array();
    for (size_t i = 0; i < model->devices.count; i++)
        list_append(&list, device_json(&report->activities[i], is_expert, overflow));
    return list;
}

/* torch_npu lists each group that the rank is in under its name. What it calls the group's name there is its role. */
static json_t *groups_json(const struct model *model)
{
    json_t *list = json_array(), *groups = NULL, *group;
    const char *name;
    array_each(metadatum, &model->framework.settings.metadata)
        if (!groups && strcmp(metadatum->key, "parallel_group_info") == 0)
            groups = json_loads(metadatum->json, 0, NULL);
    json_object_foreach(groups, name, group) {
        json_t *ranks = json_array(), *rank;
        size_t i;
        json_array_foreach(json_object_get(group, "global_ranks"), i, rank)
            if (json_is_integer(rank) && json_integer_value(rank) >= 0 && json_integer_value(rank) < INT32_MAX)
                list_append(&ranks, json_incref(rank));
        const char *role = json_string_value(json_object_get(group, "group_name"));
        list_append(&list, json_pack("[ooo]", name_json(name), name_json(role), ranks));
    }
    json_decref(groups);
    return list;
}

static json_t *links_json(const struct model *model)
{
    json_t *list = json_array();
    array_each(device, &model->devices) {
        link_total_array links = {0};
        if (links_sum(model, device, &links))
            list_append(&list, NULL);
        array_each(link, &links)
            list_append(&list,
                        json_pack("[ooIIIIII]", id_json(model, link->group), id_json(model, link->transport),
                                  (json_int_t)link->source, (json_int_t)link->destination, (json_int_t)link->bytes,
                                  (json_int_t)link->ns, (json_int_t)link->large_bytes, (json_int_t)link->large_ns));
    }
    return list;
}

static json_t *operators_json(const struct report *report, struct long_json *overflow)
{
    const struct model *model = report->model;
    struct groups groups;
    if (groups_make(&groups, &report->tallies, NULL, report->grouping) || groups_gather_durations(&groups))
        return NULL;
    struct long_list list = long_list_begin(overflow);
    array_each(group, &groups.all) {
        struct statistics times = statistics_of(group->durations_ns, group->usage.count);
        json_t *busy = json_array();
        for (enum pipe pipe = 0; pipe < PIPES; pipe++)
            list_append(&busy, json_integer(llround(group->usage.busy_ns[pipe])));
        json_t *item = json_pack("[oooIIIIIob]", id_json(model, group->key.type), id_json(model, group->key.name),
                                 id_json(model, group->key.shapes), (json_int_t)times.count, (json_int_t)times.total,
                                 (json_int_t)times.least, (json_int_t)times.most, (json_int_t)group->usage.counted_ns,
                                 busy, (int)group->key.is_on_aicpu);
        long_list_append(&list, item);
    }
    groups_free(&groups);
    return long_list_end(&list);
}

static json_t *findings_json(struct report *report)
{
    const struct answer *findings = findings_answer(report);
    json_t *list = json_array();
    for (size_t i = 0; i < answer_rows(findings); i++) {
        const union value *row = answer_at(findings, i);
        list_append(&list,
                    json_pack("[ooooooo?]", name_json(row[FINDING_CODE].text), number_json(row[FINDING_DEVICE].whole),
                              name_json(row[FINDING_SUBJECT].text), name_json(row[FINDING_MESSAGE].text),
                              name_json(row[FINDING_ACTION].text), number_json(row[FINDING_GAIN].whole),
                              json_loads(row[FINDING_EVIDENCE].text, 0, NULL)));
    }
    return list;
}

static json_t *collection_json(const struct model *model)
{
    struct interval time = model_collection(model);
    if (time.start_ns < 0 || time.start_ns > time.end_ns)
        return json_null();
    return json_pack("[II]", (json_int_t)time.start_ns, (json_int_t)time.end_ns);
}

/* Takes `operators`. */
static json_t *summary_with(struct report *report, json_t *operators, struct long_json *overflow)
{
    const struct model *model = report->model;
    const struct chip *chip = model->capture.chip;
    json_t *summary = json_pack("{ss si}", "format", SUMMARY_FORMAT, "version", SUMMARY_VERSION);
    member_set(&summary, "folder", name_json(path_name(model->path)));
    member_set(&summary, "host", name_json(model->capture.host_name));
    member_set(&summary, "chip", name_json(chip ? chip->name : NULL));
    member_set(&summary, "capture", json_string(wholeness_names[model_wholeness(model)]));
    member_set(&summary, "notes", name_json(model->notes.bytes));
    member_set(&summary, "origin_ns", json_integer(model->origin_ns));
    member_set(&summary, "collection_ns", collection_json(model));
    member_set(&summary, "lacks_kernels", json_boolean(model_lacks(model, PART_KERNELS)));
    member_set(&summary, "groups", groups_json(model));
    member_set(&summary, "ranks", devices_json(report, overflow));
    member_set(&summary, "links", links_json(model));
    member_set(&summary, "operators", operators);
    member_set(&summary, "findings", findings_json(report));
    if (!store_failure(model->store, &(struct error){0}))
        return summary;
    json_decref(summary);
    return NULL;
}

json_t *summary_of_report(struct report *report, struct long_json *overflow)
{
    return summary_with(report, json_array(), overflow);
}

json_t *summary_make(const struct model *model, enum grouping grouping, struct long_json *overflow)
{
    struct report report = {.grouping = grouping, .most_gaps = DEFAULT_GAPS};
    if (answers_init(&report.answers, model->store, "report") || report_model(&report, model))
        return NULL;
    return summary_with(&report, operators_json(&report, overflow), overflow);
}
