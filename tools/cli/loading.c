#include "tools/cli/loading.h"

#include "common/machine.h"
#include "parser/capture/names.h"

/* Under a sanitizer, most of the memory is the sanitizer's own. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
enum { IS_SANITIZED = true };
#else
enum { IS_SANITIZED = false };
#endif

enum { SMALLEST_MEMORY_LIMIT = 32 << 20, MOST_JOBS = 256 };

static const struct flag export_flags[] = {
    DEVICE_FLAG,
    {"step", 0, "N[-M]", "only these steps, counted from 1 in the order of step_trace"},
    {"model-id", 0, "ID", "only the iterations of this model"},
    {"iteration-id", 0, "N[-M]", "and of those only these"},
    TIME_FLAGS,
    {"no-drift", 0, NULL, "leave the drift of device clocks uncorrected, as the vendor does"},
    RESOURCE_FLAGS,
    {0},
};

const struct flag *selection_flags(void)
{
    return export_flags;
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

int parse_memory_limit(const char *text, size_t *bytes, struct error *error)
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
    uint64_t value = 0;
    if (text && (!parse_quantity(text, units, &value) || value < SMALLEST_MEMORY_LIMIT))
        return error_set(error, "--memory-limit is '%.100s', expected a size of at least 32M, such as 512M or 4G",
                         text);
    *bytes = value;
    return 0;
}

int take_memory_limit(const struct arguments *arguments, size_t *bytes)
{
    struct error error;
    if (parse_memory_limit(argument(arguments, "memory-limit"), bytes, &error))
        return usage_error(arguments, "%s", error.text);
    return 0;
}

void tell_if_past_memory_limit(const struct arguments *arguments)
{
    size_t limit;
    if (IS_SANITIZED || take_memory_limit(arguments, &limit) || !limit)
        return;
    size_t peak = peak_resident_bytes();
    if (peak > limit)
        fprintf(stderr, "npuprof: memory peaked at %zuM, past --memory-limit %s; the results are not affected\n",
                ((peak - 1) >> 20) + 1, argument(arguments, "memory-limit"));
}

struct number_flag {
    const char *name;
    uint64_t least, most;
    const char *expected;
};

static bool parse_numbers(const char *text, const struct number_flag *flag, struct numbers *numbers, bool *is_full)
{
    for (const char *cursor = text;; cursor++) {
        uint64_t first, last;
        if (!scan_u64(&cursor, &first))
            return false;
        last = first;
        if (*cursor == '-') {
            cursor++;
            if (!scan_u64(&cursor, &last))
                return false;
        }
        if (first < flag->least || last < first || last > flag->most)
            return false;
        *is_full |= !numbers_add(numbers, first, last);
        if (*cursor != ',')
            return !*cursor;
    }
}

/* Numbers and ranges with commas between. A flag that is given again adds to them. */
static int take_numbers(const struct arguments *arguments, const struct number_flag *flag, struct numbers *numbers)
{
    bool is_full = false;
    for (const struct given_flag *given = arguments->flags; given < arguments->flags + arguments->flag_count; given++)
        if (strcmp(given->flag->name, flag->name) == 0 && !parse_numbers(given->value, flag, numbers, &is_full))
            return usage_error(arguments, "--%s is '%s', expected %s", flag->name, given->value, flag->expected);
    return is_full ? usage_error(arguments, "--%s has more than %d separate ranges", flag->name, MOST_CHOICES) : 0;
}

static int take_names(const struct arguments *arguments, struct selection *selection)
{
    for (const struct given_flag *given = arguments->flags; given < arguments->flags + arguments->flag_count; given++) {
        if (strcmp(given->flag->name, "name") != 0)
            continue;
        if (selection->name_count == MOST_CHOICES)
            return usage_error(arguments, "--name is given more than %d times", MOST_CHOICES);
        selection->names[selection->name_count++] = given->value;
    }
    return 0;
}

/* An export goes by the capture's own devices and step trace. */
static int take_capture_numbers(const struct arguments *arguments, struct selection *selection)
{
    static const struct number_flag devices = {
        .name = "device", .most = DEVICE_ID_LIMIT - 1, .expected = "ids below 64, such as 0 or 0,3"};
    struct number_flag steps = {
        .name = "step", .least = 1, .most = UINT64_MAX, .expected = "a number from 1, or a range such as 3-5"};
    _Static_assert(DEVICE_ID_LIMIT == 64, "the message names it");
    selection->step_numbering = STEPS_BY_POSITION;
    if (argument(arguments, "model-id")) {
        if (argument(arguments, "step"))
            return usage_error(arguments, "--step counts over all models; with --model-id use --iteration-id");
        selection->step_numbering = STEPS_OF_MODEL;
        steps.name = "iteration-id";
    } else if (argument(arguments, "iteration-id")) {
        return usage_error(arguments, "--iteration-id needs --model-id");
    }
    return take_numbers(arguments, &devices, &selection->devices) ||
           take_numbers(arguments, &steps, &selection->steps) ||
           argument_number(arguments, "model-id", 0, UINT64_MAX, &selection->model_id);
}

static int take_report_numbers(const struct arguments *arguments, struct selection *selection)
{
    static const struct number_flag devices = {
        .name = "device", .most = UINT16_MAX, .expected = "ids such as 0 or 0,3"};
    static const struct number_flag streams = {
        .name = "stream", .most = UINT16_MAX, .expected = "ids such as 2 or 2,5"};
    static const struct number_flag steps = {
        .name = "step", .most = INT64_MAX, .expected = "a number, or a range such as 3-5"};
    return take_numbers(arguments, &devices, &selection->devices) ||
           take_numbers(arguments, &steps, &selection->steps) ||
           take_numbers(arguments, &streams, &selection->streams) || take_names(arguments, selection) ||
           argument_number(arguments, "skip-steps", 0, UINT32_MAX, &selection->skipped_steps) ||
           argument_number(arguments, "skip-runs", 0, INT32_MAX, &selection->skipped_runs);
}

static int take_selection(const struct arguments *arguments, struct load_options *options)
{
    struct selection *selection = &options->selection;
    if (options->skips_other_devices ? take_capture_numbers(arguments, selection)
                                     : take_report_numbers(arguments, selection))
        return EXIT_USAGE;
    if (take_time(arguments, "from", &selection->from_ns) || take_time(arguments, "to", &selection->to_ns))
        return EXIT_USAGE;
    if (argument(arguments, "to") && selection->to_ns <= selection->from_ns)
        return usage_error(arguments, "--to must be later than --from");
    return 0;
}

static int take_options(const struct arguments *arguments, struct load_options *options)
{
    uint64_t jobs = 0;
    if (argument_number(arguments, "jobs", 1, MOST_JOBS, &jobs) || take_memory_limit(arguments, &options->memory_limit))
        return EXIT_USAGE;
    options->jobs = (unsigned)jobs;
    options->no_drift = argument(arguments, "no-drift");
    return take_selection(arguments, options);
}

int take_load_options(const struct arguments *arguments, struct load_options *options)
{
    options->skips_other_devices = arguments->command->more_flags == selection_flags;
    return take_options(arguments, options);
}

int take_report_options(const struct arguments *arguments, struct load_options *options)
{
    options->skips_other_devices = false;
    return take_options(arguments, options);
}

int combine_status(int so_far, int next, bool is_first)
{
    /* Some results among failures are results with something lost. */
    return is_first || so_far == next ? next : EXIT_DAMAGED;
}
