/*
 * Ties each run of a graph's task to the call that replayed the graph.
 *
 * The host reports such a task once, when the graph is built. A replay only puts a MODEL_EXECUTE task on the caller's
 * stream, and on STARS a task that waits for the graph's end behind it. So the stream is held while the graph runs on
 * streams of its own, and a task belongs to the execution that was holding a stream when it started. The host's times
 * cannot tell that, since it may be many replays ahead of the device.
 */
#include "parser/model/load.h"

/* Executions that hold streams at one time. Past this the oldest is forgotten, so that no input makes a search long. */
enum { MOST_OPEN_EXECUTIONS = 64 };

struct execution {
    int64_t start_ns, end_ns;
    uint32_t op, call;
    bool is_taken; /* a graph's task has been tied to it */
};

struct replays {
    const struct model *model;
    ARRAY(struct execution) executions;
    struct map holding; /* a stream to the execution that no later task of it has followed yet */

    size_t begun; /* of the executions, which are in order of start */
    uint32_t open[MOST_OPEN_EXECUTIONS];
    size_t open_count;
    struct map current; /* a graph's id to its latest execution */
};

/* A wait right behind an execution ends no earlier than the graph, and any other task starts no earlier. */
static void end_execution(const struct replays *replays, struct execution *execution, const struct task *next)
{
    bool waits = strstr(model_text(replays->model, task_op(replays->model, next)->host_type), "WAIT");
    if (!waits)
        execution->end_ns = next->start_ns;
    else if (next->end_ns != NO_TIME)
        execution->end_ns = next->end_ns;
}

static int follow_stream(struct replays *replays, struct task *task)
{
    struct store *store = replays->model->store;
    uint32_t previous = map_get(&replays->holding, task->stream), holder = NO_INDEX;
    if (previous != NO_INDEX)
        end_execution(replays, &replays->executions.at[previous], task);
    if (task_op(replays->model, task)->flags & OP_RUNS_GRAPH) {
        holder = (uint32_t)replays->executions.count;
        struct execution execution = {
            .start_ns = task->start_ns, .end_ns = INT64_MAX, .op = task->op, .call = task->call};
        if (array_add(store, &replays->executions, execution))
            return -1;
    }
    if (previous == holder)
        return 0;
    return map_put(store, &replays->holding, task->stream, holder);
}

static void update_open_executions(struct replays *replays, int64_t ns)
{
    const struct execution *all = replays->executions.at;
    size_t kept = 0;
    for (size_t i = 0; i < replays->open_count; i++)
        if (ns < all[replays->open[i]].end_ns && !all[replays->open[i]].is_taken)
            replays->open[kept++] = replays->open[i];
    for (; replays->begun < replays->executions.count && all[replays->begun].start_ns <= ns; replays->begun++) {
        if (ns >= all[replays->begun].end_ns)
            continue;
        if (kept == MOST_OPEN_EXECUTIONS)
            memmove(replays->open, replays->open + 1, --kept * sizeof *replays->open);
        replays->open[kept++] = (uint32_t)replays->begun;
    }
    replays->open_count = kept;
}

/*
 * The open execution that runs a graph, or NO_INDEX if that cannot be told. The graph engine's call always names its
 * graph. The runtime names it only from CANN 9.1 on and leaves the field unset before, so that only settles a tie.
 */
static uint32_t choose_execution(const struct replays *replays, uint32_t graph)
{
    size_t possible_count = 0, naming_count = 0;
    uint32_t possible = NO_INDEX, naming = NO_INDEX;
    for (size_t i = 0; i < replays->open_count; i++) {
        const struct op *op = &replays->model->ops.at[replays->executions.at[replays->open[i]].op];
        if (op->model_id != NO_MODEL && op->model_id != graph)
            continue;
        possible = replays->open[i];
        possible_count++;
        if (op->model_id == graph || op->described_model_id == graph) {
            naming = replays->open[i];
            naming_count++;
        }
    }
    if (possible_count == 1)
        return possible;
    return naming_count == 1 ? naming : NO_INDEX;
}

static int tie_task(struct replays *replays, struct task *task)
{
    const struct op *op = task_op(replays->model, task);
    if (!(op->flags & OP_REPLAYED))
        return 0;
    uint32_t *current = map_slot(replays->model->store, &replays->current, op->model_id);
    if (!current)
        return -1;
    if (*current == NO_INDEX || task->start_ns >= replays->executions.at[*current].end_ns) {
        update_open_executions(replays, task->start_ns);
        *current = choose_execution(replays, op->model_id);
    }
    if (*current == NO_INDEX)
        return 0;
    struct execution *execution = &replays->executions.at[*current];
    execution->is_taken = true;
    if (execution->call != NO_INDEX)
        task->call = execution->call;
    return 0;
}

/* Visits the tasks that ended and those that did not, together in order of start. */
static int visit_tasks(struct replays *replays, struct device *device, int (*visit)(struct replays *, struct task *))
{
    size_t ended = 0, open = 0;
    while (ended < device->tasks.count || open < device->open_tasks.count) {
        bool is_open =
            ended == device->tasks.count || (open < device->open_tasks.count &&
                                             device->open_tasks.at[open].start_ns < device->tasks.at[ended].start_ns);
        struct task *task = is_open ? &device->open_tasks.at[open++] : &device->tasks.at[ended++];
        if (visit(replays, task))
            return -1;
    }
    return 0;
}

int tie_replays(struct load *load, struct device *device)
{
    struct replays replays = {.model = load->model};
    bool runs_graphs = false;
    array_each(op, &load->model->ops)
        runs_graphs |= op->flags & OP_RUNS_GRAPH;
    if (!runs_graphs)
        return 0;
    if (visit_tasks(&replays, device, follow_stream) || visit_tasks(&replays, device, tie_task))
        return -1;
    array_free(load->store, &replays.executions);
    map_free(load->store, &replays.holding);
    map_free(load->store, &replays.current);
    return 0;
}
