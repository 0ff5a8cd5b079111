/* msprof's modes that collect. The lines that begin with a word in brackets are the vendor's, which scripts look for.
 */
#include "tools/cli/msprof_collect.h"

#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "channels/threads.h"
#include "common/bytes.h"
#include "tools/cli/msprof_export.h"
#include "tools/cli/watch.h"

struct collection {
    const struct msprof_line *line;
    struct msprof_options options;
    struct msprof_export export;
    const char *link_folder; /* in which each capture gets a link, or NULL */
    bool may_be_empty;       /* it is no failure if the window never began */
};

static int print_query(const struct model *model, const struct export_job *job, const char *folder, struct error *error)
{
    (void)job;
    (void)folder;
    (void)error;
    watch_clear();
    print_query_table(model);
    return 0;
}

static bool export_collected(const struct collection *collection, const char *capture)
{
    const struct given_options *given = &collection->options.given;
    if (finish_capture(given, capture, &collection->export.job) != EXIT_COMPLETE)
        return false;
    if (given->options.export) {
        printf("[INFO] Export all data in %s done.\n", path_name(capture));
        printf("[INFO] Query all data in %s done.\n", path_name(capture));
    }
    return true;
}

/* Without --output, the vendor puts captures beside the program that --application names. Scripts look there. */
static void link_capture(const char *capture, const char *folder)
{
    struct path link;
    struct error error;
    if (path_format(&link, &error, "%s/%s", folder, path_name(capture)) || is_folder(link.text))
        return;
    if (symlink(capture, link.text)) {
        error_write(&error, -1, "cannot link to the capture from %s", folder);
        msprof_warn("%s.", error.text);
    }
}

static int explain_no_capture(const struct collection *collection, struct error *error)
{
    launch_explain_no_capture(&collection->options.given, "the program", error);
    if (collection->may_be_empty) {
        msprof_warn("%s.", error->text);
        puts("[INFO] Profiling finished.");
        return 0;
    }
    puts("[ERROR] Failed to find profiling data.");
    fflush(stdout);
    return -1;
}

/* Like the vendor's, it succeeds if it exported anything, and its closing line names the last capture. */
static int finish_captures(const struct collection *collection, struct error *error)
{
    struct listing captures;
    if (launch_captures(&collection->options.given, &captures, error))
        return -1;
    const char *last = NULL;
    for (size_t i = 0; i < captures.count; i++) {
        const char *capture = captures.names[i];
        if (collection->link_folder)
            link_capture(capture, collection->link_folder);
        if (export_collected(collection, capture) && (!last || strcmp(capture, last) > 0))
            last = capture;
    }
    int result = 0;
    if (last)
        msprof_print_closing(last);
    else if (captures.count == 0)
        result = explain_no_capture(collection, error);
    else
        result = error_set(error, "nothing was exported");
    listing_free(&captures);
    return result;
}

/* The status stays 0, so this phrase is all that a script has. The vendor spells the number as if it were an errno. */
static void tell_of_failure(const char *program, int status)
{
    int number = WIFSIGNALED(status) ? WTERMSIG(status) : WEXITSTATUS(status);
    if (!number)
        return;
    if (!launch_was_interrupted())
        msprof_warn("An exception has occurred in process App, return code: %s.", strerror(number));
    if (WIFSIGNALED(status))
        printf("Warning: %s was ended by signal %d.\n", program, number);
    else
        printf("Warning: %s exited with status %d.\n", program, number);
}

static int run_program(struct collection *collection, char **argv, struct error *error)
{
    const struct given_options *given = &collection->options.given;
    uint64_t window_ns = now_ns() + given->options.delay_s * SECOND_NS;
    pid_t child;
    if (launch_program(given, argv, &child, error))
        return -1;
    if (given->options.dynamic) {
        /* The program has its options already, so a window changes none. */
        struct given_options none = {0};
        char *settings = given_settings(&none, false, NULL, error);
        if (settings)
            msprof_prompt(child, true, settings);
        free(settings);
    }
    tell_of_failure(argv[0], launch_wait(child));
    /* The vendor counts whole seconds. */
    bool ended_early = given->options.delay_s && now_ns() < window_ns + SECOND_NS;
    collection->may_be_empty = ended_early || given->options.dynamic;
    return finish_captures(collection, error);
}

static int run(struct collection *collection, struct error *error)
{
    struct given_options *given = &collection->options.given;
    bool has_place = *given->options.output || *text_or(getenv("ASCEND_WORK_PATH"), "");
    struct application application;
    int result = -1;
    if (application_open(&application, collection->line, error) == 0 && given_prepare_output(given, error) == 0) {
        if (!has_place && *application.folder)
            collection->link_folder = application.folder;
        result = run_program(collection, application.argv, error);
        collection->link_folder = NULL;
    }
    application_close(&application);
    return result;
}

static int attach(struct collection *collection, struct error *error)
{
    struct given_options *given = &collection->options.given;
    const char *text = msprof_value(collection->line, "pid");
    uint64_t pid;
    if (!text || !parse_u64(text, &pid) || !pid)
        return error_set(error, "--dynamic needs a program, or --pid and a process id");
    if (given_prepare_output(given, error))
        return -1;
    char *settings = given_settings(given, true, NULL, error);
    if (!settings)
        return -1;
    int result = ctl_send(pid, CTL_STATUS, settings, error);
    if (result == 0)
        msprof_prompt(pid, false, settings);
    free(settings);
    if (result)
        return -1;
    collection->may_be_empty = true;
    return finish_captures(collection, error);
}

/* As with the vendor, a device that is not there is left out as long as another one is. */
static int take_devices(const char *list, uint64_t *devices, struct error *error)
{
    if (parse_devices(list, devices, error) == 0)
        return 0;
    if (strspn(list, "0123456789,") != strlen(list))
        return -1;
    struct error whole_list = *error;
    *devices = 0;
    for (const char *rest = list; *rest;) {
        char id[24];
        uint64_t device;
        size_t length = strcspn(rest, ",");
        snprintf(id, sizeof id, "%.*s", (int)length, rest);
        if (parse_devices(id, &device, error) == 0)
            *devices |= device;
        else if (length < strlen(list))
            msprof_warn("%s.", error->text);
        rest += length + (rest[length] == ',');
    }
    *error = whole_list;
    return *devices ? 0 : -1;
}

static int sample(struct collection *collection, struct error *error)
{
    enum { LONGEST_PERIOD_S = 30 * 24 * 3600 };
    struct given_options *given = &collection->options.given;
    const char *list = msprof_value(collection->line, "sys-devices");
    const char *period = msprof_value(collection->line, "sys-period");
    uint64_t devices, *seconds = &given->options.duration_s;
    struct path capture;
    if (!period || !parse_u64(period, seconds) || !*seconds || *seconds > LONGEST_PERIOD_S)
        return error_set(error, "sampling a system needs --sys-period, from 1 to %d seconds", LONGEST_PERIOD_S);
    if (take_devices(text_or(list, "none"), &devices, error) || sample_system(given, devices, &capture, error))
        return -1;
    if (!export_collected(collection, capture.text))
        return error_set(error, "nothing was exported");
    msprof_print_closing(capture.text);
    return 0;
}

static int collect(struct collection *collection, struct error *error)
{
    if (collection->line->mode == MSPROF_RUN)
        return run(collection, error);
    if (collection->line->mode == MSPROF_ATTACH)
        return attach(collection, error);
    return sample(collection, error);
}

int msprof_collect(const struct msprof_line *line)
{
    struct collection collection = {.line = line};
    struct error error;
    if (msprof_options_take(&collection.options, line, &error) || msprof_export_take(&collection.export, line, &error))
        return msprof_failure(&error);
    collection.export.job.show_top = true;
    collection.export.job.is_sampled = line->mode == MSPROF_SAMPLE;
    collection.export.job.then = print_query;
    if (collect(&collection, &error))
        return msprof_failure(&error);
    return 0;
}
