/* npuprof selftest: tries the collector on this machine's hardware, and writes a report that can be sent back. */
#include <gnu/libc-version.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/cann.h"
#include "npuprof/version.h"
#include "parser/export/diagnostics.h"
#include "parser/model/pmu.h"
#include "tools/cli/commands.h"
#include "tools/cli/selftest_collective.h"

#define REPORT_NAME "selftest.txt"
#define HCCL_LIBRARY "libhccl.so"

struct selftest {
    const char *folder;
    FILE *report;
    unsigned problems;
    size_t device_count; /* the most that a capture had */
};

typedef void device_check(struct selftest *test, const struct model *model, const struct device *device);

/* A command that makes captures, and what is checked of each device in them. */
struct trial {
    const char *folder, *title;
    const struct command *command;
    const char *flags[3]; /* ends with NULL */
    char *const *program; /* ends with NULL; may be NULL */
    device_check *check;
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
static void run_part(struct selftest *test, const char *title, const struct command *command, int count, char **words)
{
    fprintf(test->report, "\n== npuprof %s\n", title);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        if (!command->runs_program &&
            (dup2(fileno(test->report), STDOUT_FILENO) < 0 || dup2(STDOUT_FILENO, STDERR_FILENO) < 0))
            _exit(EXIT_FAILED);
        _exit(command_run(command, count, words));
    }
    int status;
    if (child < 0 || waitpid(child, &status, 0) < 0)
        verdict(test, false, "%s could not be started", command->name);
    else if (WIFSIGNALED(status))
        verdict(test, false, "%s ended with signal %d", command->name, WTERMSIG(status));
    else
        verdict(test, status == 0, "%s ended with status %d", command->name, WEXITSTATUS(status));
}

static void check_samplers(struct selftest *test, const struct model *model, const struct device *device)
{
    (void)model;
    size_t count = device->folder->sources.count;
    verdict(test, count > 0, "device %u: %zu samplers sent data", device->id, count);
}

/* The longest time that any kind of core counted for the task. */
static double counted_time_us(const struct model *model, const struct pmu_values *values)
{
    double longest_us = 0;
    for (size_t i = 0; i < model->pmu->count; i++)
        if (model->pmu->columns[i].formula == PMU_TOTAL_TIME && values->at[i] > longest_us)
            longest_us = values->at[i];
    return longest_us;
}

/* Cores cannot count for longer than their task ran. If they seem to, the counters or the frequency are misread. */
static void check_counters(struct selftest *test, const struct model *model, const struct device *device)
{
    size_t counted = 0;
    double counted_us = 0, logged_us = 0;
    array_each(task, &device->tasks) {
        struct pmu_values values;
        if (!pmu_evaluate(model, device, task, false, &values))
            continue;
        counted++;
        double task_us = counted_time_us(model, &values);
        if (task_us > 0) {
            counted_us += task_us;
            logged_us += (double)(task->end_ns - task->start_ns) / 1000;
        }
    }
    verdict(test, counted > 0, "device %u: %zu tasks have PMU counters", device->id, counted);
    if (logged_us > 0)
        verdict(test, counted_us < 1.1 * logged_us,
                "device %u: the counters cover %.0f%% of the logged time, which must not be above 110%%", device->id,
                100 * counted_us / logged_us);
}

/* A task starts after its launch, and some task soon after. If not, the two clocks are joined wrongly. */
static void check_clocks(struct selftest *test, const struct model *model, const struct device *device)
{
    enum { CLOCK_ERROR_NS = 100000, LONGEST_LEAST_DELAY_NS = 1000000000 };
    int64_t least_delay_ns = INT64_MAX;
    array_each(task, &device->tasks)
        if (task->call != NO_INDEX && !(task_op(model, task)->flags & OP_IN_GRAPH))
            least_delay_ns = MIN(least_delay_ns, task->start_ns - model->calls.at[task->call].start_ns);
    if (least_delay_ns != INT64_MAX)
        verdict(test, least_delay_ns > -CLOCK_ERROR_NS && least_delay_ns < LONGEST_LEAST_DELAY_NS,
                "device %u: the shortest time from a launch to its start is %.1f us, which must be from -100 us to 1 s",
                device->id, (double)least_delay_ns / 1000);
}

/* The host, the task log and the counters are three witnesses of each kernel. They must tell one story. */
static void check_kernels(struct selftest *test, const struct model *model, const struct device *device)
{
    verdict(test, device->operators.count && !device->kernels_not_run,
            "device %u: %zu operators ran; %" PRIu64 " launched kernels are not in its log", device->id,
            device->operators.count, device->kernels_not_run);
    check_counters(test, model, device);
    check_clocks(test, model, device);
}

static void check_collective(struct selftest *test, const struct model *model, const struct device *device)
{
    (void)model;
    verdict(test, device->collectives.count > 0, "device %u: the capture has " COUNTED("collective"), device->id,
            WITH_PLURAL(device->collectives.count));
}

static void examine(struct selftest *test, const char *path, device_check *check)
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
    bool is_damaged = ledger_damaged(&model->ledger);
    verdict(test, !is_damaged, "the capture is %s", is_damaged ? "damaged" : "complete");
    verdict(test, model->devices.count > 0, "it has " COUNTED("device"), WITH_PLURAL(model->devices.count));
    test->device_count = MAX(test->device_count, model->devices.count);
    array_each(device, &model->devices)
        check(test, model, device);
    model_free(model);
}

static int run_trial_command(struct selftest *test, const struct trial *trial, char *folder, struct error *error)
{
    enum { OWN_WORDS = 8 };
    size_t program_words = 0;
    while (trial->program && trial->program[program_words])
        program_words++;
    char **words = calloc(OWN_WORDS + program_words, sizeof *words);
    if (!words)
        return error_no_memory(error);
    int count = 0;
    words[count++] = "--export=off";
    words[count++] = "-o";
    words[count++] = folder;
    for (const char *const *flag = trial->flags; *flag; flag++)
        words[count++] = (char *)*flag;
    if (trial->program)
        words[count++] = "--";
    for (size_t i = 0; i < program_words; i++)
        words[count++] = trial->program[i];
    run_part(test, trial->title, trial->command, count, words);
    free(words);
    return 0;
}

static void run_trial(struct selftest *test, const struct trial *trial)
{
    struct path folder;
    struct error error;
    struct listing captures = {0};
    if (path_format(&folder, &error, "%s/%s", test->folder, trial->folder) ||
        run_trial_command(test, trial, folder.text, &error) || captures_find(folder.text, &captures, &error))
        verdict(test, false, "%s", error.text);
    for (size_t i = 0; i < captures.count; i++)
        examine(test, captures.names[i], trial->check);
    listing_free(&captures);
}

/* Returns NULL if a collective can be tried, and gives HCCL's library. Otherwise it says why not. */
static const char *find_hccl(const struct selftest *test, struct path *library)
{
    const char *visible = getenv("ASCEND_RT_VISIBLE_DEVICES");
    if (test->device_count < 2 || (visible && *visible && !strchr(visible, ',')))
        return "it needs two devices";
    struct cann cann;
    struct error ignored;
    if (!cann_find(&cann))
        return "no CANN was found";
    int folder_length = (int)(path_name(cann.library.text) - cann.library.text);
    if (path_format(library, &ignored, "%.*s" HCCL_LIBRARY, folder_length, cann.library.text) ||
        !is_file(library->text))
        return "this CANN has no " HCCL_LIBRARY;
    return NULL;
}

/* HCCL finds the profiler in a way of its own, and fails its collective if a report call does. */
static void try_collective(struct selftest *test)
{
    struct path library;
    const char *obstacle = find_hccl(test, &library);
    if (obstacle) {
        fprintf(test->report, "\nnote     no collective was tried: %s\n", obstacle);
        return;
    }
    run_trial(test, &(struct trial){
                        .folder = "collective",
                        .title = "record, of an all-reduce over two devices",
                        .command = &record_command,
                        .flags = {"--hccl=on"},
                        .program = (char *[]){"/proc/self/exe", "selftest", "--all-reduce", library.text, NULL},
                        .check = check_collective,
                    });
}

static void run_trials(struct selftest *test, char *const *program)
{
    const struct trial trials[] = {
        {
            .folder = "sample",
            .title = "sample",
            .command = &sample_command,
            .flags = {"--duration=1", "--sys-hardware-mem=on"},
            .check = check_samplers,
        },
        {
            .folder = "record",
            .title = "record",
            .command = &record_command,
            .program = program,
            .check = check_kernels,
        },
        /* The vendor never flushes on a timer. If only this run is sound, the firmware does not take our flushes. */
        {
            .folder = "unflushed",
            .title = "record, without timed flushes",
            .command = &record_command,
            .flags = {"--flush-interval=0"},
            .program = program,
            .check = check_kernels,
        },
    };
    struct utsname system = {0};
    uname(&system);
    fprintf(test->report, "npuprof " NPUPROF_VERSION " on %s, Linux %s, glibc %s\n", system.machine, system.release,
            gnu_get_libc_version());
    run_part(test, "doctor", &doctor_command, 0, (char *[]){NULL});
    for (size_t i = 0; i < COUNT_OF(trials); i++)
        run_trial(test, &trials[i]);
    try_collective(test);
    fprintf(test->report, "\nproblems: %u\n", test->problems);
}

static int write_report(struct selftest *test, const char *path, char *const *program, struct error *error)
{
    int fd = file_create(path, error);
    if (fd < 0)
        return -1;
    /* The parts that run in other processes append to it too. */
    test->report = fdopen(fd, "a");
    if (!test->report)
        return error_errno(error, "cannot write %s", path);
    run_trials(test, program);
    if (fclose(test->report))
        return error_errno(error, "cannot write %s", path);
    return 0;
}

static int print_report(const char *path, struct error *error)
{
    struct text report = {0};
    int result = file_read(path, SIZE_MAX, &report, error);
    if (result == 0)
        printf("%s\nThis report is in %s.\n", text_string(&report), path);
    text_free(&report);
    return result;
}

static int run(const struct arguments *arguments)
{
    struct error error;
    if (argument(arguments, "all-reduce")) {
        if (run_collective(arguments->operands[0], &error))
            return failure(&error);
        return EXIT_COMPLETE;
    }
    const char *output = argument(arguments, "output");
    struct selftest test = {.folder = output ? output : "npuprof-selftest"};
    struct path path;
    if (folder_make(test.folder, &error) || path_format(&path, &error, "%s/" REPORT_NAME, test.folder) ||
        write_report(&test, path.text, arguments->operands, &error) || print_report(path.text, &error))
        return failure(&error);
    return test.problems ? EXIT_FAILED : EXIT_COMPLETE;
}

static const struct flag flags[] = {
    {
        .name = "output",
        .letter = 'o',
        .value = "DIR",
        .help = "a new folder for the report and the captures (default: npuprof-selftest)",
    },
    /* Not for users: it makes this command the program of the collective's trial. The operand is HCCL's library. */
    {.name = "all-reduce"},
    {0},
};

const struct command selftest_command = {
    .name = "selftest",
    .operands = "-- PROGRAM [ARGS]",
    .summary = "try the collector on this hardware with a short program, and write a report to send back",
    .least_operands = 1,
    .most_operands = ANY_NUMBER,
    .runs_program = true,
    .flags = flags,
    .run = run,
};
