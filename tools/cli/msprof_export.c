#include "tools/cli/msprof_export.h"

#include <inttypes.h>
#include <stdlib.h>
#include <strings.h>
#include <time.h>

#include "parser/export/communication.h"
#include "parser/export/diagnostics.h"
#include "parser/frameworks/analyse.h"
#include "tools/cli/loading.h"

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

int msprof_export_take(struct msprof_export *export, const struct msprof_line *line, struct error *error)
{
    const char *reports = msprof_value(line, "reports");
    int as_database = msprof_choice(line, "type", "text", "db", error);
    int as_json = msprof_choice(line, "summary-format", "csv", "json", error);
    struct export_job *job = &export->job;
    *job = (struct export_job){.as_msprof = true};
    if (as_database < 0 || as_json < 0 || take_selection(line, &job->load.selection, error) ||
        parse_memory_limit(msprof_value(line, "memory-limit"), &job->load.memory_limit, error) ||
        (reports && reports_read(reports, &export->parts, error)))
        return -1;
    job->export = (struct export_options){
        .formats = as_database ? FORMAT_DB : FORMAT_CSV | FORMAT_JSON | FORMAT_DB,
        .dialect = as_json ? TABLE_JSON : VENDOR_CSV,
        .keep_other_formats = true,
    };
    if (reports) {
        job->export.trim = trim_timeline;
        job->export.trim_context = &export->parts;
    }
    return 0;
}

static int export(const struct msprof_line *line, bool as_database)
{
    struct error error;
    const char *path = msprof_value(line, "output");
    struct msprof_export asked;
    if (msprof_export_take(&asked, line, &error))
        return msprof_failure(&error);
    bool for_torch = is_under_torch(path);
    if (!for_torch && !as_database)
        asked.job.then = export_device_folders;
    if (export_captures(path, &asked.job))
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
        if (strcasecmp(word, "communication") == 0)
            json_files |= COMMUNICATION_JSON;
        else if (strcasecmp(word, "communication_matrix") == 0)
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
static int read_capture(const char *path, const struct load_options *options, unsigned files, struct error *error)
{
    struct model *model = model_load(path, options, error);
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
static int read_captures(const struct msprof_line *line, unsigned files)
{
    struct error error;
    struct listing captures;
    struct load_options options = {0};
    if (parse_memory_limit(msprof_value(line, "memory-limit"), &options.memory_limit, &error) ||
        captures_find(msprof_value(line, "output"), &captures, &error))
        return msprof_failure(&error);
    bool any_read = false;
    for (size_t i = 0; i < captures.count; i++) {
        if (!read_capture(captures.names[i], &options, files, &error))
            any_read = true;
        else if (any_read || i + 1 < captures.count)
            printf("%s\n", error.text);
    }
    listing_free(&captures);
    if (any_read)
        return 0;
    return msprof_failure(&error);
}

/* The vendor's words, which scripts look for. */
static void print_done(const char *verb, const char *path)
{
    char resolved[PATH_MAX];
    printf("[INFO] %s all data in %s done.\n", verb, path_name(realpath(path, resolved) ? resolved : path));
    msprof_print_closing(path);
}

int msprof_read(const struct msprof_line *line)
{
    struct error error;
    const char *path = msprof_value(line, "output");
    if (!path)
        return msprof_failure(&(struct error){"--output is missing: it names the capture"});
    int as_database = msprof_choice(line, "type", "text", "db", &error);
    unsigned files = 0;
    if (as_database < 0 || (line->mode == MSPROF_ANALYZE && take_rules(line, as_database, &files, &error)))
        return msprof_failure(&error);
    int status = line->mode == MSPROF_EXPORT ? export(line, as_database) : read_captures(line, files);
    /* A query's output is its table alone. */
    if (status == 0 && line->mode & (MSPROF_EXPORT | MSPROF_ANALYZE))
        print_done(line->mode == MSPROF_EXPORT ? "Export" : "Analyze", path);
    return status;
}
