/* The host's calls, and the connection ids by which an input ties them to tasks and to the framework's operators. */
#include "common/sort.h"
#include "parser/import/builder.h"

uint32_t builder_site(struct builder *builder, struct call_site site)
{
    struct model *model = builder->model;
    return set_intern(model->store, &builder->site_index, &model->sites, &site);
}

int builder_add_call(struct builder *builder, uint32_t site, struct interval times, uint32_t connection)
{
    if (site == NO_INDEX)
        return -1;
    struct call call = {
        .start_ns = times.start_ns,
        .end_ns = times.end_ns,
        .site = site,
        .level = (uint16_t)builder->model->sites.at[site].level,
    };
    return array_add(builder->model->store, &builder->calls,
                     (struct added_call){.call = call, .connection = connection});
}

/* They wait until the sites are all there, since formatting them for each call would show in the time of a report. */
static void name_sites(struct model *model)
{
    array_each(site, &model->sites) {
        if (site->level_name == UNKNOWN_TEXT && level_name(site->level))
            site->level_name = intern(&model->strings, level_name(site->level));
        else if (site->level_name == UNKNOWN_TEXT)
            site->level_name = intern_printf(&model->strings, "%u", site->level);
        site->title = intern_printf(&model->strings, "%s@%s", level_prefix(site->level), model_text(model, site->name));
    }
}

/* A parent before its children, as in a capture. */
static bool call_before(const struct call *a, const struct call *b)
{
    if (a->start_ns != b->start_ns)
        return a->start_ns < b->start_ns;
    if (a->level != b->level)
        return a->level > b->level;
    return a->end_ns > b->end_ns;
}
DEFINE_SORT(sort_calls, struct added_call, call_before(&a->call, &b->call))

/* Releases before 2024 wrote a timeline for each device, and all the host's calls in each. */
static int order_calls(struct builder *builder)
{
    if (sort_calls(builder->model->store, builder->calls.at, builder->calls.count))
        return -1;
    size_t count = 0;
    array_each(added, &builder->calls) {
        const struct added_call *previous = count ? &builder->calls.at[count - 1] : NULL;
        if (!previous || previous->connection != added->connection || previous->call.site != added->call.site ||
            call_before(&previous->call, &added->call))
            builder->calls.at[count++] = *added;
    }
    builder->calls.count = count;
    return 0;
}

struct connection {
    uint32_t id, call;
};
typedef ARRAY(struct connection) connection_array;
DEFINE_SORT(sort_connections, struct connection, a->id < b->id)

static int list_connections(const struct builder *builder, connection_array *connections)
{
    struct store *store = builder->model->store;
    connections->count = 0;
    if (array_reserve(store, connections, builder->calls.count))
        return -1;
    for (uint32_t i = 0; i < builder->calls.count; i++)
        connections->at[connections->count++] = (struct connection){.id = builder->calls.at[i].connection, .call = i};
    return sort_connections(store, connections->at, connections->count);
}

static uint32_t call_of(const connection_array *connections, uint32_t id)
{
    if (id == NO_INDEX || !connections->count)
        return NO_INDEX;
    /* Ids mostly count up without a gap. */
    size_t place = id - connections->at[0].id;
    if (place >= connections->count || connections->at[place].id != id)
        place = COUNT_LEADING(connection, connections, connection->id < id);
    if (place == connections->count || connections->at[place].id != id)
        return NO_INDEX;
    return connections->at[place].call;
}

DEFINE_SORT(sort_ties, struct added_tie, a->connection < b->connection)

/* At level 0 torch_npu drops CANN's calls, and keeps the arrows from its operators. A nameless call stands in. */
static int add_stand_ins(struct builder *builder, connection_array *connections)
{
    const struct framework_layer *layer = &builder->model->framework;
    if (list_connections(builder, connections) ||
        sort_ties(builder->model->store, builder->ties.at, builder->ties.count))
        return -1;
    array_each(tie, &builder->ties) {
        bool is_repeated = tie > builder->ties.at && tie[-1].connection == tie->connection;
        if (is_repeated || call_of(connections, tie->connection) != NO_INDEX)
            continue;
        const struct framework_op *op = &layer->ops.at[tie->op];
        struct call_site site = {.thread = layer->threads.all.at[op->thread].tid, .model_id = NO_MODEL};
        struct interval instant = {.start_ns = op->start_ns, .end_ns = op->start_ns};
        if (builder_add_call(builder, builder_site(builder, site), instant, tie->connection))
            return -1;
    }
    return 0;
}

static void connect_tasks(const connection_array *connections, task_array *tasks)
{
    array_each(task, tasks)
        task->call = call_of(connections, task->call);
}

static int connect(struct builder *builder, const connection_array *connections)
{
    struct model *model = builder->model;
    array_each(device, &model->devices) {
        connect_tasks(connections, &device->tasks);
        connect_tasks(connections, &device->open_tasks);
        array_each(member, &device->collective_tasks)
            member->task.call = call_of(connections, member->task.call);
    }
    array_each(launch, &model->collective_launches)
        launch->call = call_of(connections, launch->call);
    array_each(device, &model->devices)
        array_each(collective, &device->collectives)
            collective->call = model->collective_launches.at[collective->launch].call;
    array_each(tie, &builder->ties)
        if (map_put(model->store, &model->framework.stated_launches, call_of(connections, tie->connection), tie->op))
            return -1;
    return 0;
}

int builder_finish_calls(struct builder *builder)
{
    struct model *model = builder->model;
    struct store *store = model->store;
    connection_array connections = {0};
    if (builder->calls.count)
        model->absent &= ~(unsigned)PART_CALLS;
    if ((builder->ties.count && add_stand_ins(builder, &connections)) || order_calls(builder) ||
        list_connections(builder, &connections) || connect(builder, &connections) ||
        array_reserve(store, &model->calls, builder->calls.count))
        return -1;
    array_each(added, &builder->calls)
        model->calls.at[model->calls.count++] = added->call;
    name_sites(model);
    array_free(store, &connections);
    array_free(store, &builder->calls);
    array_free(store, &builder->ties);
    set_free(store, &builder->site_index);
    return 0;
}
