#include "tools/cli/msprof_export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <time.h>

#include "parser/export/communication.h"
#include "parser/export/diagnostics.h"
#include "parser/frameworks/analyse.h"

enum mode { EXPORT = 1, ANALYZE = 2, PARSE = 4, QUERY = 8, ANY_MODE = 15 };

/* The first rows are the modes, in the order of their bits. */
static const struct {
    struct flag flag;
    unsigned modes;
} flags[] = {
    {{"export", 0, "on", "write the timeline, the tables and the database"}, ANY_MODE},
    {{"analyze", 0, "on", "write the communication analysis"}, ANY_MODE},
    {{"parse", 0, "on", "check the captures and list their iterations; nothing needs to be written"}, ANY_MODE},
    {{"query", 0, "on", "list the captures' models and iterations"}, ANY_MODE},
    {{"output", 0, "DIR", "a capture, or a folder above several"}, ANY_MODE},
    /* torch_npu looks for these very words, and then relies on the database. */
    {{"type", 0, "text|db", "db, or text(which will also export the database)"}, EXPORT | ANALYZE},
    {{"summary-format", 0, "csv|json", "the form of the tables"}, EXPORT},
    {{"model-id", 0, "ID", "only this model; 4294967295 is the framework's steps"}, EXPORT},
    {{"iteration-id", 0, "N", "only this iteration of that model"}, EXPORT},
    {{"iteration-count", 0, "N", "so many iterations from there on"}, EXPORT},
    {{"reports", 0, "FILE", "which parts the timeline has, under the key json_process"}, EXPORT},
    {{"rule", 0, "LIST", "communication, communication_matrix or both"}, ANALYZE},
    {{"clear", 0, "on|off", "leave no intermediate files, as is always so"}, EXPORT | ANALYZE},
    {{"python-path", 0, "FILE", "accepted, since no Python is needed"}, ANY_MODE},
};
enum { MODES = 4 };

void msprof_read_help(FILE *out)
{
    fputs("\nreading captures:\n", out);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        char left[64];
        snprintf(left, sizeof left, "--%s=%s", flags[i].flag.name, flags[i].flag.value);
        fprintf(out, "  %-32s%s\n", left, flags[i].flag.help);
    }
}

static unsigned modes_of(const struct msprof_line *line)
{
    unsigned modes = 0;
    for (unsigned i = 0; i < MODES; i++) {
        const char *value = msprof_value(line, flags[i].flag.name);
        if (value && strcmp(value, "off") != 0)
            modes |= 1u << i;
    }
    return modes;
}

bool msprof_reads(const struct msprof_line *line)
{
    return modes_of(line);
}

static int check_flag(const struct msprof_flag *given, enum mode mode, struct error *error)
{
    const char *mode_name = flags[__builtin_ctz(mode)].flag.name;
    struct suggestion nearest = {.typed = given->name};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        bool is_named = strcmp(flags[i].flag.name, given->name) == 0;
        if (is_named && flags[i].modes & mode)
            return 0;
        if (is_named)
            return error_set(error, "--%s does not go with --%s", given->name, mode_name);
        suggestion_offer(&nearest, flags[i].flag.name);
    }
    if (nearest.best)
        return error_set(error, "--%s is not supported with --%s; did you mean --%s?", given->name, mode_name,
                         nearest.best);
    return error_set(error, "--%s is not supported with --%s", given->name, mode_name);
}

/* 0 for the usual value or none, 1 for the other, -1 for anything else. */
static int choice(const struct msprof_line *line, const char *name, const char *usual, const char *other,
                  struct error *error)
{
    const char *value = msprof_value(line, name);
    if (!value || strcmp(value, usual) == 0)
        return 0;
    if (strcmp(value, other) == 0)
        return 1;
    return error_set(error, "--%s is '%.100s', expected %s or %s", name, value, usual, other);
}

static int check_line(const struct msprof_line *line, unsigned modes, struct error *error)
{
    for (unsigned i = 0; i < MODES; i++)
        if (choice(line, flags[i].flag.name, "off", "on", error) < 0)
            return -1;
    if (modes & (modes - 1))
        return error_set(error, "give only one of --export, --analyze, --parse and --query");
    for (int i = 0; i < line->flag_count; i++)
        if (check_flag(&line->flags[i], modes, error))
            return -1;
    if (*line->program)
        return error_set(error, "unexpected argument %.200s: name the capture with --output", *line->program);
    if (!msprof_value(line, "output"))
        return error_set(error, "--output is missing: it names the capture");
    if (choice(line, "clear", "off", "on", error) < 0 || choice(line, "type", "text", "db", error) < 0)
        return -1;
    return 0;
}

static int take_number(const struct msprof_line *line, const char *name, uint64_t least, uint64_t *value,
                       struct error *error)
{
    const char *text = msprof_value(line, name);
    if (text && (!parse_u64(text, value) || *value < least || *value > UINT32_MAX))
        return error_set(error, "--%s is '%.100s', expected a whole number from %" PRIu64 " to %u", name, text, least,
                         UINT32_MAX);
    return 0;
}

static int take_selection(const struct msprof_line *line, struct selection *selection, struct error *error)
{
    uint64_t first = 1, count = 1;
    bool has_model = msprof_value(line, "model-id");
    if (has_model != (msprof_value(line, "iteration-id") != NULL) ||
        (!has_model && msprof_value(line, "iteration-count")))
        return error_set(error, "--model-id and --iteration-id go together, and --iteration-count needs both");
    if (take_number(line, "model-id", 0, &selection->model_id, error) ||
        take_number(line, "iteration-id", 1, &first, error) || take_number(line, "iteration-count", 1, &count, error))
        return -1;
    if (has_model) {
        selection->step_numbering = STEPS_OF_MODEL;
        numbers_add(&selection->steps, first, first + count - 1);
    }
    return 0;
}

static bool is_under_torch(const char *capture)
{
    struct path folder;
    struct error ignored;
    char parent[PATH_MAX];
    return !path_format(&folder, &ignored, "%s/..", capture) && realpath(folder.text, parent) &&
           pytorch_framework.claim(parent) == CLAIM_SURE;
}

/*
 * torch_npu looks for the outputs every 0.1 s while this program runs, and drops most of its own if the program ends
 * before a look has succeeded. Three looks leave room for a loaded machine.
 */
static void linger_for_torch(void)
{
    struct timespec left = {.tv_nsec = 300000000};
    while (nanosleep(&left, &left))
        continue;
}

static int trim_timeline(const struct model *model, const void *parts, struct timeline *timeline)
{
    return reports_apply(model, *(const uint64_t *)parts, timeline);
}

static int export(const struct msprof_line *line, bool as_database)
{
    struct error error;
    const char *path = msprof_value(line, "output"), *reports = msprof_value(line, "reports");
    int as_json = choice(line, "summary-format", "csv", "json", &error);
    uint64_t parts;
    struct export_job job = {.as_msprof = true};
    if (as_json < 0 || take_selection(line, &job.load.selection, &error) ||
        (reports && reports_read(reports, &parts, &error)))
        return msprof_failure(&error);
    job.export = (struct export_options){
        .formats = as_database ? FORMAT_DB : FORMAT_CSV | FORMAT_JSON | FORMAT_DB,
        .dialect = as_json ? TABLE_JSON : VENDOR_CSV,
        .keep_other_formats = true,
    };
    if (reports) {
        job.export.trim = trim_timeline;
        job.export.trim_context = &parts;
    }
    bool for_torch = is_under_torch(path);
    if (!for_torch && !as_database)
        job.then = export_device_folders;
    if (export_captures(path, &job))
        return MSPROF_FAILED;
    if (for_torch)
        linger_for_torch();
    return 0;
}

static int take_rules(const struct msprof_line *line, bool as_database, unsigned *files, struct error *error)
{
    const char *rule = msprof_value(line, "rule");
    unsigned json_files = rule ? 0 : COMMUNICATION_JSON | COMMUNICATION_MATRIX_JSON;
    while (rule) {
        char word[64];
        size_t length = strcspn(rule, ",");
        snprintf(word, sizeof word, "%.*s", (int)length, rule);
        if (strcmp(word, "communication") == 0)
            json_files |= COMMUNICATION_JSON;
        else if (strcmp(word, "communication_matrix") == 0)
            json_files |= COMMUNICATION_MATRIX_JSON;
        else
            return error_set(error, "--rule has '%s', expected communication or communication_matrix", word);
        rule = rule[length] ? rule + length + 1 : NULL;
    }
    *files = COMMUNICATION_DB;
    if (!as_database)
        *files |= json_files;
    return 0;
}

/* Without `files` it prints the capture's table. */
static int read_capture(const char *path, unsigned files, struct error *error)
{
    struct model *model = model_load(path, &(struct load_options){0}, error);
    if (!model)
        return -1;
    int result = 0;
    if (files)
        result = export_communication(model, NULL, files, error);
    else
        print_query_table(model);
    struct text findings = {0};
    diagnostics_findings(model, false, "  ", &findings);
    if (!result && findings.length)
        printf("%s: data was lost\n%s", path, findings.bytes);
    text_free(&findings);
    model_free(model);
    return result;
}

/* It succeeds if any capture does. Others' failures then go to stdout, since frameworks fail on any stderr. */
static int read_captures(const char *path, unsigned files)
{
    struct error error;
    struct listing captures;
    if (captures_find(path, &captures, &error))
        return msprof_failure(&error);
    bool any_read = false;
    for (size_t i = 0; i < captures.count; i++) {
        if (!read_capture(captures.names[i], files, &error))
            any_read = true;
        else if (any_read || i + 1 < captures.count)
            printf("%s\n", error.text);
    }
    listing_free(&captures);
    if (any_read)
        return 0;
    return msprof_failure(&error);
}

int msprof_read(const struct msprof_line *line)
{
    struct error error;
    unsigned mode = modes_of(line), files = 0;
    if (check_line(line, mode, &error))
        return msprof_failure(&error);
    bool as_database = choice(line, "type", "text", "db", &error);
    if (mode == EXPORT)
        return export(line, as_database);
    if (mode == ANALYZE && take_rules(line, as_database, &files, &error))
        return msprof_failure(&error);
    return read_captures(msprof_value(line, "output"), files);
}
