/* Which inputs a path holds. */
#include <strings.h>

#include "common/sort.h"
#include "parser/capture/compressed.h"
#include "parser/capture/find.h"
#include "parser/import/export_folder.h"
#include "parser/import/input.h"
#include "parser/import/passes.h"

struct finder {
    struct store *store;
    input_array *inputs;
    struct error *error;
};

static bool is_raw(const struct input *input)
{
    return input->kind == INPUT_CAPTURE || input->kind == INPUT_FRAMEWORK;
}

DEFINE_SORT(sort_inputs, struct input, is_raw(a) != is_raw(b) ? is_raw(a) : strverscmp(a->path, b->path) < 0)

static bool scan_rank(const char *cursor, int64_t *rank)
{
    uint64_t number;
    if (!scan_u64(&cursor, &number) || number >= INT32_MAX)
        return false;
    *rank = (int64_t)number;
    return true;
}

int64_t rank_of_folder(const char *path)
{
    static const char settings[] = "profiler_info_";
    struct listing names = {0};
    int64_t rank = NO_RANK;
    size_t found = 0;
    if (!folder_list(path, &names, &(struct error){0}))
        for (size_t i = 0; i < names.count; i++)
            found += starts_with(names.names[i], settings) && scan_rank(names.names[i] + strlen(settings), &rank);
    listing_free(&names);
    if (found == 1)
        return rank;
    rank = NO_RANK;
    for (const char *word = path; (word = strcasestr(word, "rank")); word++) {
        const char *digits = word + strlen("rank"), *slash = strchr(word, '/');
        if (!slash || !strchr(slash + 1, '/'))
            scan_rank(digits + (*digits == '_' || *digits == '-'), &rank);
    }
    return rank;
}

static int add_input(struct finder *finder, const char *path, enum input_kind kind)
{
    struct input input = {.path = store_printf(finder->store, "%s", path), .kind = kind};
    if (!input.path || array_add(finder->store, finder->inputs, input))
        return error_no_memory(finder->error);
    return 0;
}

static bool is_framework_folder(const struct listing *names)
{
    size_t settings = 0, captures = 0;
    for (size_t i = 0; i < names->count; i++) {
        settings += starts_with(names->names[i], "profiler_info");
        captures += starts_with(names->names[i], "PROF_") && strcmp(names->names[i], INSIGHT_FOLDER) != 0;
        if (strcmp(names->names[i], "FRAMEWORK") == 0 || strcmp(names->names[i], FRAMEWORK_OUTPUT) == 0)
            return true;
    }
    return settings == 1 && captures == 1;
}

/* Returns how many there are, or -1. */
static int add_separate_runs(struct finder *finder, const char *folder, const struct listing *names)
{
    exported_file_array files = {0};
    if (list_separate_runs(finder->store, names, &files))
        return error_no_memory(finder->error);
    array_each(file, &files) {
        struct path path;
        if (path_format(&path, finder->error, "%s/%s", folder, file->name) ||
            add_input(finder, path.text, INPUT_EXPORT))
            return -1;
    }
    int count = (int)files.count;
    array_free(finder->store, &files);
    return count;
}

static bool has_name(const struct listing *names, const char *name)
{
    for (size_t i = 0; i < names->count; i++)
        if (strcmp(names->names[i], name) == 0)
            return true;
    return false;
}

/* The captures of the first pass stand for the run. */
static int add_first_pass(struct finder *finder, const char *folder)
{
    struct passes passes;
    struct listing captures;
    const char *kept_folder = store_printf(finder->store, "%s", folder);
    if (!kept_folder)
        return error_no_memory(finder->error);
    if (passes_read(folder, &passes, finder->error) || pass_captures(folder, &passes.at[0], &captures, finder->error))
        return -1;
    int result = 0;
    for (size_t i = 0; i < captures.count && !result; i++) {
        result = add_input(finder, captures.names[i], INPUT_CAPTURE);
        if (!result)
            finder->inputs->at[finder->inputs->count - 1].passes_folder = kept_folder;
    }
    listing_free(&captures);
    return result;
}

static enum search_step visit(void *context, const char *path, const struct listing *names)
{
    struct finder *finder = context;
    if (layout_of(path, names) != NOT_A_CAPTURE)
        return add_input(finder, path, INPUT_CAPTURE) ? SEARCH_FAILED : SEARCH_FOUND;
    if (has_name(names, PASSES_FILE))
        return add_first_pass(finder, path) ? SEARCH_FAILED : SEARCH_FOUND;
    if (is_framework_folder(names))
        return add_input(finder, path, INPUT_FRAMEWORK) ? SEARCH_FAILED : SEARCH_FOUND;
    if (is_opprof_folder(path, names))
        return add_input(finder, path, INPUT_EXPORT) ? SEARCH_FAILED : SEARCH_FOUND;
    int separate_count = add_separate_runs(finder, path, names);
    if (separate_count)
        return separate_count < 0 ? SEARCH_FAILED : SEARCH_BELOW;
    bool has_summary = has_name(names, SUMMARY_FILE);
    bool has_export = is_export_folder(names);
    if ((has_export || has_summary) && add_input(finder, path, has_export ? INPUT_EXPORT : INPUT_SUMMARY))
        return SEARCH_FAILED;
    return SEARCH_BELOW;
}

/*
 * A folder's own files count only if nothing better lies below it: a capture, which they were made of, or its export
 * folder, beside which the vendor leaves a database. The search gives a folder right before all that is below it.
 */
static bool has_source_below(const input_array *inputs, const struct input *input)
{
    size_t length = strlen(input->path);
    for (const struct input *next = input + 1; next < inputs->at + inputs->count; next++) {
        if (!starts_with(next->path, input->path) || next->path[length] != '/')
            return false;
        if (next->kind == INPUT_CAPTURE || strcmp(next->path + length + 1, EXPORT_FOLDER) == 0)
            return true;
    }
    return false;
}

int inputs_find(struct store *store, const char *path, input_array *inputs, struct error *error)
{
    struct path root;
    input_array found = {0};
    struct finder finder = {.store = store, .inputs = inputs, .error = error};
    if (search_start(&root, path, error))
        return -1;
    if (is_zstd_file(root.text))
        return add_input(&finder, root.text, INPUT_CAPTURE);
    if (!is_folder(root.text))
        return add_input(&finder, root.text, strcmp(path_name(root.text), SUMMARY_FILE) ? INPUT_EXPORT : INPUT_SUMMARY);
    finder.inputs = &found;
    if (search_folders(root.text, visit, &finder, error))
        return -1;
    if (!found.count)
        return error_set(error, "%s holds no capture, no framework's folder, and no " EXPORTED_FILES, root.text);
    KEEP_IF(&found, input, is_raw(input) || !has_source_below(&found, input));
    if (sort_inputs(store, found.at, found.count))
        return error_no_memory(error);
    array_each(input, &found)
        if (array_add(store, inputs, *input))
            return error_no_memory(error);
    return 0;
}
