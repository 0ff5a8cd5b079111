/* The flags that msprof knows, how they may be spelled, and the modes in which each means something. */
#include <string.h>
#include <strings.h>

#include "common/bytes.h"
#include "tools/cli/collect.h"
#include "tools/cli/msprof.h"

enum { ANY_MODE = MSPROF_COLLECTS | MSPROF_READS, EXPORTING = MSPROF_COLLECTS | MSPROF_EXPORT };

/* The flags beside the option table's. */
static const struct own_flag {
    const char *name, *value, *help;
    unsigned modes;
    bool is_for_reading; /* under which heading --help has it */
} own_flags[] = {
    /* clang-format off */
    {.name = "help", .modes = ANY_MODE},
    {.name = "version", .modes = ANY_MODE},

    {.name = "application", .value = "COMMAND", .modes = MSPROF_RUN,
     .help = "the program and its arguments, quoted as in a shell but run without one"},
    {.name = "environment", .value = "K=V;K=V", .modes = MSPROF_RUN,
     .help = "variables for the program"},
    {.name = "pid", .value = "PID", .modes = MSPROF_ATTACH,
     .help = "with --dynamic=on, the running job to control"},
    {.name = "sys-devices", .value = "LIST", .modes = MSPROF_SAMPLE,
     .help = "sample these devices, or all, with no program"},
    {.name = "sys-period", .value = "SECONDS", .modes = MSPROF_SAMPLE,
     .help = "for how long"},
    {.name = "task-trace", .value = "LEVEL", .modes = MSPROF_RUN | MSPROF_ATTACH,
     .help = "the older name of --task-time"},

    {.name = "export", .value = "on", .modes = EXPORTING, .is_for_reading = true,
     .help = "write the timeline, the tables and the database"},
    {.name = "analyze", .value = "on", .modes = MSPROF_ANALYZE, .is_for_reading = true,
     .help = "write the communication analysis"},
    {.name = "parse", .value = "on", .modes = MSPROF_PARSE, .is_for_reading = true,
     .help = "check the captures and list their iterations; nothing needs to be written"},
    {.name = "query", .value = "on", .modes = MSPROF_QUERY, .is_for_reading = true,
     .help = "list the captures' models and iterations"},
    {.name = "output", .value = "DIR", .modes = ANY_MODE, .is_for_reading = true,
     .help = "a capture, or a folder above several"},
    /* torch_npu looks for these very words, and then relies on the database. */
    {.name = "type", .value = "text|db", .modes = EXPORTING | MSPROF_ANALYZE, .is_for_reading = true,
     .help = "db, or text(which will also export the database)"},
    {.name = "summary-format", .value = "csv|json", .modes = EXPORTING, .is_for_reading = true,
     .help = "the form of the tables"},
    {.name = "model-id", .value = "ID", .modes = MSPROF_EXPORT, .is_for_reading = true,
     .help = "only this model; 4294967295 is the framework's steps"},
    {.name = "iteration-id", .value = "N", .modes = MSPROF_EXPORT, .is_for_reading = true,
     .help = "only this iteration of that model"},
    {.name = "iteration-count", .value = "N", .modes = MSPROF_EXPORT, .is_for_reading = true,
     .help = "so many iterations from there on"},
    {.name = "reports", .value = "FILE", .modes = EXPORTING, .is_for_reading = true,
     .help = "which parts the timeline has, under the key json_process"},
    {.name = "rule", .value = "LIST", .modes = MSPROF_ANALYZE, .is_for_reading = true,
     .help = "communication, communication_matrix or both"},
    {.name = "memory-limit", .value = "SIZE", .modes = ANY_MODE, .is_for_reading = true,
     .help = "of an export, such as 512M; past it, temporary files are used"},
    {.name = "clear", .value = "on|off", .modes = ANY_MODE, .is_for_reading = true,
     .help = "leave no intermediate files, as is always so"},
    {.name = "python-path", .value = "FILE", .modes = ANY_MODE, .is_for_reading = true,
     .help = "accepted, since no Python is needed"},
    /* clang-format on */
};

/* The vendor's table lacks these. They are not abbreviated, so that --st or --c still means what it does there. */
static const char unabbreviated[] =
    "version,compress,buffer-size,when-full,flush-interval,steps,training-trace,iteration-count,nts-metrics,"
    "memory-limit";

/* The flags that choose a mode of reading. */
static const struct {
    const char *name;
    enum msprof_mode mode;
} reading_modes[] = {
    {.name = "parse", .mode = MSPROF_PARSE},
    {.name = "query", .mode = MSPROF_QUERY},
    {.name = "export", .mode = MSPROF_EXPORT},
    {.name = "analyze", .mode = MSPROF_ANALYZE},
};

static void print_option(FILE *out, const struct flag *flag)
{
    if (flag->help)
        fprintf(out, "  --%s=%s\n        %s\n", flag->name, flag->value, flag->help);
}

void msprof_print_flags(FILE *out)
{
    fputs("\ncollecting:\n", out);
    for (const struct own_flag *own = own_flags; own < own_flags + COUNT_OF(own_flags); own++)
        if (!own->is_for_reading)
            print_option(out, &(struct flag){.name = own->name, .value = own->value, .help = own->help});
    for (const struct flag *flag = program_flags(); flag->name; flag++)
        print_option(out, flag);
    for (const struct flag *flag = system_flags(); flag->name; flag++)
        if (flag->help && option_find(flag->name, &(struct error){""})->scope == IN_SYSTEM)
            print_option(out, flag);
    fputs("\nreading captures:\n", out);
    for (const struct own_flag *own = own_flags; own < own_flags + COUNT_OF(own_flags); own++) {
        if (!own->is_for_reading)
            continue;
        char left[64];
        snprintf(left, sizeof left, "--%s=%s", own->name, own->value);
        fprintf(out, "  %-32s%s\n", left, own->help);
    }
}

/* As with getopt, a flag may be cut short as long as only one begins that way. */
struct name_search {
    const char *typed, *exact, *completed, *also_completed;
    struct suggestion nearest;
};

static void offer_name(struct name_search *search, const char *name)
{
    suggestion_offer(&search->nearest, name);
    if (strcmp(name, search->typed) == 0)
        search->exact = name;
    if (!starts_with(name, search->typed) || list_has(unabbreviated, name, strlen(name)))
        return;
    if (!search->completed)
        search->completed = name;
    else if (strcmp(search->completed, name) != 0)
        search->also_completed = name;
}

/* Gives the full name, or NULL. */
static const char *find_name(const char *typed, struct error *error)
{
    struct name_search search = {.typed = typed, .nearest = {.typed = typed}};
    for (size_t i = 0; i < COUNT_OF(own_flags); i++)
        offer_name(&search, own_flags[i].name);
    for (const struct option *option = option_table; option->name; option++)
        offer_name(&search, option->name);
    for (const struct refusal *refusal = refused_options; refusal->name; refusal++)
        offer_name(&search, refusal->name);
    if (search.exact)
        return search.exact;
    if (search.completed && !search.also_completed)
        return search.completed;
    if (search.completed)
        error_write(error, 0, "--%s is ambiguous: it begins --%s and --%s", typed, search.completed,
                    search.also_completed);
    else if (search.nearest.best)
        error_write(error, 0, "--%s is not a flag of msprof; did you mean --%s?", typed, search.nearest.best);
    else
        error_write(error, 0, "--%s is not a flag of msprof (see msprof --help)", typed);
    return NULL;
}

/* The name in a word such as --name=VALUE. As in an option's key, _ may stand for -. */
static const char *name_in(const char *word, struct error *error)
{
    char typed[64];
    word += strspn(word, "-");
    snprintf(typed, sizeof typed, "%.*s", (int)strcspn(word, "="), word);
    for (char *c = typed; *c; c++)
        if (*c == '_')
            *c = '-';
    if (strcmp(typed, "h") == 0)
        return "help";
    return find_name(typed, error);
}

/* To the vendor, a word such as -f is the first of a trailing program, which it ignores beside --application. */
static bool is_stray_letter(const struct msprof_line *line, const char *word, const char *name)
{
    if (starts_with(word, "--") || !msprof_value(line, "application"))
        return false;
    return !name || (!starts_with(word + 1, name) && strcmp(name, "help") != 0);
}

/* Takes --name=VALUE and --name VALUE, up to the first other word. */
int msprof_split(struct msprof_line *line, char **word, struct error *error)
{
    for (; *word && **word == '-' && strcmp(*word, "--") != 0; word++) {
        const char *name = name_in(*word, error), *equals = strchr(*word, '='), *value;
        if (is_stray_letter(line, *word, name))
            break;
        if (!name)
            return -1;
        if (strcmp(name, "help") == 0 || strcmp(name, "version") == 0)
            value = "";
        else if (equals)
            value = equals + 1;
        else if (word[1] && !starts_with(word[1], "--"))
            value = *++word;
        else if (strcmp(name, "storage-limit") == 0) /* the one flag that the vendor lets go without a value */
            continue;
        else
            return error_set(error, "--%s needs a value", name);
        line->flags[line->flag_count++] = (struct msprof_flag){.name = name, .value = value};
    }
    line->program = word + (*word && strcmp(*word, "--") == 0);
    return 0;
}

/* The vendor takes the first that applies, in this order. Returns 0 if none does. */
static unsigned collecting_mode(const struct msprof_line *line)
{
    if (*line->program || msprof_value(line, "application"))
        return MSPROF_RUN;
    if (msprof_value_is(line, "dynamic", "on"))
        return MSPROF_ATTACH;
    if (msprof_value(line, "sys-devices") || msprof_value(line, "host-sys") || msprof_value(line, "host-sys-usage"))
        return MSPROF_SAMPLE;
    return 0;
}

static int find_mode(struct msprof_line *line, struct error *error)
{
    unsigned modes = 0;
    for (size_t i = 0; i < COUNT_OF(reading_modes); i++) {
        int is_on = msprof_choice(line, reading_modes[i].name, "off", "on", error);
        if (is_on < 0)
            return -1;
        if (is_on)
            modes |= reading_modes[i].mode;
    }
    if (collecting_mode(line))
        modes = collecting_mode(line);
    if (!modes)
        return error_set(error, "nothing to do: give a program, --export=on or --sys-devices (see msprof --help)");
    if (modes & (modes - 1))
        return error_set(error, "give only one of --export, --analyze, --parse and --query");
    line->mode = modes;
    return 0;
}

/* To follow "with". */
static const char *mode_name(enum msprof_mode mode)
{
    switch (mode) {
    case MSPROF_RUN:
        return "a program";
    case MSPROF_ATTACH:
        return "--pid";
    case MSPROF_SAMPLE:
        return "no program";
    case MSPROF_PARSE:
        return "--parse";
    case MSPROF_QUERY:
        return "--query";
    case MSPROF_EXPORT:
        return "--export";
    default:
        return "--analyze";
    }
}

static unsigned modes_of(const char *name)
{
    for (size_t i = 0; i < COUNT_OF(own_flags); i++)
        if (strcmp(own_flags[i].name, name) == 0)
            return own_flags[i].modes;
    const struct option *option = option_find(name, &(struct error){""});
    /* The vendor samples a system's instructions too, so that flag is one that we lack there, not a needless one. */
    if (!option || strcmp(name, "instr-profiling") == 0)
        return MSPROF_COLLECTS;
    unsigned modes = 0;
    if (option->scope & IN_PROGRAM)
        modes |= MSPROF_RUN | MSPROF_ATTACH;
    if (option->scope & IN_SYSTEM)
        modes |= MSPROF_SAMPLE;
    return modes;
}

static void drop_needless_flags(struct msprof_line *line)
{
    int kept = 0;
    bool is_dynamic = msprof_value_is(line, "dynamic", "on");
    for (int i = 0; i < line->flag_count; i++) {
        struct msprof_flag flag = line->flags[i];
        bool is_timing = strcmp(flag.name, "delay") == 0 || strcmp(flag.name, "duration") == 0;
        if (is_timing && is_dynamic)
            msprof_warn("--%s has no effect with --dynamic, and is ignored.", flag.name);
        else if (modes_of(flag.name) & line->mode)
            line->flags[kept++] = flag;
        else if (strcasecmp(flag.value, "off") != 0)
            msprof_warn("--%s has no effect with %s, and is ignored.", flag.name, mode_name(line->mode));
    }
    line->flag_count = kept;
}

int msprof_choose_mode(struct msprof_line *line, struct error *error)
{
    if (find_mode(line, error) || msprof_choice(line, "clear", "off", "on", error) < 0)
        return -1;
    /* The vendor refuses these too. */
    if (msprof_value(line, "pid") && line->mode != MSPROF_ATTACH)
        return error_set(error, "--pid needs --dynamic=on, and does not go with a program");
    if (msprof_value(line, "rule") && line->mode & (MSPROF_READS & ~MSPROF_ANALYZE))
        return error_set(error, "--rule does not go with %s", mode_name(line->mode));
    drop_needless_flags(line);
    return 0;
}
