#include "tools/cli/roofline_flags.h"

#include <math.h>
#include <stdlib.h>

#include "tools/cli/commands.h"

/* Beyond this a count does not fit the tables. */
static const double LARGEST_AMOUNT = 1e18;

bool has_roofline_flags(const struct arguments *arguments)
{
    return argument(arguments, "peak") || argument(arguments, "flop") || argument(arguments, "bytes");
}

/* One NAME=VALUE, which ends at a comma or with the text. */
static int take_peak(const struct arguments *arguments, const char *setting, double *peaks)
{
    static const double LEAST_PEAK = 1e-3, LARGEST_PEAK = 1e9;
    int length = (int)strcspn(setting, ","), name_length = (int)strcspn(setting, "=,");
    char name[32];
    snprintf(name, sizeof name, "%.*s", name_length, setting);
    enum peak peak = 0;
    while (peak < PEAK_COUNT && strcmp(name, peak_keys[peak]) != 0)
        peak++;
    if (peak == PEAK_COUNT) {
#define X(name, key, unit) " " key
        return usage_error(arguments, "--peak has '%.*s', expected NAME=VALUE with one of these names:%s", length,
                           setting, PEAKS(X));
#undef X
    }
    char *end = NULL;
    double value = setting[name_length] == '=' ? strtod(setting + name_length + 1, &end) : NAN;
    bool is_count = peak == PEAK_CUBE_CORES || peak == PEAK_VECTOR_CORES;
    if (end != setting + length || !(value >= LEAST_PEAK && value <= LARGEST_PEAK) ||
        (is_count && value != floor(value)))
        return usage_error(arguments, "--peak has '%.*s', expected %s= and a positive number of %s", length, setting,
                           name, peak_units[peak]);
    peaks[peak] = value;
    return 0;
}

static int take_peaks(const struct arguments *arguments, const char *list, double *peaks)
{
    for (;; list++) {
        if (take_peak(arguments, list, peaks))
            return EXIT_USAGE;
        list += strcspn(list, ",");
        if (!*list)
            return 0;
    }
}

static int take_work(const struct arguments *arguments, const struct given_flag *given, struct store *store,
                     struct roofline *roofline)
{
    const char *sign = strrchr(given->value, '='), *number = sign ? sign + 1 : given->value;
    char *end;
    struct stated_work stated = {.is_bytes = strcmp(given->flag->name, "bytes") == 0, .amount = strtod(number, &end)};
    if (end == number || *end || !(stated.amount >= 0 && stated.amount <= LARGEST_AMOUNT) || sign == given->value)
        return usage_error(arguments, "--%s is '%s', expected the amount of one run, such as 4.2e9 or my_kernel=4.2e9",
                           given->flag->name, given->value);
    if (roofline->stated_count == COUNT_OF(roofline->stated))
        return usage_error(arguments, "--flop and --bytes can be given %zu times", COUNT_OF(roofline->stated));
    if (sign)
        stated.pattern = store_printf(store, "%.*s", (int)(sign - given->value), given->value);
    roofline->stated[roofline->stated_count++] = stated;
    return 0;
}

int take_roofline_flags(const struct arguments *arguments, struct store *store, struct roofline *roofline)
{
    for (const struct given_flag *given = arguments->flags; given < arguments->flags + arguments->flag_count; given++) {
        const char *name = given->flag->name;
        if (strcmp(name, "peak") == 0 && take_peaks(arguments, given->value, roofline->given_peaks))
            return EXIT_USAGE;
        if ((strcmp(name, "flop") == 0 || strcmp(name, "bytes") == 0) && take_work(arguments, given, store, roofline))
            return EXIT_USAGE;
    }
    return 0;
}

int check_stated_work(const struct roofline *roofline, const char *path, struct error *error)
{
    for (const struct stated_work *stated = roofline->stated; stated < roofline->stated + roofline->stated_count;
         stated++) {
        const char *flag = stated->is_bytes ? "--bytes" : "--flop";
        if (!stated->is_used && stated->pattern)
            return error_set(error, "%s has no kernel that matches '%s', which %s names", path, stated->pattern, flag);
        if (!stated->is_used)
            return error_set(error, "%s has no kernel for %s to describe", path, flag);
    }
    return 0;
}
