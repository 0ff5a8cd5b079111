/* npuprof selftest: tries the collector on this machine's hardware, and writes a report that can be sent back. */
#include <gnu/libc-version.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "npuprof/version.h"
#include "parser/export/diagnostics.h"
#include "parser/model/pmu.h"
#include "tools/cli/commands.h"

#define REPORT_NAME "selftest.txt"

struct selftest {
    const char *folder;
    FILE *report;
    unsigned problems;
};

PRINTF_LIKE(3) static void verdict(struct selftest *test, bool ok, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    fputs(ok ? "ok       " : "PROBLEM  ", test->report);
    vfprintf(test->report, format, arguments);
    fputc('\n', test->report);
    va_end(arguments);
    test->problems += !ok;
}

/* In a process of its own, so that a crash in the driver is a result. The user's program keeps the terminal. */
static void run_part(struct selftest *test, const struct command *command, const char **words)
{
    int count = 0, status = -1;
    while (words[count])
        count++;
    fprintf(test->report, "\n== npuprof %s\n", command->name);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        if (!command->runs_program &&
            (dup2(fileno(test->report), STDOUT_FILENO) < 0 || dup2(STDOUT_FILENO, STDERR_FILENO) < 0))
            _exit(EXIT_FAILED);
        _exit(command_run(command, count, (char **)words));
    }
    if (child < 0 || waitpid(child, &status, 0) < 0)
        verdict(test, false, "%s could not be started", command->name);
    else
        verdict(test, status == 0, "%s ended with %s %d", command->name, WIFSIGNALED(status) ? "signal" : "status",
                WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status));
}

/* The host, the task log and the counters are three witnesses of each kernel. They must tell one story. */
static void cross_check(struct selftest *test, const struct model *model, const struct device *device)
{
    enum { CLOCK_ERROR_NS = 100000, LONGEST_LEAST_DELAY_NS = 1000000000 };
    int64_t least_delay_ns = INT64_MAX;
    size_t counted = 0;
    double counted_us = 0, logged_us = 0;
    array_each(task, &device->tasks) {
        struct pmu_values values;
        if (task->call != NO_INDEX && !(task_op(model, task)->flags & OP_IN_GRAPH))
            least_delay_ns = MIN(least_delay_ns, task->start_ns - model->calls.at[task->call].start_ns);
        if (!pmu_evaluate(model, device, task, false, &values))
            continue;
        double longest_us = 0;
        for (size_t i = 0; i < model->pmu->count; i++)
            if (model->pmu->columns[i].formula == PMU_TOTAL_TIME)
                longest_us = values.at[i] > longest_us ? values.at[i] : longest_us;
        counted++;
        counted_us += longest_us;
        logged_us += longest_us > 0 ? (double)(task->end_ns - task->start_ns) / 1000 : 0;
    }
    verdict(test, device->operators.count && !device->kernels_not_run,
            "device %u: %zu operators ran; %" PRIu64 " launched kernels are not in its log", device->id,
            device->operators.count, device->kernels_not_run);
    verdict(test, counted, "device %u: %zu tasks have PMU counters", device->id, counted);
    if (logged_us > 0)
        verdict(test, counted_us < 1.1 * logged_us,
                "device %u: the counters cover %.0f%% of the logged time, which must not be above 110%%", device->id,
                100 * counted_us / logged_us);
    if (least_delay_ns != INT64_MAX)
        verdict(test, least_delay_ns > -CLOCK_ERROR_NS && least_delay_ns < LONGEST_LEAST_DELAY_NS,
                "device %u: the shortest time from a launch to its start is %.1f us, which must be from -100 us to 1 s",
                device->id, (double)least_delay_ns / 1000);
}

static void examine(struct selftest *test, const char *path, bool has_program)
{
    struct error error;
    struct model *model = model_load(path, &(struct load_options){0}, &error);
    if (!model) {
        verdict(test, false, "%s", error.text);
        return;
    }
    struct text ledger = {0};
    diagnostics_streams(model, &ledger);
    diagnostics_findings(model, true, "", &ledger);
    fprintf(test->report, "Ascend %s, driver API 0x%06" PRIx64 "\n%s", model->capture.chip->name,
            model->capture.driver_version, text_string(&ledger));
    text_free(&ledger);
    verdict(test, !ledger_damaged(&model->ledger), "the capture is %s",
            ledger_damaged(&model->ledger) ? "damaged" : "complete");
    verdict(test, model->devices.count, "it has " COUNTED("device"), WITH_PLURAL(model->devices.count));
    array_each(device, &model->devices) {
        if (has_program)
            cross_check(test, model, device);
        else
            verdict(test, device->folder->sources.count, "device %u: %zu samplers sent data", device->id,
                    device->folder->sources.count);
    }
    model_free(model);
}

/* `words` has room for the command's first three, before the others. */
static void collect_and_examine(struct selftest *test, const struct command *command, const char **words)
{
    struct path folder;
    struct error error;
    struct listing captures = {0};
    int failed = path_format(&folder, &error, "%s/%s", test->folder, command->name);
    if (!failed) {
        memcpy(words, (const char *[]){"--export=off", "-o", folder.text}, 3 * sizeof *words);
        run_part(test, command, words);
    }
    if (failed || captures_find(folder.text, &captures, &error))
        verdict(test, false, "%s", error.text);
    for (size_t i = 0; i < captures.count; i++)
        examine(test, captures.names[i], command->runs_program);
    listing_free(&captures);
}

static int run_all(struct selftest *test, const struct arguments *arguments)
{
    struct utsname system;
    const char **words = calloc((size_t)arguments->operand_count + 5, sizeof *words);
    if (!words || uname(&system)) {
        free(words);
        return -1;
    }
    fprintf(test->report, "npuprof " NPUPROF_VERSION " on %s, Linux %s, glibc %s\n", system.machine, system.release,
            gnu_get_libc_version());
    run_part(test, &doctor_command, (const char *[]){NULL});
    collect_and_examine(test, &sample_command,
                        (const char *[]){"", "", "", "--duration=1", "--sys-hardware-mem=on", NULL});
    words[3] = "--";
    memcpy(words + 4, arguments->operands, (size_t)arguments->operand_count * sizeof *words);
    collect_and_examine(test, &record_command, words);
    free(words);
    fprintf(test->report, "\nproblems: %u\n", test->problems);
    return 0;
}

static int run(const struct arguments *arguments)
{
    const char *output = argument(arguments, "output");
    struct selftest test = {output ? output : "npuprof-selftest"};
    struct error error;
    struct path path;
    int fd = folder_make(test.folder, &error) || path_format(&path, &error, "%s/" REPORT_NAME, test.folder)
                 ? -1
                 : file_create(path.text, &error);
    if (fd < 0)
        return failure(&error);
    test.report = fdopen(fd, "a");
    struct text report = {0};
    int failed = !test.report || run_all(&test, arguments);
    if ((test.report && fclose(test.report)) || failed)
        failed = error_errno(&error, "cannot write %s", path.text);
    if (!failed && !(failed = file_read(path.text, SIZE_MAX, &report, &error)))
        printf("%s\nThis report is in %s.\n", text_string(&report), path.text);
    text_free(&report);
    return failed ? failure(&error) : test.problems ? EXIT_FAILED : EXIT_COMPLETE;
}

const struct command selftest_command = {
    .name = "selftest",
    .operands = "-- PROGRAM [ARGS]",
    .summary = "try the collector on this hardware with a short program, and write a report to send back",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .runs_program = true,
    .flags =
        (const struct flag[]){
            {"output", 'o', "DIR", "a new folder for the report and the captures (default: npuprof-selftest)"}, {0}},
    .run = run,
};
