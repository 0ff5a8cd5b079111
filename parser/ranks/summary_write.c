/* A model's summary: the little that comparing ranks needs, as JSON. docs/ranks.md gives the format. */
#include "parser/model/collective_rules.h"
#include "parser/ranks/job.h"
#include "parser/table/json.h"

static json_t *number_json(int64_t number)
{
    return number == UNKNOWN ? json_null() : json_integer(number);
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

static json_t *steps_json(const struct activity *activity)
{
    const struct model *model = activity->model;
    json_t *list = json_array();
    array_each(step, &activity->device->steps) {
        int64_t start_ns = model_lacks(model, PART_KERNELS) ? UNKNOWN : step->start_ns - model->origin_ns;
        if (step_ns(model, step) != UNKNOWN)
            list_append(&list, with_split(json_pack("[I o]", (json_int_t)step->id, number_json(start_ns)),
                                          activity_of_step(activity, step)));
    }
    return list;
}

/* Sends and receives do not end together on both sides, so they cannot set clocks. Group and type stand where they
 * change. */
static json_t *collectives_json(const struct model *model, const struct device *device, int64_t *count)
{
    collective_run_array runs = {0};
    const struct collective_run *previous = NULL;
    json_t *list = collective_runs_list(model, device, &runs) ? NULL : json_array();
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

static json_t *device_json(const struct activity *activity)
{
    const struct model *model = activity->model;
    const struct device *device = activity->device;
    struct group_rank in_group = device_rank(model, device);
    int64_t rank = model->devices.count > 1 ? in_group.rank : rank_of_model(model), collective_count = 0;
    json_t *collectives = collectives_json(model, device, &collective_count);
    return json_pack("{sI so so so so so so sI}", "device", (json_int_t)device->id, "rank", rank_json(rank),
                     "rank_count", rank_json(in_group.rank_count), "peak_bytes",
                     number_json(peak_bytes(model, device->id)), "split_ns",
                     with_split(json_array(), activity_total(activity)), "steps", steps_json(activity), "collectives",
                     collectives, "collective_count", (json_int_t)collective_count);
}

static json_t *devices_json(const struct report *report)
{
    json_t *list = json_array();
    for (size_t i = 0; i < report->model->devices.count; i++)
        list_append(&list, device_json(&report->activities[i]));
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
            list_append(&list, json_pack("[ooIIII]", id_json(model, link->group), id_json(model, link->transport),
                                         (json_int_t)link->source, (json_int_t)link->destination,
                                         (json_int_t)link->bytes, (json_int_t)link->ns));
    }
    return list;
}

static json_t *operators_json(const struct report *report)
{
    const struct model *model = report->model;
    struct groups groups;
    if (groups_make(&groups, &report->tallies, NULL, report->grouping) || groups_gather_durations(&groups))
        return NULL;
    json_t *list = json_array();
    array_each(group, &groups.all) {
        struct statistics times = statistics_of(group->durations_ns, group->usage.count);
        json_t *busy = json_array();
        for (enum pipe pipe = 0; pipe < PIPES; pipe++)
            list_append(&busy, json_integer(llround(group->usage.busy_ns[pipe])));
        list_append(&list, json_pack("[oooIIIIIo]", id_json(model, group->key.type), id_json(model, group->key.name),
                                     id_json(model, group->key.shapes), (json_int_t)times.count,
                                     (json_int_t)times.total, (json_int_t)times.least, (json_int_t)times.most,
                                     (json_int_t)group->usage.counted_ns, busy));
    }
    groups_free(&groups);
    return list;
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

json_t *summary_make(const struct model *model, enum grouping grouping)
{
    struct report report = {.grouping = grouping, .most_gaps = DEFAULT_GAPS};
    if (answers_init(&report.answers, model->store, "report") || report_model(&report, model))
        return NULL;
    const struct chip *chip = model->capture.chip;
    json_t *summary = json_pack(
        "{ss si so so so ss so sI so sb so so so so}", "format", SUMMARY_FORMAT, "version", SUMMARY_VERSION, "folder",
        name_json(path_name(model->path)), "host", name_json(model->capture.host_name), "chip",
        name_json(chip ? chip->name : NULL), "capture", wholeness_names[model_wholeness(model)], "notes",
        name_json(model->notes.bytes), "origin_ns", (json_int_t)model->origin_ns, "collection_ns",
        collection_json(model), "lacks_kernels", model_lacks(model, PART_KERNELS), "ranks", devices_json(&report),
        "links", links_json(model), "operators", operators_json(&report), "findings", findings_json(&report));
    if (!store_failure(model->store, &(struct error){0}))
        return summary;
    json_decref(summary);
    return NULL;
}
