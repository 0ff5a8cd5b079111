/* From each task_track record to the tasks that the device should log for it: one, or one for each context. */
#include "common/sort.h"
#include "parser/model/call_tree.h"
#include "parser/model/launch_checks.h"
#include "parser/model/ops.h"
#include "parser/model/transfers.h"

enum site_trait { SITE_KNOWN = 1, SITE_NO_OPERATOR = 2, SITE_EVENT = 4 };

struct launching {
    struct load *load;
    struct descriptions descriptions;
    struct graphs graphs;
    struct ops ops;
    struct transfers transfers;
    struct launch_checks checks;
    uint8_t *site_traits;
    struct device_load *device;
};

/* One task_track record. Until it is expanded, its launch holds its kind in `op` and its thread in `call`. */
struct track {
    struct launch launch;
    size_t slot; /* where its first task goes; SIZE_MAX once that is taken */
    struct enclosure around;
    struct op_key key;
    uint32_t traits;
};

DEFINE_SORT(sort_launches, struct launch, a->tick < b->tick)

static int add_track(void *context, struct reader *reader, const uint8_t *record)
{
    struct launching *launching = context;
    struct load *load = launching->load;
    struct track_record track;
    if (is_dpu_launch(record))
        return add_dpu_launch(load, reader, record);
    if (!decode_track(reader, record, &track))
        return 0;
    struct device_load *device = &load->devices[track.device];
    bool has_flips = flips_are_logged(&load->model->capture);
    if (track.type == TASK_TYPE_FLIP && has_flips &&
        array_add(load->store, &device->host_flips.all,
                  (struct flip){.tick = track.header.tick,
                                .stream = track.stream,
                                .task = (uint16_t)track.task,
                                .number = track.batch}))
        return -1;
    if (track.type == TASK_TYPE_FLIP && (track.task == FLIP_DESTROYED || track.batch == FLIP_DESTROYED))
        return 0;
    struct track_kind kind = {.kernel_hash = track.kernel_hash,
                              .type = track.type,
                              .has_extension = track.has_extension,
                              .is_static = is_unaging(reader)};
    if (track.has_extension)
        memcpy(kind.extension, track.extension, sizeof kind.extension);
    struct launch launch = {
        .tick = track.header.tick,
        .key = whole_task_key(track.task, track.stream),
        .batch = has_flips ? 0 : track.batch,
        .op = ops_kind(&launching->ops, &kind),
        .call = track.header.thread,
        .detail = NO_INDEX,
    };
    if (launch.op == NO_INDEX)
        return -1;
    if (launching->graphs.operators.count)
        graphs_add_launch(&launching->graphs, track.device, &launch);
    if (device->device)
        return array_add(load->store, &device->launches, launch);
    device->tasks_without_folder++;
    device->kernels_without_folder += launching->ops.facts.at[launch.op].traits & TYPE_KERNEL;
    device->was_enabled |= track.type == TASK_TYPE_PROFILING_ENABLE;
    return 0;
}

/* The names are those that the vendor's published parser singles out. Lccl is a communication library's launch. */
static uint8_t traits_of_call(struct launching *launching, uint32_t call)
{
    const struct model *model = launching->load->model;
    if (call == NO_INDEX)
        return SITE_NO_OPERATOR;
    uint8_t *traits = &launching->site_traits[model->calls.at[call].site];
    if (!*traits) {
        const struct call_site *site = &model->sites.at[model->calls.at[call].site];
        const char *name = model_text(model, site->name);
        *traits = SITE_KNOWN;
        if (strcmp(name, "step_info") == 0 || starts_with(model_text(model, site->item), "Lccl"))
            *traits |= SITE_NO_OPERATOR;
        if (strcmp(name, "aclrtRecordEvent") == 0 || strcmp(name, "aclrtStreamWaitEvent") == 0)
            *traits |= SITE_EVENT;
    }
    return *traits;
}

static int emit(struct launching *launching, struct track *track, const struct op_key *key, uint16_t context,
                uint32_t detail)
{
    struct launch launch = track->launch;
    launch.key.context = context;
    launch.detail = detail;
    launch.op = key ? ops_make(&launching->ops, key) : 0;
    if (launch.op == NO_INDEX)
        return -1;
    if (track->slot == SIZE_MAX)
        return array_add(launching->load->store, &launching->device->launches, launch);
    launching->device->launches.at[track->slot] = launch;
    track->slot = SIZE_MAX;
    return 0;
}

static const struct call_site *site_of(const struct model *model, uint32_t call)
{
    return &model->sites.at[model->calls.at[call].site];
}

/* The last description of a kind in a launch call, or the last with a given name. */
static const struct named *find_description(const struct descriptions *descriptions, enum description_kind kind,
                                            uint32_t node, string_id name)
{
    const struct description *description = last_description(descriptions, kind, node);
    while (description && name != NO_INDEX && descriptions->named.at[description->value].name != name)
        description = previous_description(descriptions, kind, description);
    return description ? &descriptions->named.at[description->value] : NULL;
}

static struct op_key operator_key(const struct launching *launching, const struct track *track, string_id name)
{
    const struct model *model = launching->load->model;
    struct op_key key = track->key;
    uint32_t *values[] = {[DESCRIBES_OPERATOR] = &key.description,
                          [DESCRIBES_ATTRIBUTES] = &key.attributes,
                          [DESCRIBES_TENSORS] = &key.tensors};
    key.roles |= ROLE_OPERATOR;
    key.name = site_of(model, track->around.node)->item;
    for (int kind = DESCRIBES_CONTEXTS; kind >= DESCRIBES_OPERATOR; kind--) {
        const struct named *named = find_description(&launching->descriptions, kind, track->around.node, name);
        if (named)
            key.name = named->name;
        if (named && kind != DESCRIBES_CONTEXTS)
            *values[kind] = named->value;
    }
    if (track->around.transfer != NO_INDEX)
        key.transfer_name = site_of(model, track->around.transfer)->item;
    return key;
}

static int emit_operator(struct launching *launching, struct track *track, uint32_t detail)
{
    const struct descriptions *descriptions = &launching->descriptions;
    const struct description *listed = last_description(descriptions, DESCRIBES_CONTEXTS, track->around.node);
    struct op_key key = operator_key(launching, track, NO_INDEX);
    if (!listed || !(track->traits & TYPE_SUBTASKS)) {
        bool only_contexts = listed && (key.description & key.tensors & key.attributes) == NO_INDEX;
        return emit(launching, track, only_contexts ? &track->key : &key, NO_CONTEXT, detail);
    }
    /* A launch of several operators lists the contexts of each under its name. */
    bool several = previous_description(descriptions, DESCRIBES_CONTEXTS, listed);
    for (; listed; listed = previous_description(descriptions, DESCRIBES_CONTEXTS, listed)) {
        struct named named = descriptions->named.at[listed->value];
        if (several)
            key = operator_key(launching, track, named.name);
        for (uint32_t link = named.value; link != NO_INDEX; link = descriptions->context_lists.at[link].next)
            if (emit(launching, track, &key, (uint16_t)descriptions->context_lists.at[link].context, detail))
                return -1;
    }
    struct op_key wrapper = track->key;
    wrapper.roles &= ~ROLE_TRANSFER;
    return emit(launching, track, &wrapper, NO_CONTEXT, NO_INDEX);
}

static int emit_transfers(struct launching *launching, struct track *track, bool is_operator)
{
    struct transfers *transfers = &launching->transfers;
    const struct description *range =
        last_description(&launching->descriptions, DESCRIBES_TRANSFER_CONTEXTS, track->around.transfer);
    struct op_key wrapper = track->key;
    track->key.roles |= ROLE_TRANSFER;
    if (!range) {
        uint32_t transfer =
            transfers_add(transfers, &track->around, track->launch.tick, NO_CONTEXT, track->key.model_id);
        if (transfer == NO_INDEX)
            return -1;
        if (is_operator)
            return emit_operator(launching, track, transfer);
        return emit(launching, track, &track->key, NO_CONTEXT, transfer);
    }
    for (; range; range = previous_description(&launching->descriptions, DESCRIBES_TRANSFER_CONTEXTS, range))
        for (uint32_t context = range->value & UINT16_MAX; context <= range->value >> 16; context++) {
            uint32_t transfer =
                transfers_add(transfers, &track->around, track->launch.tick, (uint16_t)context, track->key.model_id);
            if (transfer == NO_INDEX || emit(launching, track, &track->key, (uint16_t)context, transfer))
                return -1;
        }
    return emit(launching, track, &wrapper, NO_CONTEXT, NO_INDEX);
}

static int emit_other(struct launching *launching, struct track *track, uint32_t thread)
{
    const struct capture *capture = &launching->load->model->capture;
    uint32_t copy = NO_INDEX;
    track->launch.call = track->around.parent;
    track->key.roles |= ROLE_DIRECT;
    if (traits_of_call(launching, track->around.parent) & SITE_EVENT)
        track->key.roles |= ROLE_EVENT;
    if (launching->graphs.operators.count)
        track->key.graph_operator = graphs_operator(&launching->graphs, launching->device->device->id, &track->launch);
    if (track->traits & TYPE_COPY && transfers_add_copy(&launching->transfers, thread, track->launch.tick, &copy))
        return -1;
    /* The device logs a MIX kernel as subtask 0 (seen in real 910B captures), and here no launch lists its contexts. */
    bool is_subtask = track->traits & TYPE_MIX && capture->chip->has_contexts;
    return emit(launching, track, &track->key, is_subtask ? 0 : NO_CONTEXT, copy);
}

static int expand(struct launching *launching, struct call_sweep *sweep, size_t slot)
{
    const struct model *model = launching->load->model;
    struct track track = {.launch = launching->device->launches.at[slot], .slot = slot};
    uint32_t thread = track.launch.call, kind = track.launch.op, type = launching->ops.kinds.at[kind].type;
    track.launch.call = NO_INDEX;
    /* The runtime's own housekeeping explains a task on the device, but is no task of the program. */
    if (type == TASK_TYPE_MAINTENANCE || type == TASK_TYPE_FLIP)
        return emit(launching, &track, NULL, NO_CONTEXT, NO_INDEX);
    if (call_sweep_find(sweep, thread, track.launch.tick, &track.around))
        return -1;
    track.traits = launching->ops.facts.at[kind].traits;
    track.launch.call = track.around.node;
    track.key = (struct op_key){.kind = kind,
                                .roles = 0,
                                .model_id = NO_MODEL,
                                .name = NO_INDEX,
                                .transfer_name = NO_INDEX,
                                .attributes = NO_INDEX,
                                .description = NO_INDEX,
                                .tensors = NO_INDEX,
                                .graph_operator = NO_INDEX};
    if (track.around.model != NO_INDEX)
        track.key.model_id = site_of(model, track.around.model)->model_id;
    else if (launching->graphs.streams.count)
        track.key.model_id = graphs_model(&launching->graphs, launching->device->device->id, &track.launch,
                                          launching->ops.kinds.at[kind].is_static);
    if (track.around.model == NO_INDEX && track.key.model_id != NO_MODEL)
        track.key.roles |= ROLE_CAPTURED;
    launch_checks_count(&launching->checks, kind, track.around.node, track.launch.tick,
                        launching->ops.kinds.at[kind].is_static || track.key.model_id != NO_MODEL);
    bool in_transfer = track.around.transfer != NO_INDEX;
    bool is_operator = track.traits & TYPE_COMPUTES &&
                       !(traits_of_call(launching, track.around.node) & SITE_NO_OPERATOR) &&
                       !(track.traits & TYPE_FFTS && in_transfer);
    if (in_transfer && track.around.node != NO_INDEX)
        return emit_transfers(launching, &track, is_operator);
    if (is_operator)
        return emit_operator(launching, &track, NO_INDEX);
    return emit_other(launching, &track, thread);
}

static int expand_device(struct launching *launching)
{
    struct device_load *device = launching->device;
    struct store *store = launching->load->store;
    size_t count = device->launches.count;
    if (sort_launches(store, device->launches.at, count) || flips_index(store, &device->host_flips))
        return -1;
    for (size_t i = count; device->host_flips.streams && i-- > 0;) {
        struct launch *launch = &device->launches.at[i];
        launch->batch = flips_batch(&device->host_flips, launch->key.stream, launch->key.id, launch->tick);
    }
    struct call_sweep sweep = {.chains = &launching->descriptions.chains};
    for (size_t i = 0; i < count; i++)
        if (expand(launching, &sweep, i))
            return -1;
    call_sweep_free(&sweep);
    /* Further tasks of one record were appended, and may share a key with the first task of a later one. */
    if (device->launches.count > count)
        return sort_launches(store, device->launches.at, device->launches.count);
    return 0;
}

int read_launches(struct load *load)
{
    struct launching launching = {.load = load, .descriptions.load = load, .graphs.load = load};
    launching.ops = (struct ops){.load = load, .descriptions = &launching.descriptions, .graphs = &launching.graphs};
    launching.transfers = (struct transfers){.load = load, .descriptions = &launching.descriptions};
    launching.checks = (struct launch_checks){.load = load, .ops = &launching.ops};
    launching.site_traits = store_alloc(load->store, load->model->sites.count, 1);
    if (!launching.site_traits || descriptions_read(&launching.descriptions) || graphs_read(&launching.graphs) ||
        transfers_read_copies(&launching.transfers) ||
        read_host_records(&load->model->capture.host, "compact.task_track", &compact_format, add_track, &launching) ||
        launch_checks_begin(&launching.checks))
        return -1;
    for (launching.device = load->devices; launching.device < load->devices + DEVICE_ID_LIMIT; launching.device++)
        if (expand_device(&launching))
            return -1;
    if (launch_checks_finish(&launching.checks))
        return -1;
    transfers_free(&launching.transfers);
    ops_free(&launching.ops);
    descriptions_free(&launching.descriptions);
    return 0;
}

int launch_framework_tasks(struct load *load, struct device *device)
{
    struct model *model = load->model;
    if (framework_read(device->folder, &load->dictionary, &device->graph))
        return -1;
    array_each(task, &device->graph.tasks) {
        struct op op = {
            .flags = OP_KERNEL | OP_IN_GRAPH | OP_OUTSIDE_WINDOW,
            .host_type = task->core_type,
            .kernel = task->name,
            .model_id = task->model_id,
            .name = task->name,
            .type = task->type,
            .core_type = task->core_type,
            .state = task->state,
            .described_model_id = task->model_id,
            .blocks = task->blocks,
            .tensors = {task->tensors[INPUTS], task->tensors[OUTPUTS]},
        };
        struct launch launch = {.key = whole_task_key(task->task, (uint16_t)task->stream),
                                .op = (uint32_t)model->ops.count,
                                .call = NO_INDEX,
                                .detail = NO_INDEX};
        op_mark_described(model, &op);
        if (array_add(load->store, &model->ops, op) ||
            array_add(load->store, &load->devices[device->id].launches, launch))
            return -1;
    }
    return 0;
}
