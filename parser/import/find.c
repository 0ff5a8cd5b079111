/* Which inputs a path holds. */
#include <stdlib.h>
#include <strings.h>

#include "parser/capture/compressed.h"
#include "parser/capture/find.h"
#include "parser/import/input.h"

enum { DEEPEST_LEVEL = 8, STAMP_DIGITS = 14 };

struct search {
    struct store *store;
    input_array *inputs;
    struct map visited;
    struct error *error;
};

/* The length up to the YYYYMMDDhhmmss that ends a name's stem, or 0 if it has none. */
static size_t unstamped_length(const char *name)
{
    const char *stamp = strrchr(name, '_');
    return stamp && strspn(stamp + 1, "0123456789") == STAMP_DIGITS ? (size_t)(stamp - name) + 1 : 0;
}

bool is_table_file(const struct listing *names, size_t index, const char *stem)
{
    const char *name = names->names[index], *dot = strrchr(name, '.');
    if (strncasecmp(name, stem, strlen(stem)) != 0 || !dot || strcasecmp(dot, ".csv") != 0)
        return false;
    const char *rest = name + strlen(stem);
    rest += starts_with(rest, "_slice") ? strlen("_slice") : 0;
    if (rest + strspn(rest, "_0123456789") != dot)
        return false;
    size_t length = unstamped_length(name);
    for (size_t i = index + 1; length && i < names->count; i++)
        if (unstamped_length(names->names[i]) == length && strncmp(names->names[i], name, length) == 0 &&
            ends_with(names->names[i], dot))
            return false;
    return true;
}

int64_t rank_of_folder(const char *path)
{
    static const char settings[] = "profiler_info_";
    struct listing names = {0};
    uint64_t rank = 0;
    size_t found = 0;
    if (!folder_list(path, &names, &(struct error){0})) {
        for (size_t i = 0; i < names.count; i++) {
            const char *cursor = starts_with(names.names[i], settings) ? names.names[i] + strlen(settings) : "";
            found += scan_u64(&cursor, &rank);
        }
    }
    listing_free(&names);
    const char *cursor = NULL;
    for (const char *word = path; (word = strcasestr(word, "rank")); word++) {
        const char *digits = word + strlen("rank"), *slash = strchr(word, '/');
        digits += *digits == '_' || *digits == '-';
        if (*digits >= '0' && *digits <= '9' && (!slash || !strchr(slash + 1, '/')))
            cursor = digits;
    }
    return (found == 1 || (cursor && scan_u64(&cursor, &rank))) && rank < INT32_MAX ? (int64_t)rank : UNKNOWN;
}

static int compare_paths(const void *a, const void *b)
{
    return strverscmp(*(char *const *)a, *(char *const *)b);
}

static int add_input(struct search *search, const char *path, enum input_kind kind)
{
    const char *copy = store_printf(search->store, "%s", path);
    if (!copy || array_add(search->store, search->inputs, (struct input){copy, kind}))
        return error_no_memory(search->error);
    return 0;
}

static int search_folder(struct search *search, const char *path, unsigned level);

/* A folder's own tables count only if no capture lies below it, since they would have been made of that. */
static int search_names(struct search *search, const char *path, struct listing *names, unsigned level)
{
    bool has_tables = false, has_summary = false;
    size_t settings = 0, captures = 0;
    for (size_t i = 0; i < names->count; i++) {
        settings += starts_with(names->names[i], "profiler_info");
        captures += starts_with(names->names[i], "PROF_");
        if (strcmp(names->names[i], "FRAMEWORK") == 0 || strcmp(names->names[i], FRAMEWORK_OUTPUT) == 0)
            return add_input(search, path, INPUT_FRAMEWORK);
        has_tables |= is_table_file(names, i, "op_summary") || is_table_file(names, i, "kernel_details");
        has_summary |= strcmp(names->names[i], SUMMARY_FILE) == 0;
    }
    if (settings == 1 && captures == 1)
        return add_input(search, path, INPUT_FRAMEWORK);
    size_t before = search->inputs->count;
    if (names->count)
        qsort(names->names, names->count, sizeof *names->names, compare_paths);
    for (size_t i = 0; i < names->count && level < DEEPEST_LEVEL; i++) {
        struct path child;
        if (path_format(&child, search->error, "%s/%s", path, names->names[i]) ||
            search_folder(search, child.text, level + 1))
            return -1;
    }
    for (size_t i = before; i < search->inputs->count; i++)
        if (search->inputs->at[i].kind == INPUT_CAPTURE)
            return 0;
    return has_tables || has_summary ? add_input(search, path, has_tables ? INPUT_TABLES : INPUT_SUMMARY) : 0;
}

static int search_folder(struct search *search, const char *path, unsigned level)
{
    int is_new = search_visit(search->store, &search->visited, path, search->error);
    if (is_new <= 0)
        return is_new;
    if (is_capture_folder(path))
        return add_input(search, path, INPUT_CAPTURE);
    struct listing names = {0};
    int result = folder_list(path, &names, search->error) || search_names(search, path, &names, level) ? -1 : 0;
    listing_free(&names);
    return result;
}

int inputs_find(struct store *store, const char *path, input_array *inputs, struct error *error)
{
    struct path root;
    struct search search = {store, inputs, .error = error};
    if (search_start(&root, path, error))
        return -1;
    if (is_zstd_file(root.text))
        return add_input(&search, root.text, INPUT_CAPTURE);
    if (!is_folder(root.text))
        return add_input(&search, root.text,
                         strcmp(path_name(root.text), SUMMARY_FILE) == 0 ? INPUT_SUMMARY : INPUT_TABLES);
    size_t before = inputs->count;
    int result = search_folder(&search, root.text, 0);
    if (!result && inputs->count == before)
        return error_set(error, "%s holds no capture, no framework's folder, and no op_summary or kernel_details table",
                         root.text);
    return result;
}
