/* Pairs the ends of flows. Only their starts are gathered; each end then looks up its own. */
#include "common/sort.h"
#include "parser/export/perfetto/plan.h"

/* Packed, since there is one for every launch. */
struct __attribute__((packed, aligned(4))) flow_start {
    uint64_t id;
    int64_t ns;
    uint32_t number;
};

struct flows_of_kind {
    const struct flow_kind *kind;
    ARRAY(struct flow_start) starts;
    size_t last_before; /* what the last search found */
};

struct pairing {
    struct trace_plan *plan;
    ARRAY(struct flows_of_kind) kinds;
    uint32_t next_number;
};

DEFINE_SORT(sort_starts, struct flow_start, BY_FIELD(id, a->ns < b->ns))
DEFINE_SORT(sort_further_arrows, struct further_arrow, a->start < b->start)

/* NULL without memory. */
static struct flows_of_kind *flows_of(struct pairing *pairing, const struct flow_kind *kind)
{
    array_each(flows, &pairing->kinds)
        if (flows->kind == kind || strcmp(flows->kind->category, kind->category) == 0)
            return flows;
    if (array_add(pairing->plan->store, &pairing->kinds, (struct flows_of_kind){.kind = kind}))
        return NULL;
    return array_last(&pairing->kinds);
}

static int gather_starts(void *context, const struct event *event)
{
    struct pairing *pairing = context;
    for (const struct flow *flow = event->flows; flow < event->flows + event_flow_count(event); flow++) {
        struct flow_start start = {.id = flow->id, .ns = event->start_ns, .number = pairing->next_number++};
        if (flow->ends)
            continue;
        struct flows_of_kind *flows = flows_of(pairing, flow->kind);
        if (!flows || array_add(pairing->plan->store, &flows->starts, start))
            return -1;
    }
    return 0;
}

static bool is_before(const struct flow_start *start, uint64_t id, int64_t ns)
{
    return start->id < id || (start->id == id && start->ns <= ns);
}

/* The last start before the end, or the first if a clock error put the end earlier. NULL if the flow has none. */
static const struct flow_start *start_of(struct flows_of_kind *flows, uint64_t id, int64_t ns)
{
    /* Kernels mostly run in the order of their launches. */
    size_t before = flows->last_before + 1;
    if (before >= flows->starts.count || !is_before(&flows->starts.at[before - 1], id, ns) ||
        is_before(&flows->starts.at[before], id, ns))
        before = COUNT_LEADING(start, &flows->starts, is_before(start, id, ns));
    flows->last_before = before;
    if (before && flows->starts.at[before - 1].id == id)
        return &flows->starts.at[before - 1];
    if (before < flows->starts.count && flows->starts.at[before].id == id)
        return &flows->starts.at[before];
    return NULL;
}

/* A start's first arrow is called after the start, and any further one after its end. */
static int add_arrow(struct trace_plan *plan, uint32_t start, uint32_t end)
{
    if (!plan->arrow_of_end[start]) {
        plan->arrow_of_end[start] = plan->arrow_of_end[end] = start + 1;
        return 0;
    }
    plan->arrow_of_end[end] = end + 1;
    return array_add(plan->store, &plan->further_arrows, (struct further_arrow){.start = start, .arrow = end + 1});
}

static int pair_ends(void *context, const struct event *event)
{
    struct pairing *pairing = context;
    for (const struct flow *flow = event->flows; flow < event->flows + event_flow_count(event); flow++) {
        uint32_t number = pairing->next_number++;
        if (!flow->ends)
            continue;
        struct flows_of_kind *flows = flows_of(pairing, flow->kind);
        if (!flows)
            return -1;
        const struct flow_start *start = start_of(flows, flow->id, event->start_ns);
        if (start && add_arrow(pairing->plan, start->number, number))
            return -1;
    }
    return 0;
}

static int visit_flows(struct pairing *pairing, const struct stretch *stretch,
                       int (*receive)(void *context, const struct event *event))
{
    pairing->next_number = (uint32_t)stretch->first_flow_end;
    if (progress_cancelled(pairing->plan->progress))
        return -1;
    return visit_stretch(stretch, &(struct visitor){.receive = receive, .context = pairing});
}

static int pair_flows(struct pairing *pairing)
{
    struct trace_plan *plan = pairing->plan;
    array_each(stretch, &plan->stretches)
        if (stretch->starts_flows && visit_flows(pairing, stretch, gather_starts))
            return -1;
    array_each(flows, &pairing->kinds)
        if (sort_starts(plan->store, flows->starts.at, flows->starts.count))
            return -1;
    array_each(stretch, &plan->stretches)
        if (stretch->ends_flows && visit_flows(pairing, stretch, pair_ends))
            return -1;
    return sort_further_arrows(plan->store, plan->further_arrows.at, plan->further_arrows.count);
}

int plan_arrows(struct trace_plan *plan)
{
    struct pairing pairing = {.plan = plan};
    plan->arrow_of_end = store_alloc(plan->store, plan->flow_end_count, sizeof *plan->arrow_of_end);
    int result = plan->arrow_of_end ? pair_flows(&pairing) : -1;
    array_each(flows, &pairing.kinds)
        array_free(plan->store, &flows->starts);
    array_free(plan->store, &pairing.kinds);
    return result;
}
