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

struct driving {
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
struct drive {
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

static uint64_t ids_of(const struct driving *driving, uint16_t stream, uint32_t id)
{
    return run_key(driving->model->capture.chip->has_wide_task_ids ? NO_STREAM : stream, id, 0);
}

static bool names_task(const struct driving *driving, struct task_key key, const struct task *task)
{
    return ids_of(driving, key.stream, key.id) == ids_of(driving, task->stream, task->id);
}

/* A task is described before it runs, so it takes the latest record of its ids that no earlier run took. */
static int find_candidates(struct driving *driving)
{
    struct store *store = driving->load->store;
    struct device *device = driving->device;
    struct map latest = {0};
    size_t next = 0;
    array_each(task, &device->tasks)
        if (!(task->flags & (TASK_ATTRIBUTED | TASK_WRAPPER)) &&
            array_add(store, &driving->candidates,
                      (struct candidate){
                          .end_ns = task->end_ns, .task = (uint32_t)(task - device->tasks.at), .record = NO_INDEX}))
            return -1;
    if (sort_candidates(store, driving->candidates.at, driving->candidates.count))
        return -1;
    array_each(candidate, &driving->candidates) {
        const struct task *task = &device->tasks.at[candidate->task];
        for (; next < driving->records->transfers.count && driving->records->transfers.at[next].ns <= task->end_ns;
             next++) {
            struct task_key key = driving->records->transfers.at[next].task;
            if (map_put(store, &latest, ids_of(driving, key.stream, key.id), (uint32_t)next))
                return -1;
        }
        candidate->record = map_get(&latest, ids_of(driving, task->stream, task->id));
        if (candidate->record != NO_INDEX && map_put(store, &latest, ids_of(driving, task->stream, task->id), NO_INDEX))
            return -1;
        bool is_ours = candidate->record != NO_INDEX || is_group_stream(driving->load, 0, task->stream);
        if (is_ours && device->foreign_tasks && task->end_ns >= device->folder->start_ns)
            device->foreign_tasks--;
    }
    map_free(store, &latest);
    return 0;
}

/* The first task with a bound's ids that ends at or after it. NULL if that task was lost. */
static const struct task *task_named_at(const struct driving *driving, const struct aicpu_bound *bound)
{
    /* Ids have 16 bits and wrap: one that is less than this far ahead is taken to be later. */
    enum { NEARBY_IDS = 0x4000 };
    size_t first = COUNT_LEADING(early, &driving->candidates, early->end_ns < bound->ns);
    for (size_t i = first; i < driving->candidates.count; i++) {
        const struct task *task = &driving->device->tasks.at[driving->candidates.at[i].task];
        if (names_task(driving, bound->task, task))
            return task;
        /* A stream runs its tasks in order, so a later one shows that this one will not come. */
        if (task->stream == bound->task.stream && (uint16_t)(task->id - bound->task.id) < NEARBY_IDS)
            break;
    }
    return NULL;
}

/* A collective spans from the end of its first task to that of its last. Without both, it spans its kernel. */
static void find_span(const struct driving *driving, struct drive *drive)
{
    const struct aicpu_collectives *records = driving->records;
    const struct task *kernel = drive->kernel, *first = NULL, *last = NULL;
    size_t i = COUNT_LEADING(early, &records->bounds, early->ns < kernel->start_ns);
    for (; i < records->bounds.count && records->bounds.at[i].ns <= kernel->end_ns; i++) {
        const struct aicpu_bound *bound = &records->bounds.at[i];
        if (!names_task(driving, bound->kernel, kernel))
            continue;
        if (bound->is_last)
            last = task_named_at(driving, bound);
        else
            first = task_named_at(driving, bound);
    }
    drive->span = (struct interval){.start_ns = kernel->start_ns, .end_ns = kernel->end_ns};
    if (first && last && first->end_ns <= last->end_ns) {
        drive->first = first;
        drive->span = (struct interval){.start_ns = first->end_ns, .end_ns = last->end_ns};
    }
}

/* Sets and clears flags for this task alone. */
static int change_flags(struct driving *driving, struct task *task, uint32_t set, uint32_t cleared)
{
    struct model *model = driving->model;
    struct op op = *task_op(model, task);
    if (((op.flags | set) & ~cleared) == op.flags)
        return 0;
    op.flags = (op.flags | set) & ~cleared;
    uint32_t variant =
        map_intern(model->store, &driving->variants, (uint64_t)task->op << 32 | op.flags, &model->ops, op);
    if (variant == NO_INDEX)
        return -1;
    task->op = variant;
    return 0;
}

static int make_transfer(struct driving *driving, struct task *task, const struct transfer *transfer)
{
    task->detail = (uint32_t)driving->model->transfers.count;
    if (change_flags(driving, task, OP_TRANSFER, 0))
        return -1;
    return array_add(driving->model->store, &driving->model->transfers, *transfer);
}

/* A kernel that is itself a task of one of the host's collectives adds its tasks to that. */
static void join_host_launch(const struct driving *driving, struct drive *drive)
{
    const struct transfer *transfer = &driving->model->transfers.at[drive->kernel->detail];
    const struct collective_launch *launch = &driving->model->collective_launches.at[transfer->launch];
    drive->launch = transfer->launch;
    drive->first_plane = 1; /* after that of the host's own tasks */
    drive->group = launch->group;
    drive->group_hash = launch->group_hash;
    if (transfer->is_described) {
        drive->group = transfer->group;
        drive->group_hash = transfer->group_hash;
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

static int make_launch(struct driving *driving, struct drive *drive)
{
    struct model *model = driving->model;
    struct dictionary *dictionary = &driving->load->dictionary;
    const struct task *kernel = drive->kernel;
    const struct op *op = task_op(model, kernel);
    const struct aicpu_group *group = group_of_kernel(driving->load, kernel->stream);
    const struct aicpu_collective *record = record_of_kernel(driving->records, kernel);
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
    drive->launch = (uint32_t)model->collective_launches.count;
    drive->group = launch.group;
    drive->group_hash = launch.group_hash;
    if (array_add(model->store, &model->collective_launches, launch))
        return -1;
    return make_transfer(driving, drive->kernel,
                         &(struct transfer){.launch = drive->launch, .is_master = !drive->first});
}

/* A plane is a lane, so each stream gets one, whatever its records say. NO_INDEX without memory. */
static uint32_t plane_of(struct driving *driving, const struct drive *drive, uint16_t stream)
{
    uint32_t *plane = map_slot(driving->load->store, &driving->planes, (uint64_t)drive->group << 16 | stream);
    uint32_t *last = map_slot(driving->load->store, &driving->last_planes, drive->group);
    if (!plane || !last)
        return NO_INDEX;
    if (*last == NO_INDEX)
        *last = 0;
    if (*plane == NO_INDEX)
        *plane = ++*last;
    return drive->first_plane + *plane;
}

static int claim_tasks(struct driving *driving, const struct drive *drive)
{
    struct device *device = driving->device;
    size_t i = COUNT_LEADING(early, &driving->candidates, early->end_ns < drive->span.start_ns);
    for (; i < driving->candidates.count && driving->candidates.at[i].end_ns <= drive->span.end_ns; i++) {
        const struct candidate *candidate = &driving->candidates.at[i];
        struct task *task = &device->tasks.at[candidate->task];
        const struct transfer_record *record = NULL;
        bool in_group, is_main = drive->first && task->stream == drive->first->stream;
        if (candidate->record != NO_INDEX) {
            record = &driving->records->transfers.at[candidate->record].details;
            in_group = record->group_hash == drive->group_hash;
        } else {
            in_group = drive->group_hash && is_group_stream(driving->load, drive->group_hash, task->stream);
        }
        if (task->flags & TASK_ATTRIBUTED || !(is_main || in_group))
            continue;
        struct transfer transfer = {.launch = drive->launch, .is_master = is_main};
        if (record) {
            describe_transfer(&driving->load->dictionary, &transfer, record);
            transfer.group = drive->group;
            transfer.group_hash = drive->group_hash;
            transfer.plane = is_main ? drive->first_plane : plane_of(driving, drive, task->stream);
            driving->described++;
        }
        task->flags |= TASK_ATTRIBUTED;
        if (device->unattributed_tasks && task->end_ns >= device->folder->start_ns)
            device->unattributed_tasks--;
        if (transfer.plane == NO_INDEX || make_transfer(driving, task, &transfer))
            return -1;
    }
    return 0;
}

static int follow_kernel(struct driving *driving, struct task *task)
{
    const struct model *model = driving->model;
    const struct op *op = task_op(model, task);
    if (!(op->flags & OP_DESCRIBED))
        return 0;
    const char *name = model_text(model, op->name);
    /* A kernel on a group's stream serves communication, whatever its name. hcomAicpuInit only sets the group up. */
    bool serves = group_of_kernel(driving->load, task->stream);
    bool drives =
        (serves || ends_with(name, "AicpuKernel")) && !(op->flags & OP_COPY) && strcmp(name, "hcomAicpuInit") != 0;
    bool is_transfer = op->flags & OP_TRANSFER;
    if (serves && change_flags(driving, task, 0, OP_COMPUTES))
        return -1;
    if (!drives)
        return 0;
    struct drive drive = {.kernel = task};
    find_span(driving, &drive);
    if (is_transfer)
        join_host_launch(driving, &drive);
    else if (make_launch(driving, &drive))
        return -1;
    return claim_tasks(driving, &drive);
}

int join_aicpu_collectives(struct load *load, struct device *device)
{
    struct aicpu_collectives *records = &load->devices[device->id].aicpu_collectives;
    struct driving driving = {.load = load, .model = load->model, .device = device, .records = records};
    if (!load->aicpu_groups.count && !records->transfers.count && !records->launches.count)
        return 0;
    if (sort_collectives(load->store, records->launches.at, records->launches.count) ||
        sort_transfers(load->store, records->transfers.at, records->transfers.count) ||
        sort_bounds(load->store, records->bounds.at, records->bounds.count) || find_candidates(&driving))
        return -1;
    array_each(task, &device->tasks)
        if (follow_kernel(&driving, task))
            return -1;
    uint64_t left = records->transfers.count - driving.described;
    if (left)
        folder_report(device->folder, FINDING_INCOMPLETE_COLLECTIVE, left,
                      "%" PRIu64 " tasks that the AI CPU described did not run within any collective that it drove",
                      left);
    array_free(load->store, &driving.candidates);
    array_free(load->store, &records->transfers);
    map_free(load->store, &driving.variants);
    map_free(load->store, &driving.planes);
    map_free(load->store, &driving.last_planes);
    return 0;
}
