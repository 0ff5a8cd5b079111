#include "parser/model/memory_curve.h"

#include "common/sort.h"

const char *const measure_names[PEAK_KINDS] = {"allocated", "reserved", "process", "device"};

DEFINE_SORT(sort_ids, uint32_t, *a < *b)

/* No device has 16 TiB, so a larger size is a placeholder or damage. */
static bool is_possible(int64_t bytes)
{
    return bytes >= 0 && bytes < (int64_t)1 << 44;
}

/* A framework's allocator lies above CANN's, and its lines give the sum of both. */
static bool has_framework_allocator(const struct model *model)
{
    return model->framework.allocator.events.count;
}

static bool next_of_framework(const struct memory_curve *curve, size_t *cursor, struct memory_point *point)
{
    while (*cursor < allocator_line_count(curve->model)) {
        struct allocator_line line;
        if (!allocator_line_at(curve->model, (*cursor)++, &line) || line.component != COMPONENT_BOTH ||
            line.device != (int)curve->device_id)
            continue;
        int64_t bytes = curve->kind == PEAK_ALLOCATED ? line.usage.allocated_bytes : line.usage.reserved_bytes;
        *point = (struct memory_point){.ns = line.ns, .order = line.ns, .bytes = bytes};
        if (is_possible(bytes))
            return true;
    }
    return false;
}

static bool next_of_engine(const struct memory_curve *curve, size_t *cursor, struct memory_point *point)
{
    while (*cursor < curve->model->memory.events.count) {
        const struct memory_event *event = &curve->model->memory.events.at[(*cursor)++];
        uint64_t bytes = curve->kind == PEAK_ALLOCATED ? event->totals.allocated_bytes : event->totals.reserved_bytes;
        *point = (struct memory_point){.ns = event->ns, .order = event->sequence, .bytes = (int64_t)bytes};
        if (event->device_id == curve->device_id && is_possible(point->bytes))
            return true;
    }
    return false;
}

static bool next_sample(const struct memory_curve *curve, size_t *cursor, struct memory_point *point)
{
    const struct device *device = model_device(curve->model, curve->device_id);
    enum memory_scope scope = curve->kind == PEAK_OF_PROCESS ? MEMORY_OF_PROCESS : MEMORY_OF_DEVICE;
    while (device && *cursor < device->memory.samples.count) {
        const struct memory_sample *sample = &device->memory.samples.at[(*cursor)++];
        *point = (struct memory_point){
            .ns = sample->ns, .order = sample->ns, .bytes = (int64_t)(sample->ddr_bytes + sample->hbm_bytes)};
        if (sample->scope == scope && is_possible(point->bytes))
            return true;
    }
    return false;
}

bool memory_curve_next(const struct memory_curve *curve, size_t *cursor, struct memory_point *point)
{
    if (curve->kind >= PEAK_OF_PROCESS)
        return next_sample(curve, cursor, point);
    if (has_framework_allocator(curve->model))
        return next_of_framework(curve, cursor, point);
    return next_of_engine(curve, cursor, point);
}

static const char *owner_name(const struct model *model, string_id name)
{
    return name == UNKNOWN_TEXT || !*model_text(model, name) ? NULL : model_text(model, name);
}

static bool next_framework_block(const struct memory_curve *curve, size_t *cursor, struct memory_block *block)
{
    while (*cursor < allocation_line_count(curve->model)) {
        struct allocation_line line = allocation_line_at(curve->model, (*cursor)++);
        *block = (struct memory_block){
            .first_order = line.ns[MEMORY_ALLOCATE],
            .last_order = line.ns[MEMORY_FREE] == NO_TIME ? INT64_MAX : line.ns[MEMORY_FREE],
            .bytes = line.bytes,
            .owner = owner_name(curve->model, line.name),
            .is_of_engine = line.of_engine,
        };
        if (line.device == (int)curve->device_id && is_possible(line.bytes))
            return true;
    }
    return false;
}

static bool next_engine_block(const struct memory_curve *curve, size_t *cursor, struct memory_block *block)
{
    while (*cursor < curve->model->memory.allocations.count) {
        const struct allocation *allocation = &curve->model->memory.allocations.at[(*cursor)++];
        *block = (struct memory_block){
            .first_order = allocation->first_event,
            .last_order = allocation->last_event == NO_INDEX ? INT64_MAX : allocation->last_event,
            .bytes = (int64_t)allocation->bytes,
            .owner = owner_name(curve->model, allocation->op_name),
        };
        if (allocation->device_id == curve->device_id && is_possible(block->bytes))
            return true;
    }
    return false;
}

static bool next_module_block(const struct memory_curve *curve, size_t *cursor, struct memory_block *block)
{
    const struct device *device = model_device(curve->model, curve->device_id);
    if (!device)
        return false;
    const struct module_sample *samples = device->memory.modules.at;
    size_t count = device->memory.modules.count, first = *cursor;
    while (first < count && !is_possible(samples[first].reserved_bytes))
        first++;
    if (first == count)
        return false;
    uint32_t module = samples[first].module;
    size_t end = first + 1;
    while (end < count && samples[end].module == module && !is_possible(samples[end].reserved_bytes))
        end++;
    /* The two samplers do not start together, so a component's first sample stands for all earlier time. */
    bool is_first = first == 0 || first > *cursor || samples[first - 1].module != module;
    *block = (struct memory_block){
        .first_order = is_first ? INT64_MIN : samples[first].ns,
        .last_order = end < count && samples[end].module == module ? samples[end].ns : INT64_MAX,
        .bytes = samples[first].reserved_bytes,
        .owner = memory_module_name(module),
    };
    if (module & MODULE_BY_NAME)
        block->owner = owner_name(curve->model, module & ~MODULE_BY_NAME);
    *cursor = end;
    return true;
}

bool memory_curve_next_block(const struct memory_curve *curve, size_t *cursor, struct memory_block *block)
{
    if (curve->kind == PEAK_OF_PROCESS)
        return next_module_block(curve, cursor, block);
    if (curve->kind != PEAK_ALLOCATED)
        return false;
    if (has_framework_allocator(curve->model))
        return next_framework_block(curve, cursor, block);
    return next_engine_block(curve, cursor, block);
}

struct device_ids {
    ARRAY(uint32_t) all;
    struct set index;
};

static int add_id(struct store *store, struct device_ids *ids, uint32_t id)
{
    return set_intern(store, &ids->index, &ids->all, &id) == NO_INDEX ? -1 : 0;
}

/* An allocator may also report a device of which the input has nothing else. */
static int list_device_ids(const struct model *model, struct device_ids *ids)
{
    array_each(device, &model->devices)
        if (device->memory.samples.count && add_id(model->store, ids, device->id))
            return -1;
    array_each(event, &model->memory.events)
        if (add_id(model->store, ids, event->device_id))
            return -1;
    array_each(moment, &model->framework.allocator.moments)
        if (add_id(model->store, ids, (uint16_t)moment->device))
            return -1;
    return sort_ids(model->store, ids->all.at, ids->all.count);
}

int memory_curves_list(const struct model *model, memory_curve_array *curves)
{
    struct device_ids ids = {0};
    if (list_device_ids(model, &ids))
        return -1;
    array_each(id, &ids.all) {
        for (enum peak_kind kind = 0; kind < PEAK_KINDS; kind++) {
            struct memory_curve curve = {.model = model, .device_id = *id, .kind = kind};
            struct memory_point first;
            if (memory_curve_next(&curve, &(size_t){0}, &first) && array_add(model->store, curves, curve))
                return -1;
        }
    }
    return 0;
}
