#include "parser/model/launch_checks.h"

int launch_checks_begin(struct launch_checks *checks)
{
    const struct model *model = checks->load->model;
    const struct clock *clock = &model->capture.host.host_clock;
    double ticks = (double)(model->start_ns - clock->ns) * (double)clock->hz / NS_PER_SECOND;
    checks->start_tick = (uint64_t)MIN(MAX((double)clock->tick + ticks, 0), 0x1p63);
    checks->marks = store_alloc(model->store, model->calls.count, sizeof *checks->marks);
    checks->kinds = store_alloc(model->store, checks->ops->kinds.count, sizeof *checks->kinds);
    return checks->marks && checks->kinds ? 0 : -1;
}

static void report_lost(const struct launch_checks *checks, const char *stream, uint64_t count, const char *evidence)
{
    struct model *model = checks->load->model;
    ledger_add(&model->capture.host.ledger,
               (struct finding){.kind = FINDING_HOST_RECORDS_LOST,
                                .count = count,
                                .file = store_printf(model->store, "host/%s", stream)},
               "lacks the records of " COUNTED("kernel") " %s", WITH_PLURAL(count), evidence);
    model->kernels_misdescribed = MAX(model->kernels_misdescribed, count);
}

/* The launches of one operator on one thread. */
struct site_counts {
    bool is_launch;
    uint32_t kernels, described, with_tensors;
};

static bool has(const struct launch_checks *checks, enum description_kind kind, uint32_t call)
{
    return last_description(checks->ops->descriptions, kind, call);
}

/* Returns how many kernels have tensors and no description. */
static uint64_t count_by_site(const struct launch_checks *checks, struct site_counts *sites)
{
    const struct model *model = checks->load->model;
    uint64_t only_tensors = 0;
    for (size_t i = 0; i < model->sites.count; i++)
        sites[i].is_launch =
            model->sites.at[i].level == LEVEL_NODE && strcmp(model_text(model, model->sites.at[i].name), "launch") == 0;
    for (uint32_t call = 0; call < model->calls.count; call++) {
        struct site_counts *site = &sites[model->calls.at[call].site];
        if (!checks->marks[call] && site->is_launch && (uint64_t)model->calls.at[call].start_ns >= checks->start_tick)
            checks->load->launches_without_task++;
        if (!(checks->marks[call] & LAUNCHED_KERNEL))
            continue;
        bool is_described = has(checks, DESCRIBES_OPERATOR, call), has_tensors = has(checks, DESCRIBES_TENSORS, call);
        site->kernels++;
        site->described += is_described;
        site->with_tensors += has_tensors;
        only_tensors += has_tensors && !is_described;
    }
    return only_tensors;
}

/* Some components describe nothing, and some give no tensors. But each treats all launches of an operator alike. */
static int check_descriptions(const struct launch_checks *checks, uint64_t kernels)
{
    const struct model *model = checks->load->model;
    struct site_counts *sites = store_alloc(model->store, model->sites.count, sizeof *sites);
    if (!sites)
        return -1;
    uint64_t only_tensors = count_by_site(checks, sites), undescribed = 0, shapeless = 0;
    for (const struct site_counts *site = sites; site < sites + model->sites.count; site++) {
        undescribed += site->described ? site->kernels - site->described : 0;
        shapeless += site->with_tensors ? site->kernels - site->with_tensors : 0;
    }
    store_free(model->store, sites);
    if (model->capture.is_level0)
        return 0;
    if (only_tensors)
        report_lost(checks, "compact.node_basic_info", only_tensors, "whose tensors are there");
    else if (is_many(undescribed, kernels))
        report_lost(checks, "compact.node_basic_info", undescribed, "whose other launches are described");
    if (is_many(shapeless, kernels))
        report_lost(checks, "additional.tensor_info", shapeless, "whose other launches have tensors");
    return 0;
}

/* A program may launch a kernel itself, outside any call. Then nothing describes it, and it does so every time. */
static void check_calls(const struct launch_checks *checks, uint64_t kernels)
{
    const struct model *model = checks->load->model;
    const struct description_list *lists = checks->ops->descriptions->kinds;
    uint64_t outside = 0, usually_inside = 0;
    for (size_t kind = 0; kind < checks->ops->kinds.count; kind++) {
        outside += checks->kinds[kind].outside_calls;
        if (checks->kinds[kind].in_calls && checks->ops->kinds.at[kind].kernel_hash)
            usually_inside += checks->kinds[kind].outside_calls;
    }
    uint64_t described = MIN(outside, MAX(lists[DESCRIBES_OPERATOR].outside, lists[DESCRIBES_CONTEXTS].outside));
    bool asks_for_calls = strcmp(folder_setting(&model->capture.host, "acl"), "on") == 0;
    if (!model->calls.count && outside && (described || asks_for_calls))
        report_lost(checks, "api_event.data", outside, "and all others");
    else if (is_many(MAX(described, usually_inside), kernels))
        report_lost(checks, "api_event.data", MAX(described, usually_inside), "whose tasks are there");
}

static bool is_number(const struct model *model, string_id text)
{
    const char *digits = model_text(model, text);
    return *digits && !digits[strspn(digits, "0123456789")];
}

/* The runtime names all its task types at once. Without these names no task is known to be a kernel. */
static void check_type_names(const struct launch_checks *checks)
{
    /* Cube, AI CPU, FFTS+, vector and MIX kernels, as every real capture numbers them. */
    static const uint32_t kernel_types[] = {0, 1, 52, 66, 108};
    struct model *model = checks->load->model;
    for (size_t kind = 0; kind < checks->ops->kinds.count; kind++) {
        for (size_t i = 0; i < COUNT_OF(kernel_types); i++) {
            if (checks->ops->kinds.at[kind].type != kernel_types[i] ||
                !is_number(model, checks->ops->facts.at[kind].type))
                continue;
            ledger_add(
                &model->capture.host.ledger,
                (struct finding){.kind = FINDING_HOST_RECORDS_LOST, .file = "host/unaging.additional.type_info_dic"},
                "lacks the name of task type %u, so those kernels are not known to be operators", kernel_types[i]);
            return;
        }
    }
}

/* A name is hashed when it is first used, and the dictionary gets every one by the time that the collection stops. */
static void check_operator_names(const struct launch_checks *checks, uint64_t kernels)
{
    const struct load *load = checks->load;
    const struct model *model = load->model;
    uint64_t nameless = 0;
    if (!load->dictionary.unknown_names)
        return;
    for (const struct device_load *device = load->devices; device < load->devices + DEVICE_ID_LIMIT; device++) {
        array_each(launch, &device->launches) {
            const struct op *op = &model->ops.at[launch->op];
            nameless += (op->flags & (OP_LISTED | OP_IN_GRAPH)) == OP_LISTED &&
                        (is_number(model, op->name) || is_number(model, op->type));
        }
    }
    if (nameless * 100 > kernels)
        report_lost(checks, "unaging.additional.hash_dic", nameless, "whose names or types are shown as numbers");
}

int launch_checks_finish(struct launch_checks *checks)
{
    struct load *load = checks->load;
    uint64_t kernels = 0;
    for (size_t kind = 0; kind < checks->ops->kinds.count; kind++)
        kernels += checks->kinds[kind].in_calls + checks->kinds[kind].outside_calls;
    if (check_descriptions(checks, kernels))
        return -1;
    check_calls(checks, kernels);
    check_type_names(checks);
    check_operator_names(checks, kernels);
    /* The tracks of a device that is not read were never laid on their calls. */
    for (const struct device_load *device = load->devices; device < load->devices + DEVICE_ID_LIMIT; device++)
        if (device->kernels_without_folder)
            load->launches_without_task -= MIN(load->launches_without_task, device->tasks_without_folder);
    store_free(load->store, checks->marks);
    store_free(load->store, checks->kinds);
    return 0;
}
