/* npuprof export */
#include "tools/cli/export.h"

#include <inttypes.h>
#include <unistd.h>

#include "common/cann.h"
#include "common/sort.h"
#include "common/temporary.h"
#include "parser/export/diagnostics.h"
#include "tools/cli/commands.h"
#include "tools/cli/loading.h"
#include "tools/cli/watch.h"

/* Directly in the capture, where frameworks do not clean up. */
#define DAMAGE_FILE "npuprof_damage.txt"

struct total {
    uint64_t count;
    double ns;
    string_id name;
};
DEFINE_SORT(sort_totals, struct total, a->ns > b->ns)

static void print_top(const struct model *model)
{
    enum { SHOWN = 10 };
    size_t count = model->strings.all.count;
    struct total *totals = store_alloc(model->store, count, sizeof *totals);
    double all_ns = 0;
    array_each(device, &model->devices)
        for (size_t i = 0; totals && i < device->operators.count; i++) {
            struct operator_run run = operator_at(device, i);
            string_id name = op_type(run_op(model, run));
            if (operator_is_hidden(device, i))
                continue;
            totals[name].name = name;
            totals[name].count++;
            totals[name].ns += (double)run_ns(run);
            all_ns += (double)run_ns(run);
        }
    if (all_ns <= 0 || sort_totals(model->store, totals, count))
        return;
    printf("%-44s %9s %13s %11s %7s\n", "top operators", "count", "total (ms)", "mean (us)", "share");
    for (const struct total *total = totals; total < totals + MIN(count, SHOWN) && total->count; total++) {
        char name[45];
        snprintf(name, sizeof name, "%s", model_text(model, total->name));
        make_printable(name);
        printf("%-44s %9" PRIu64 " %13.3f %11.3f %6.1f%%\n", name, total->count, total->ns / 1e6,
               total->ns / 1e3 / (double)total->count, 100 * total->ns / all_ns);
    }
}

static void leave_damage_file(const struct model *model, const struct text *findings)
{
    struct path path;
    struct error error;
    if (path_format(&path, &error, "%s/" DAMAGE_FILE, model->capture.path))
        return;
    if (!ledger_damaged(&model->ledger))
        unlink(path.text);
    else if (temporary_replace(path.text, text_string(findings), findings->length, &error))
        printf("%s\n", error.text);
}

static void tell_result(const struct model *model, const struct export_job *job, const char *folder)
{
    bool damaged = ledger_damaged(&model->ledger);
    struct text findings = {0};
    size_t operators = 0, warnings = 0;
    array_each(device, &model->devices)
        operators += device->operators.count;
    array_each(finding, &model->ledger.findings)
        warnings += severity_of(finding) == WARNING;
    if (job->show_top)
        print_top(model);
    /* The warnings explain a result that is damaged or empty. Otherwise they wait in the ledger. */
    if (damaged)
        text_printf(&findings, "%s: %s; the outputs hold every sound record\n", model->capture.path,
                    model->capture.is_being_recorded ? "still being recorded" : "data was lost");
    if (model->notes.length)
        text_printf(&findings, "  %s\n", model->notes.bytes);
    diagnostics_findings(model, damaged || (!operators && !job->is_sampled), "  ", &findings);
    if (job->as_msprof)
        leave_damage_file(model, &findings);
    printf("%s: %zu operator%s on %zu device%s", folder, operators, operators == 1 ? "" : "s", model->devices.count,
           model->devices.count == 1 ? "" : "s");
    if (warnings)
        printf("; %zu warning%s in " DIAGNOSTICS_FILE, warnings, warnings == 1 ? "" : "s");
    putchar('\n');
    fflush(stdout);
    fputs(text_string(&findings), damaged && !job->as_msprof ? stderr : stdout);
    text_free(&findings);
}

static int export_capture(const char *path, struct export_job *job, struct error *error)
{
    struct path folder;
    int status;
    if (path_format(&folder, error, "%s/" EXPORT_FOLDER, path))
        return EXIT_FAILED;
    if (sharding_is_done(&job->sharding, path, job->export.folder ? job->export.folder : folder.text, &status))
        return status;
    struct model *model = model_load(path, &job->load, error);
    bool failed = !model || export_model(model, &job->export, &folder, error) ||
                  (job->then && job->then(model, job, folder.text, error)) ||
                  sharding_finish(&job->sharding, path, folder.text, model, NULL, error);
    status = exit_status_of(failed, !failed && ledger_damaged(&model->ledger));
    watch_clear();
    if (status != EXIT_FAILED)
        tell_result(model, job, folder.text);
    model_free(model);
    return status;
}

/* Several captures keep their places below the folder that was named, since their files could have the same names. */
static int place_outputs(struct export_job *job, struct path *folder, const char *root, const char *capture,
                         struct error *error)
{
    size_t length = strlen(root);
    while (length > 1 && root[length - 1] == '/')
        length--;
    if (path_format(folder, error, "%s/%s", job->export.folder, capture + length + (capture[length] == '/')))
        return -1;
    job->export.folder = folder->text;
    return 0;
}

/* The vendor renamed the column in January 2026, between CANN 8.5 and the first beta of 9.0. */
static bool installed_msprof_says_block_dim(void)
{
    enum { FIRST_MAJOR_WITH_BLOCK_NUM = 9 };
    struct cann cann;
    const char *version = cann.version;
    uint64_t major;
    return cann_find(&cann) && scan_u64(&version, &major) && major < FIRST_MAJOR_WITH_BLOCK_NUM;
}

int export_captures(const char *path, const struct export_job *job)
{
    struct error error;
    struct listing captures;
    if (captures_find(path, &captures, &error))
        return failure(&error);
    struct progress *progress = watch_begin();
    int status = EXIT_COMPLETE;
    struct sharding sharding = job->sharding;
    sharding_begin(&sharding, captures.count);
    for (size_t i = 0; i < captures.count && !progress_cancelled(progress); i++) {
        if (!shard_has(&sharding.shard, i))
            continue;
        struct export_job one = *job;
        struct path folder;
        one.sharding = sharding;
        one.load.progress = progress;
        one.load.prefers_block_dim = job->as_msprof && installed_msprof_says_block_dim();
        bool placed = captures.count == 1 || !job->export.folder ||
                      !place_outputs(&one, &folder, path, captures.names[i], &error);
        int next = placed ? export_capture(captures.names[i], &one, &error) : EXIT_FAILED;
        status = combine_status(status, next, i == sharding.shard.index);
        /* To msprof's callers, anything on stderr means that nothing was exported. */
        if (next == EXIT_FAILED && job->as_msprof && (status != EXIT_FAILED || i + 1 < captures.count))
            printf("%s\n", error.text);
        else if (next == EXIT_FAILED)
            failure(&error);
    }
    listing_free(&captures);
    watch_end();
    return status == EXIT_DAMAGED && job->as_msprof ? EXIT_COMPLETE : status;
}

int take_formats(const struct arguments *arguments, unsigned *formats)
{
    static const char *const names[] = {"csv", "json", "db", "perfetto"};
    const char *text = argument(arguments, "format");
    for (const char *word = text; word; word = strchr(word, ',') ? strchr(word, ',') + 1 : NULL) {
        size_t length = strcspn(word, ","), i = 0;
        while (i < COUNT_OF(names) && (strlen(names[i]) != length || strncmp(word, names[i], length) != 0))
            i++;
        if (i == COUNT_OF(names))
            return usage_error(arguments, "--format has '%.*s', expected csv, json, db or perfetto", (int)length, word);
        *formats |= 1u << i;
    }
    return 0;
}

static int take_choice(const struct arguments *arguments, const char *name, const char *usual, const char *other,
                       bool *is_other)
{
    const char *text = argument(arguments, name);
    *is_other = text && strcmp(text, other) == 0;
    if (text && !*is_other && strcmp(text, usual) != 0)
        return usage_error(arguments, "--%s is '%s', expected %s or %s", name, text, usual, other);
    return 0;
}

static int run(const struct arguments *arguments)
{
    struct export_job job = {
        .export = {.folder = argument(arguments, "output"), .strict = argument(arguments, "strict")}};
    bool is_plain, is_json;
    if (has_only_other_inputs(arguments->operands[0]))
        return export_other_inputs(arguments);
    if (take_load_options(arguments, &job.load) || take_formats(arguments, &job.export.formats) ||
        take_sharding(arguments, &job.sharding) || take_choice(arguments, "dialect", "vendor", "plain", &is_plain) ||
        take_choice(arguments, "summary-format", "csv", "json", &is_json))
        return EXIT_USAGE;
    if (is_plain && is_json)
        return usage_error(arguments, "--dialect plain is a form of CSV, and does not go with --summary-format json");
    if (is_json)
        job.export.dialect = TABLE_JSON;
    if (is_plain)
        job.export.dialect = PLAIN_CSV;
    return export_captures(arguments->operands[0], &job);
}

static const struct flag flags[] = {
    {"output", 'o', "DIR", "where to write (default: mindstudio_profiler_output in the capture)"},
    {"format", 0, "LIST", "any of csv (tables), json (timeline), db and perfetto (default: csv,json)"},
    {"dialect", 0, "vendor|plain", "plain has integer nanoseconds and no tabs, for pandas and DuckDB"},
    {"summary-format", 0, "csv|json", "the form of the tables"},
    {"strict", 0, NULL, "fail, and write nothing, if any data was lost"},
    SHARD_FLAG,
    {0},
};

const struct command export_command = {
    .name = "export",
    .operands = "INPUT",
    .summary = "write the tables and the timeline of a capture, or a Perfetto trace of any other input",
    .least_operands = 1,
    .most_operands = 1,
    .flags = flags,
    .more_flags = selection_flags,
    .run = run,
};
