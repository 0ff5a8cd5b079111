/*
 * Collectives that a kernel on the AI CPU drives. The host knows only the kernel, so this gives its tasks the launch
 * and the transfers that the host would have reported. From there on they are like those of any collective.
 *
 * Which tasks are such kernels, and that a task joins the collective within which it ends, is from the vendor's
 * published parser. No real capture has one.
 */
#include <inttypes.h>

#include "common/sort.h"
#include "parser/model/transfers.h"
#include "parser/model/usage.h"

DEFINE_SORT(sort_collectives, struct aicpu_collective, a->ns < b->ns)
DEFINE_SORT(sort_transfers, struct aicpu_transfer, a->ns < b->ns)
DEFINE_SORT(sort_bounds, struct aicpu_bound, a->ns < b->ns)

/* A task that the host did not launch, and that a kernel may have. */
struct candidate {
    int64_t end_ns;
    uint32_t task, record; /* the record indexes the AI CPU's transfers, or is NO_INDEX */
};
DEFINE_SORT(sort_candidates, struct candidate, a->end_ns < b->end_ns)

struct aicpu_join {
    struct load *load;
    struct model *model;
    struct device *device;
    struct aicpu_collectives *records;
    ARRAY(struct candidate) candidates; /* by end */
    struct map variants;                /* an op to the same with other flags */
    struct map planes, last_planes;     /* by group and stream, and by group */
    uint64_t described;
};

/* One run of a kernel. */
struct kernel_run {
    struct task *kernel;
    struct interval span;
    const struct task *first; /* of the main stream; NULL if the kernel did not name its first and last task */
    uint64_t group_hash;
    uint32_t launch;
    string_id group;
    uint32_t first_plane; /* that of the main stream */
};

static int add_group(void *context, struct reader *reader, const uint8_t *record)
{
    struct load *load = context;
    struct aicpu_group group;
    if (!decode_aicpu_group(reader, record, &group))
        return 0;
    return array_add(load->store, &load->aicpu_groups, group);
}

int read_aicpu_groups(struct load *load)
{
    return read_host_records(&load->model->capture.host, "additional.mc2_comm_info", &additional_format, add_group,
                             load);
}

static const struct aicpu_group *group_of_kernel(const struct load *load, uint16_t stream)
{
    array_each(group, &load->aicpu_groups)
        if (group->kernel_stream == stream)
            return group;
    return NULL;
}

/* In the group of this hash, or in any if that is 0. */
static bool is_group_stream(const struct load *load, uint64_t group_hash, uint16_t stream)
{
    array_each(group, &load->aicpu_groups)
        for (size_t i = 0; i < group->stream_count && (!group_hash || group->hash == group_hash); i++)
            if (group->streams[i] == stream)
                return true;
    return false;
}

static uint64_t ids_of(const struct aicpu_join *join, uint16_t stream, uint32_t id)
{
    return run_key(join->model->capture.chip->has_wide_task_ids ? NO_STREAM : stream, id, 0);
}

static bool names_task(const struct aicpu_join *join, struct task_key key, const struct task *task)
{
    return ids_of(join, key.stream, key.id) == ids_of(join, task->stream, task->id);
}

/* A task is described before it runs, so it takes the latest record of its ids that no earlier run took. */
static int find_candidates(struct aicpu_join *join)
{
    struct store *store = join->load->store;
    struct device *device = join->device;
    struct map latest = {0};
    size_t next = 0;
    array_each(task, &device->tasks)
        if (!(task->flags & (TASK_ATTRIBUTED | TASK_WRAPPER)) &&
            array_add(store, &join->candidates,
                      (struct candidate){
                          .end_ns = task->end_ns, .task = (uint32_t)(task - device->tasks.at), .record = NO_INDEX}))
            return -1;
    if (sort_candidates(store, join->candidates.at, join->candidates.count))
        return -1;
    array_each(candidate, &join->candidates) {
        const struct task *task = &device->tasks.at[candidate->task];
        for (; next < join->records->transfers.count && join->records->transfers.at[next].ns <= task->end_ns; next++) {
            struct task_key key = join->records->transfers.at[next].task;
            if (map_put(store, &latest, ids_of(join, key.stream, key.id), (uint32_t)next))
                return -1;
        }
        candidate->record = map_get(&latest, ids_of(join, task->stream, task->id));
        if (candidate->record != NO_INDEX && map_put(store, &latest, ids_of(join, task->stream, task->id), NO_INDEX))
            return -1;
        if (candidate->record != NO_INDEX || is_group_stream(join->load, 0, task->stream))
            join->load->devices[device->id].own_streams[task->stream] = true;
    }
    map_free(store, &latest);
    return 0;
}

/* The first task with a bound's ids that ends at or after it. NULL if that task was lost. */
static const struct task *task_named_at(const struct aicpu_join *join, const struct aicpu_bound *bound)
{
    /* Ids have 16 bits and wrap: one that is less than this far ahead is taken to be later. */
    enum { NEARBY_IDS = 0x4000 };
    size_t first = COUNT_LEADING(early, &join->candidates, early->end_ns < bound->ns);
    for (size_t i = first; i < join->candidates.count; i++) {
        const struct task *task = &join->device->tasks.at[join->candidates.at[i].task];
        if (names_task(join, bound->task, task))
            return task;
        /* A stream runs its tasks in order, so a later one shows that this one will not come. */
        if (task->stream == bound->task.stream && (uint16_t)(task->id - bound->task.id) < NEARBY_IDS)
            break;
    }
    return NULL;
}

/* A collective spans from the end of its first task to that of its last. Without both, it spans its kernel. */
static void find_span(const struct aicpu_join *join, struct kernel_run *run)
{
    const struct aicpu_collectives *records = join->records;
    const struct task *kernel = run->kernel, *first = NULL, *last = NULL;
    size_t i = COUNT_LEADING(early, &records->bounds, early->ns < kernel->start_ns);
    for (; i < records->bounds.count && records->bounds.at[i].ns <= kernel->end_ns; i++) {
        const struct aicpu_bound *bound = &records->bounds.at[i];
        if (!names_task(join, bound->kernel, kernel))
            continue;
        if (bound->is_last)
            last = task_named_at(join, bound);
        else
            first = task_named_at(join, bound);
    }
    run->span = (struct interval){.start_ns = kernel->start_ns, .end_ns = kernel->end_ns};
    if (first && last && first->end_ns <= last->end_ns) {
        run->first = first;
        run->span = (struct interval){.start_ns = first->end_ns, .end_ns = last->end_ns};
    }
}

/* Sets and clears flags for this task alone. */
static int change_flags(struct aicpu_join *join, struct task *task, uint32_t set, uint32_t cleared)
{
    struct model *model = join->model;
    struct op op = *task_op(model, task);
    if (((op.flags | set) & ~cleared) == op.flags)
        return 0;
    op.flags = (op.flags | set) & ~cleared;
    uint32_t variant = map_intern(model->store, &join->variants, (uint64_t)task->op << 32 | op.flags, &model->ops, op);
    if (variant == NO_INDEX)
        return -1;
    task->op = variant;
    return 0;
}

static int make_transfer(struct aicpu_join *join, struct task *task, const struct transfer *transfer)
{
    task->detail = (uint32_t)join->model->transfers.count;
    if (change_flags(join, task, OP_TRANSFER, 0))
        return -1;
    return array_add(join->model->store, &join->model->transfers, *transfer);
}

/* A kernel that is itself a task of one of the host's collectives adds its tasks to that. */
static void join_host_launch(const struct aicpu_join *join, struct kernel_run *run)
{
    const struct transfer *transfer = &join->model->transfers.at[run->kernel->detail];
    const struct collective_launch *launch = &join->model->collective_launches.at[transfer->launch];
    run->launch = transfer->launch;
    run->first_plane = 1; /* after that of the host's own tasks */
    run->group = launch->group;
    run->group_hash = launch->group_hash;
    if (transfer->is_described) {
        run->group = transfer->group;
        run->group_hash = transfer->group_hash;
    }
}

/* What a kernel said of its collective while it ran, or NULL. The record has its stream or, with wide ids, its id. */
static const struct aicpu_collective *record_of_kernel(const struct aicpu_collectives *records,
                                                       const struct task *kernel)
{
    size_t i = COUNT_LEADING(early, &records->launches, early->ns < kernel->start_ns);
    for (; i < records->launches.count && records->launches.at[i].ns <= kernel->end_ns; i++) {
        struct task_key key = records->launches.at[i].kernel;
        if (key.stream == NO_STREAM ? key.id == kernel->id : key.stream == kernel->stream)
            return &records->launches.at[i];
    }
    return NULL;
}

static int make_launch(struct aicpu_join *join, struct kernel_run *run)
{
    struct model *model = join->model;
    struct dictionary *dictionary = &join->load->dictionary;
    const struct task *kernel = run->kernel;
    const struct op *op = task_op(model, kernel);
    const struct aicpu_group *group = group_of_kernel(join->load, kernel->stream);
    const struct aicpu_collective *record = record_of_kernel(join->records, kernel);
    struct collective_launch launch = {.name = op->name,
                                       .type = op->type,
                                       .call = kernel->call,
                                       .model_id = op->model_id,
                                       .data_type = HCCL_ABSENT,
                                       .is_from_aicpu = true};
    if (record) {
        describe_collective_launch(dictionary, &launch, &record->details);
        launch.rank_count = record->rank_count;
    } else if (group) {
        launch.group_hash = group->hash;
        launch.rank_count = group->rank_count;
    }
    if (launch.group_hash)
        launch.group = intern_printf(&model->strings, "%s Aicpu",
                                     model_text(model, dictionary_name(dictionary, launch.group_hash)));
    run->launch = (uint32_t)model->collective_launches.count;
    run->group = launch.group;
    run->group_hash = launch.group_hash;
    if (array_add(model->store, &model->collective_launches, launch))
        return -1;
    return make_transfer(join, run->kernel, &(struct transfer){.launch = run->launch, .is_master = !run->first});
}

/* A plane is a lane, so each stream gets one, whatever its records say. NO_INDEX without memory. */
static uint32_t plane_of(struct aicpu_join *join, const struct kernel_run *run, uint16_t stream)
{
    uint32_t *plane = map_slot(join->load->store, &join->planes, (uint64_t)run->group << 16 | stream);
    uint32_t *last = map_slot(join->load->store, &join->last_planes, run->group);
    if (!plane || !last)
        return NO_INDEX;
    if (*last == NO_INDEX)
        *last = 0;
    if (*plane == NO_INDEX)
        *plane = ++*last;
    return run->first_plane + *plane;
}

static int claim_tasks(struct aicpu_join *join, const struct kernel_run *run)
{
    struct device *device = join->device;
    size_t i = COUNT_LEADING(early, &join->candidates, early->end_ns < run->span.start_ns);
    for (; i < join->candidates.count && join->candidates.at[i].end_ns <= run->span.end_ns; i++) {
        const struct candidate *candidate = &join->candidates.at[i];
        struct task *task = &device->tasks.at[candidate->task];
        const struct transfer_record *record = NULL;
        bool in_group, is_main = run->first && task->stream == run->first->stream;
        if (candidate->record != NO_INDEX) {
            record = &join->records->transfers.at[candidate->record].details;
            in_group = record->group_hash == run->group_hash;
        } else {
            in_group = run->group_hash && is_group_stream(join->load, run->group_hash, task->stream);
        }
        if (task->flags & TASK_ATTRIBUTED || !(is_main || in_group))
            continue;
        struct transfer transfer = {.launch = run->launch, .is_master = is_main};
        if (record) {
            describe_transfer(&join->load->dictionary, &transfer, record);
            transfer.group = run->group;
            transfer.group_hash = run->group_hash;
            transfer.plane = is_main ? run->first_plane : plane_of(join, run, task->stream);
            join->described++;
        }
        task->flags |= TASK_ATTRIBUTED;
        if (transfer.plane == NO_INDEX || make_transfer(join, task, &transfer))
            return -1;
    }
    return 0;
}

static int follow_kernel(struct aicpu_join *join, struct task *task)
{
    const struct model *model = join->model;
    const struct op *op = task_op(model, task);
    if (!(op->flags & OP_DESCRIBED))
        return 0;
    const char *name = model_text(model, op->name);
    /* A kernel on a group's stream serves communication, whatever its name. hcomAicpuInit only sets the group up. */
    bool serves = group_of_kernel(join->load, task->stream);
    bool runs_collective =
        (serves || ends_with(name, "AicpuKernel")) && !(op->flags & OP_COPY) && strcmp(name, "hcomAicpuInit") != 0;
    bool is_transfer = op->flags & OP_TRANSFER;
    if (serves && change_flags(join, task, 0, OP_COMPUTES))
        return -1;
    if (!runs_collective)
        return 0;
    struct kernel_run run = {.kernel = task};
    find_span(join, &run);
    if (is_transfer)
        join_host_launch(join, &run);
    else if (make_launch(join, &run))
        return -1;
    return claim_tasks(join, &run);
}

int join_aicpu_collectives(struct load *load, struct device *device)
{
    struct aicpu_collectives *records = &load->devices[device->id].aicpu_collectives;
    struct aicpu_join join = {.load = load, .model = load->model, .device = device, .records = records};
    if (!load->aicpu_groups.count && !records->transfers.count && !records->launches.count)
        return 0;
    if (sort_collectives(load->store, records->launches.at, records->launches.count) ||
        sort_transfers(load->store, records->transfers.at, records->transfers.count) ||
        sort_bounds(load->store, records->bounds.at, records->bounds.count) || find_candidates(&join))
        return -1;
    array_each(task, &device->tasks)
        if (follow_kernel(&join, task))
            return -1;
    uint64_t left = records->transfers.count - join.described;
    if (left)
        folder_report(device->folder, FINDING_INCOMPLETE_COLLECTIVE, left,
                      "%" PRIu64 " tasks that the AI CPU described did not run within any collective that it drove",
                      left);
    array_free(load->store, &join.candidates);
    array_free(load->store, &records->transfers);
    map_free(load->store, &join.variants);
    map_free(load->store, &join.planes);
    map_free(load->store, &join.last_planes);
    return 0;
}
