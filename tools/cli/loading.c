#include "tools/cli/loading.h"

#include "parser/capture/names.h"

enum { SELECTION_FLAGS = 7, SMALLEST_MEMORY_LIMIT = 32 << 20, MOST_JOBS = 256 };

static const struct flag flags[] = {
    {"device", 0, "ID,...", "only these devices"},
    {"step", 0, "N[-M]", "only these steps, counted from 1 in the order of step_trace"},
    {"model-id", 0, "ID", "only the iterations of this model"},
    {"iteration-id", 0, "N[-M]", "and of those only these"},
    {"from", 0, "TIME", "only what starts this long after the collection did, such as 1.5s or 200ms"},
    {"to", 0, "TIME", "only what starts before this time"},
    {"no-drift", 0, NULL, "leave the drift of device clocks uncorrected, as the vendor does"},
    {"jobs", 'j', "N", "threads to use (default: the cores available)"},
    {"memory-limit", 0, "SIZE", "such as 512M; past it, temporary files are used (default: half of what is allowed)"},
    {0},
};

const struct flag *selection_flags(void)
{
    return flags;
}

const struct flag *resource_flags(void)
{
    return flags + SELECTION_FLAGS;
}

struct unit {
    const char *name;
    uint64_t factor;
};

/* A decimal number, then the name of a unit. */
static bool parse_quantity(const char *text, const struct unit *units, uint64_t *value)
{
    const uint64_t scale = 1000000000;
    char digits[32];
    size_t length = strspn(text, "0123456789.");
    snprintf(digits, sizeof digits, "%.*s", (int)length, text);
    while (units->name && strcasecmp(text + length, units->name) != 0)
        units++;
    uint64_t whole;
    if (length < sizeof digits && units->name && parse_u64(digits, &whole))
        return !__builtin_mul_overflow(whole, units->factor, value);
    if (length >= sizeof digits || !units->name || !parse_fixed(digits, 9, value))
        return false;
    __uint128_t product = (__uint128_t)*value * units->factor / scale;
    *value = (uint64_t)product;
    return product <= UINT64_MAX;
}

static int take_time(const struct arguments *arguments, const char *name, int64_t *ns)
{
    static const struct unit units[] = {{"ns", 1},           {"us", 1000}, {"ms", 1000000}, {"s", NS_PER_SECOND},
                                        {"", NS_PER_SECOND}, {0}};
    const char *text = argument(arguments, name);
    uint64_t value = 0;
    if (text && (!parse_quantity(text, units, &value) || value > (uint64_t)LONGEST_SECONDS * NS_PER_SECOND))
        return usage_error(arguments,
                           "--%s is '%s', expected a time since the start of the collection, such as 1.5s or 200ms",
                           name, text);
    *ns = (int64_t)value;
    return 0;
}

static int take_memory_limit(const struct arguments *arguments, size_t *bytes)
{
    static const struct unit units[] = {{"", 1},
                                        {"K", 1 << 10},
                                        {"KiB", 1 << 10},
                                        {"KB", 1 << 10},
                                        {"M", 1 << 20},
                                        {"MiB", 1 << 20},
                                        {"MB", 1 << 20},
                                        {"G", 1 << 30},
                                        {"GiB", 1 << 30},
                                        {"GB", 1 << 30},
                                        {0}};
    const char *text = argument(arguments, "memory-limit");
    uint64_t value = 0;
    if (text && (!parse_quantity(text, units, &value) || value < SMALLEST_MEMORY_LIMIT))
        return usage_error(arguments, "--memory-limit is '%s', expected a size of at least 32M, such as 512M or 4G",
                           text);
    *bytes = value;
    return 0;
}

static int take_steps(const struct arguments *arguments, const char *name, struct selection *selection)
{
    const char *text = argument(arguments, name), *c = text;
    if (!text)
        return 0;
    bool valid = scan_u64(&c, &selection->first_step);
    selection->last_step = selection->first_step;
    if (!valid || (*c && (*c != '-' || !parse_u64(c + 1, &selection->last_step))) || !selection->first_step ||
        selection->last_step < selection->first_step)
        return usage_error(arguments, "--%s is '%s', expected a number from 1, or a range such as 3-5", name, text);
    return 0;
}

static int take_devices(const struct arguments *arguments, uint64_t *devices)
{
    const char *text = argument(arguments, "device");
    for (const char *c = text; c; c = *c ? c + 1 : NULL) {
        uint64_t id;
        if (!scan_u64(&c, &id) || id >= DEVICE_ID_LIMIT || (*c && *c != ','))
            return usage_error(arguments, "--device is '%s', expected ids below %d, such as 0 or 0,3", text,
                               DEVICE_ID_LIMIT);
        *devices |= 1ull << id;
    }
    return 0;
}

static int take_selection(const struct arguments *arguments, struct selection *selection)
{
    selection->has_model = argument(arguments, "model-id");
    if (argument(arguments, "step") && selection->has_model)
        return usage_error(arguments, "--step counts over all models; with --model-id use --iteration-id");
    if (argument(arguments, "iteration-id") && !selection->has_model)
        return usage_error(arguments, "--iteration-id needs --model-id");
    if (take_devices(arguments, &selection->devices) ||
        take_steps(arguments, selection->has_model ? "iteration-id" : "step", selection) ||
        argument_number(arguments, "model-id", 0, UINT64_MAX, &selection->model_id) ||
        take_time(arguments, "from", &selection->from_ns) || take_time(arguments, "to", &selection->to_ns))
        return EXIT_USAGE;
    if (argument(arguments, "to") && selection->to_ns <= selection->from_ns)
        return usage_error(arguments, "--to must be later than --from");
    return 0;
}

int take_load_options(const struct arguments *arguments, struct load_options *options)
{
    uint64_t jobs = 0;
    if (argument_number(arguments, "jobs", 1, MOST_JOBS, &jobs) || take_memory_limit(arguments, &options->memory_limit))
        return EXIT_USAGE;
    options->jobs = (unsigned)jobs;
    options->no_drift = argument(arguments, "no-drift");
    return arguments->command->more_flags == selection_flags ? take_selection(arguments, &options->selection) : 0;
}

int combine_status(int so_far, int next, bool is_first)
{
    /* Some results among failures are results with something lost. */
    return is_first || so_far == next ? next : EXIT_DAMAGED;
}
