/* The page's timeline. Where there are too many slices to draw, those within a grain of time merge into one block. */
#include <inttypes.h>

#include "parser/export/page/launchers.h"
#include "parser/model/host_calls.h"

enum { MOST_DEPTH = 3, MOST_HOST_LANES = 48, MOST_RANKS = 64 };

enum lane_kind { LANE_STEPS, LANE_LAYERS, LANE_STREAM, LANE_COMMUNICATION, LANE_RANGES, LANE_FRAMEWORK, LANE_API };

enum label_kind { LABEL_TEXT, LABEL_STEP, LABEL_LAYER };

/* The key of a label. A step's or a layer's name is its number, and a layer's family is its kind. */
struct label {
    string_id name, family, detail;
    uint32_t kind;
};

struct drawn_slice {
    int64_t start_ns, end_ns;
    struct label label;
    uint32_t row; /* of the device's operators, plus 1; 0 for what is no operator */
};

struct block {
    int64_t start_ns, end_ns, busy_ns, longest_ns;
    struct label label; /* of the longest slice */
    uint32_t count;
    uint32_t row; /* as in the first slice */
};

struct tier {
    ARRAY(struct block) blocks;
    int64_t free_ns;
};

struct lane_key {
    uint64_t owner; /* a device, a rank or a thread */
    uint32_t kind, stream;
};

struct band {
    struct tier rows[MOST_DEPTH];
};

struct picture {
    struct store *store;
    const struct strings *strings;
    ARRAY(struct lane_key) keys;
    ARRAY(struct band) lanes;
    struct set index;
    int64_t grain_ns, from_ns, to_ns;
    size_t blocks, most_blocks, slices, host_lanes;
    bool hides_calls, hides_ranks;
};

/* Nested slices go to the rows below. Returns 1 once there are too many blocks, and -1 without memory. */
static int draw(struct picture *picture, struct lane_key key, struct drawn_slice slice)
{
    const int64_t start_ns = slice.start_ns, end_ns = slice.end_ns;
    uint32_t place = set_intern(picture->store, &picture->index, &picture->keys, &key);
    if (place == NO_INDEX ||
        (place == picture->lanes.count && array_add(picture->store, &picture->lanes, (struct band){0})))
        return -1;
    struct tier *row = picture->lanes.at[place].rows, *deepest = row + MOST_DEPTH - 1;
    while (row < deepest && row->blocks.count && row->free_ns > start_ns)
        row++;
    if (key.kind >= LANE_RANGES && row->blocks.count && row->free_ns > start_ns) {
        picture->hides_calls = true;
        return 0;
    }
    row->free_ns = end_ns;
    picture->slices++;
    picture->from_ns = MIN(picture->from_ns, start_ns);
    picture->to_ns = MAX(picture->to_ns, end_ns);
    struct block *last = row->blocks.count ? array_last(&row->blocks) : NULL;
    if (!last || !picture->grain_ns || end_ns - last->start_ns > picture->grain_ns) {
        struct block block = {
            .start_ns = start_ns, .end_ns = end_ns, .label = slice.label, .count = 1, .row = slice.row};
        block.busy_ns = block.longest_ns = end_ns - start_ns;
        if (array_add(picture->store, &row->blocks, block))
            return -1;
        return ++picture->blocks > picture->most_blocks;
    }
    last->end_ns = MAX(last->end_ns, end_ns);
    last->busy_ns += end_ns - start_ns;
    last->count++;
    if (end_ns - start_ns > last->longest_ns) {
        last->longest_ns = end_ns - start_ns;
        last->label = slice.label;
    }
    return 0;
}

static int draw_step(struct picture *picture, int64_t owner, int64_t id, int64_t start_ns, int64_t end_ns)
{
    struct drawn_slice slice = {
        .start_ns = start_ns, .end_ns = end_ns, .label = {.name = (uint32_t)id, .kind = LABEL_STEP}};
    return draw(picture, (struct lane_key){.owner = (uint64_t)owner, .kind = LANE_STEPS}, slice);
}

/* Layers on several streams may overlap a little. Each is cut where the next begins, so that they share one row. */
static int draw_layers(struct picture *picture, const struct device *device)
{
    int result = 0;
    for (size_t i = 0; !result && i < device->layers.count; i++) {
        const struct layer *layer = &device->layers.at[i];
        struct drawn_slice slice = {.start_ns = layer->start_ns,
                                    .end_ns = layer->end_ns,
                                    .label = {.name = layer->number, .family = layer->kind, .kind = LABEL_LAYER}};
        if (i + 1 < device->layers.count && layer[1].start_ns > layer->start_ns)
            slice.end_ns = MIN(slice.end_ns, layer[1].start_ns);
        result = draw(picture, (struct lane_key){.owner = device->id, .kind = LANE_LAYERS}, slice);
    }
    return result;
}

/* A slice's `row` for the collective that starts then. A job's ranks have no device, and so no rows. */
static uint32_t collective_row(const struct device *device, int64_t start_ns)
{
    if (!device)
        return 0;
    size_t count = device->operators.count;
    size_t row = FIRST_FAILING(i, 0, count, operator_at(device, i).start_ns < start_ns);
    if (row == count || !operator_at(device, row).collective || operator_at(device, row).start_ns != start_ns)
        return 0;
    /* Of two that start at once, we cannot tell which is meant. */
    if (row + 1 < count && operator_at(device, row + 1).collective && operator_at(device, row + 1).start_ns == start_ns)
        return 0;
    return (uint32_t)row + 1;
}

static int draw_collectives(struct picture *picture, int64_t owner, uint32_t lane, const collective_run_array *runs,
                            const struct rank_clock *clock, const struct device *device)
{
    struct lane_key key = {.owner = (uint64_t)owner, .kind = LANE_COMMUNICATION, .stream = lane};
    int result = 0;
    for (size_t i = 0; !result && i < runs->count; i++) {
        struct drawn_slice slice = {.start_ns = job_time_ns(clock, runs->at[i].start_ns),
                                    .end_ns = job_time_ns(clock, runs->at[i].end_ns),
                                    .label = {.name = runs->at[i].type, .detail = runs->at[i].group},
                                    .row = collective_row(device, runs->at[i].start_ns)};
        result = draw(picture, key, slice);
    }
    return result;
}

static int draw_device(struct picture *picture, const struct model *model, const struct device *device)
{
    int result = 0;
    array_each(step, &device->steps)
        if (!result && step->start_ns != NO_TIME)
            result = draw_step(picture, device->id, step->id, step->start_ns, step->end_ns);
    if (!result)
        result = draw_layers(picture, device);
    for (size_t row = 0; !result && row < device->operators.count; row++) {
        struct operator_run run = operator_at(device, row);
        const struct op *op = run_op(model, run);
        struct lane_key key = {.owner = device->id,
                               .kind = LANE_STREAM,
                               .stream = run_stream(run) == NO_STREAM ? NO_INDEX : run_stream(run)};
        struct label label = {.name = op->name, .family = op_type(op), .detail = op->tensors[INPUTS].shapes};
        if (run.task && !operator_is_hidden(device, row))
            result =
                draw(picture, key,
                     (struct drawn_slice){
                         .start_ns = run.start_ns, .end_ns = run.end_ns, .label = label, .row = (uint32_t)row + 1});
    }
    collective_run_array runs = {0};
    if (!result)
        result = collective_runs_list(model, device, &runs);
    if (!result)
        result = draw_collectives(picture, device->id, 0, &runs, &(struct rank_clock){0}, device);
    array_free(model->store, &runs);
    return result;
}

static int draw_model(struct picture *picture, const struct model *model)
{
    int result = 0;
    for (size_t i = 0; !result && i < model->devices.count; i++)
        result = draw_device(picture, model, &model->devices.at[i]);
    array_each(mark, &model->user_marks)
        if (!result && mark->end_ns > mark->start_ns)
            result = draw(
                picture, (struct lane_key){.owner = mark->thread, .kind = LANE_RANGES},
                (struct drawn_slice){.start_ns = mark->start_ns, .end_ns = mark->end_ns, .label.name = mark->message});
    for (enum host_layer layer = HOST_LAYERS; layer-- > 0;) {
        for (size_t i = 0; !result && i < host_call_count(model, layer); i++) {
            struct host_call call = host_call_at(model, layer, i);
            if (call.name != UNKNOWN_TEXT)
                result = draw(picture, (struct lane_key){.owner = call.thread, .kind = LANE_API - layer},
                              (struct drawn_slice){.start_ns = call.start_ns,
                                                   .end_ns = call.end_ns,
                                                   .label = {.name = call.name, .detail = call.level}});
        }
    }
    return result;
}

static int draw_rank(struct picture *picture, const struct job *job, const struct rank *rank)
{
    int result = 0;
    array_each(step, &rank->steps)
        if (!result && step->start_ns != UNKNOWN)
            result = draw_step(picture, rank->id, step->id, job_time_ns(&rank->clock, step->start_ns),
                               job_time_ns(&rank->clock, step->start_ns + step->split.whole_ns));
    for (uint32_t i = 0; !result && i < rank->members.count; i++)
        result = draw_collectives(picture, rank->id, i, &job->members.at[rank->members.at[i]].collectives, &rank->clock,
                                  NULL);
    return result;
}

static int draw_job(struct picture *picture, const struct job *job)
{
    int result = 0;
    for (size_t i = 0, slow = 0; !result && i < job->ranks.count; i++) {
        if (i < MOST_RANKS || (job->ranks.at[i].is_slow && slow++ < MOST_RANKS))
            result = draw_rank(picture, job, &job->ranks.at[i]);
        else
            picture->hides_ranks = true;
    }
    return result;
}

static void erase(struct picture *picture)
{
    array_each(lane, &picture->lanes)
        for (size_t depth = 0; depth < MOST_DEPTH; depth++)
            array_free(picture->store, &lane->rows[depth].blocks);
    picture->blocks = picture->slices = 0;
}

/* Coarsens the grain until the blocks fit, or each row is one block. */
static int draw_all(struct picture *picture, const struct page *page)
{
    for (;;) {
        int result = page->model ? draw_model(picture, page->model) : draw_job(picture, page->job);
        int64_t span_ns = picture->to_ns - MIN(picture->from_ns, picture->to_ns);
        if (result <= 0 || picture->grain_ns > span_ns)
            return MIN(result, 0);
        picture->grain_ns = MAX(2 * picture->grain_ns, 2 * span_ns / (int64_t)(picture->most_blocks + 1) + 1);
        erase(picture);
    }
}

struct labels {
    ARRAY(struct label) all;
    struct set index;
};

struct drawing {
    struct long_json *json;
    struct store *store;
    const char *owner; /* of the lanes that are not the host's: Device or Rank */
    int64_t origin_ns;
    struct labels labels;
    struct launchers launchers;
};

/* Five numbers a block: its start after the one before, its length, its label, its slices, and their busy time. */
static void write_numbers(struct drawing *drawing, const struct tier *tier)
{
    int64_t before_ns = drawing->origin_ns;
    long_json_open(drawing->json, "numbers", '[');
    array_each(block, &tier->blocks) {
        uint32_t label = set_intern(drawing->store, &drawing->labels.index, &drawing->labels.all, &block->label);
        drawing->json->failed |= label == NO_INDEX;
        const int64_t numbers[] = {block->start_ns - before_ns, block->end_ns - block->start_ns, label, block->count,
                                   block->count > 1 ? block->busy_ns : 0};
        for (size_t i = 0; i < COUNT_OF(numbers); i++)
            long_json_number(drawing->json, NULL, numbers[i]);
        before_ns = block->start_ns;
    }
    long_json_close(drawing->json, ']');
}

/* A launch for each block of a device's row, as launch_append gives it. Empty where the input shows no host. */
static void write_launches(struct drawing *drawing, const struct lane_key *key, const struct tier *tier)
{
    const struct model *model = drawing->launchers.model;
    long_json_open(drawing->json, "launches", '[');
    if (model && model->calls.count && (key->kind == LANE_STREAM || key->kind == LANE_COMMUNICATION)) {
        const struct device *device = model_device(model, (uint32_t)key->owner);
        array_each(block, &tier->blocks) {
            if (block->row && block->count == 1)
                launch_append(&drawing->launchers, drawing->json, operator_at(device, block->row - 1));
            else
                long_json_number(drawing->json, NULL, -1);
        }
    }
    long_json_close(drawing->json, ']');
}

static void write_lane(struct drawing *drawing, const struct lane_key *key, const struct band *band)
{
    static const char *const kinds[] = {"steps", "layers", "stream", "communication", "ranges", "framework", "api"};
    struct long_json *json = drawing->json;
    const char *owner = key->kind >= LANE_RANGES ? "Thread" : drawing->owner;
    long_json_open(json, NULL, '{');
    long_json_value(json, "owner", json_sprintf("%s %" PRIu64, owner, key->owner));
    long_json_value(json, "kind", json_string(kinds[key->kind]));
    long_json_number(json, "stream", (int32_t)key->stream);
    long_json_open(json, "rows", '[');
    for (size_t depth = 0; depth < MOST_DEPTH && band->rows[depth].blocks.count; depth++) {
        long_json_open(json, NULL, '{');
        write_numbers(drawing, &band->rows[depth]);
        write_launches(drawing, key, &band->rows[depth]);
        long_json_close(json, '}');
    }
    long_json_close(json, ']');
    long_json_close(json, '}');
}

static void write_lanes(struct drawing *drawing, struct picture *picture)
{
    long_json_open(drawing->json, "lanes", '[');
    for (size_t i = 0; i < picture->lanes.count; i++) {
        const struct lane_key *key = &picture->keys.at[i];
        if (key->kind >= LANE_RANGES && ++picture->host_lanes > MOST_HOST_LANES)
            picture->hides_calls = true;
        else
            write_lane(drawing, key, &picture->lanes.at[i]);
    }
    long_json_close(drawing->json, ']');
}

/* Empty if it is unknown. */
static json_t *detail_json(const struct strings *strings, string_id id)
{
    return short_string_json(id == UNKNOWN_TEXT ? "" : string_of(strings, id), PAGE_TEXT_BYTES);
}

static json_t *label_json(const struct strings *strings, const struct label *label)
{
    if (label->kind == LABEL_STEP)
        return json_pack("[oss]", json_sprintf("Step %" PRIu32, label->name), "", "");
    if (label->kind == LABEL_LAYER)
        return json_pack("[ooo]", json_sprintf("Layer %" PRIu32 ", repeat %" PRIu32, label->family, label->name),
                         json_sprintf("#%" PRIu32, label->name), json_string(""));
    json_t *name = short_string_json(string_of(strings, label->name), PAGE_TEXT_BYTES);
    return json_pack("[ooo]", name, detail_json(strings, label->family), detail_json(strings, label->detail));
}

static void write_drawn(struct drawing *drawing, const char *key, struct picture *picture)
{
    struct long_json *json = drawing->json;
    long_json_open(json, key, '{');
    write_lanes(drawing, picture);
    long_json_open(json, "labels", '[');
    array_each(label, &drawing->labels.all)
        long_json_value(json, NULL, label_json(picture->strings, label));
    long_json_close(json, ']');
    launchers_write(json, "launchers", &drawing->launchers);
    long_json_number(json, "grain", picture->grain_ns);
    long_json_number(json, "slices", (int64_t)picture->slices);
    long_json_number(json, "blocks", (int64_t)picture->blocks);
    long_json_number(json, "hidesCalls", picture->hides_calls);
    long_json_number(json, "hidesRanks", picture->hides_ranks);
    long_json_close(json, '}');
}

void picture_write(struct long_json *json, const char *key, const struct page *page, size_t most_blocks)
{
    struct store *store = page->answers->store;
    struct picture picture = {.store = store, .from_ns = INT64_MAX, .to_ns = INT64_MIN, .most_blocks = most_blocks};
    struct drawing drawing = {.json = json, .store = store, .launchers.model = page->model};
    if (page->model && !model_lacks(page->model, PART_TIMES)) {
        picture.strings = &page->model->strings;
        drawing.owner = "Device";
        drawing.origin_ns = page->model->origin_ns;
    } else if (!page->model && page->job && page->job->origin_ns != UNKNOWN) {
        picture.strings = &page->job->strings;
        drawing.owner = "Rank";
        drawing.origin_ns = page->job->origin_ns;
    } else {
        long_json_value(json, key, json_null());
        return;
    }
    if (draw_all(&picture, page))
        json->failed = true;
    else
        write_drawn(&drawing, key, &picture);
    erase(&picture);
}
