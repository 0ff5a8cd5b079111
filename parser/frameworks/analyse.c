#include "parser/frameworks/analyse.h"

#include <stdlib.h>

#include "parser/capture/find.h"
#include "parser/export/diagnostics.h"

/* The first gets a folder that two claim equally. */
static const struct framework *const frameworks[] = {&mindspore_framework, &pytorch_framework};

const struct framework *framework_find(const char *name, struct error *error)
{
    for (size_t i = 0; i < COUNT_OF(frameworks); i++)
        if (strcmp(name, frameworks[i]->name) == 0)
            return frameworks[i];
    error_set(error, "the framework is '%s', expected pytorch or mindspore", name);
    return NULL;
}

/* Sets *framework, unless that is given, to the one that claims the folder most surely. */
static enum claim best_claim(const char *folder, const struct framework **framework)
{
    if (*framework)
        return (*framework)->claim(folder);
    enum claim best = CLAIM_NONE;
    for (size_t i = 0; i < COUNT_OF(frameworks); i++) {
        enum claim claim = frameworks[i]->claim(folder);
        if (claim > best) {
            best = claim;
            *framework = frameworks[i];
        }
    }
    return best;
}

struct search {
    const struct framework *framework;
    enum claim least;
    struct listing *folders;
    struct error *error;
};

static enum search_step take_claimed(void *context, const char *path, const struct listing *names)
{
    const struct search *search = context;
    const struct framework *framework = search->framework;
    (void)names;
    if (best_claim(path, &framework) < search->least)
        return SEARCH_BELOW;
    return listing_add(search->folders, path, search->error) ? SEARCH_FAILED : SEARCH_FOUND;
}

/* In name order. Finding none is an error. */
static int analyse_find(const char *path, const struct framework *framework, struct listing *folders,
                        struct error *error)
{
    *folders = (struct listing){0};
    struct path top;
    if (path_format(&top, error, "%s", path))
        return -1;
    for (size_t length = strlen(top.text); length > 1 && top.text[length - 1] == '/';)
        top.text[--length] = '\0';
    int result = 0;
    for (enum claim least = CLAIM_SURE; least > CLAIM_NONE && !result && !folders->count; least--) {
        struct search search = {.framework = framework, .least = least, .folders = folders, .error = error};
        if (is_file(top.text))
            result = take_claimed(&search, top.text, NULL) == SEARCH_FAILED ? -1 : 0;
        else
            result = search_folders(top.text, take_claimed, &search, error);
    }
    if (result)
        listing_free(folders);
    if (result || folders->count)
        return result;
    return error_set(error, "%s holds nothing to analyse: expected a folder that %s wrote, or one above such folders",
                     path, framework ? framework->name : "torch_npu (*_ascend_pt) or MindSpore (profiler)");
}

/* With several folders, `subfolder` is the path below the top, so that outputs of equal names cannot collide. */
static void analyse_folder(const struct analyse_options *options, const char *subfolder, struct analysis *analysis)
{
    struct path output;
    analysis->framework = options->framework;
    best_claim(analysis->folder, &analysis->framework);
    if (!analysis->framework)
        analysis->failed = error_set(&analysis->error, "%s is no longer there", analysis->folder);
    else if (options->output && subfolder)
        analysis->failed = path_format(&output, &analysis->error, "%s%s", options->output, subfolder) ||
                           analysis->framework->analyse(output.text, options, analysis);
    else
        analysis->failed = analysis->framework->analyse(options->output, options, analysis);
}

int analyse_all(const char *path, const struct analyse_options *options,
                void (*done)(void *context, const struct analysis *analysis), void *context, struct error *error)
{
    struct listing folders;
    if (analyse_find(path, options->framework, &folders, error))
        return -1;
    size_t top_length = strlen(path);
    while (top_length && path[top_length - 1] == '/')
        top_length--;
    for (size_t i = 0; i < folders.count && !progress_cancelled(options->load.progress); i++) {
        struct analysis analysis = {.folder = folders.names[i]};
        const char *subfolder = folders.count > 1 ? analysis.folder + top_length : NULL;
        struct path output = {""};
        if (options->output)
            path_format(&output, &analysis.error, "%s%s", options->output, subfolder ? subfolder : "");
        if (options->skips &&
            options->skips(context, i, folders.count, analysis.folder, options->output ? output.text : NULL))
            continue;
        analyse_folder(options, subfolder, &analysis);
        done(context, &analysis);
        text_free(&analysis.notes);
    }
    listing_free(&folders);
    return progress_cancelled(options->load.progress) ? error_set(error, "interrupted") : 0;
}

const char *kernel_details_title(const char *title)
{
    static const char *const renamed[][2] = {
        {"Op Name", "Name"},
        {"OP Type", "Type"},
        {"Task Type", "Accelerator Core"},
        {"Task Start Time(us)", "Start Time(us)"},
        {"Task Duration(us)", "Duration(us)"},
        {"Task Wait Time(us)", "Wait Time(us)"},
    };
    for (size_t i = 0; i < COUNT_OF(renamed); i++)
        if (strcmp(title, renamed[i][0]) == 0)
            return renamed[i][1];
    return title;
}

void analysis_note_damage(struct analysis *analysis, const struct ledger *ledger)
{
    analysis->damaged |= ledger_damaged(ledger);
    diagnostics_findings(&(struct model){.ledger = *ledger}, false, "", &analysis->notes);
}
