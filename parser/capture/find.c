#include "parser/capture/find.h"

#include <stdlib.h>
#include <sys/stat.h>

#include "parser/capture/capture.h"
#include "parser/capture/compressed.h"
#include "parser/capture/names.h"

enum { DEEPEST_FOLDER = 12 };

static bool is_side_name(const char *name)
{
    uint32_t device;
    return strcmp(name, "host") == 0 || parse_device_folder(name, &device);
}

static bool has_slice(const struct listing *listing)
{
    struct slice_name parsed;
    for (size_t i = 0; i < listing->count; i++)
        if (parse_slice_name(listing->names[i], &parsed))
            return true;
    return false;
}

static bool has_side_file(const struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        if (starts_with(listing->names[i], "info.json") || starts_with(listing->names[i], "start_info") ||
            strcmp(listing->names[i], "sample.json") == 0)
            return true;
    return false;
}

static bool child_is(const char *path, const char *name, bool (*test)(const struct listing *))
{
    struct path child;
    struct listing listing;
    struct error ignored;
    if (path_format(&child, &ignored, "%s/%s", path, name) || folder_list(child.text, &listing, &ignored))
        return false;
    bool result = test(&listing);
    listing_free(&listing);
    return result;
}

enum layout layout_of(const char *path, const struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++)
        if (is_side_name(listing->names[i]) && child_is(path, listing->names[i], has_side_file))
            return PROF_LAYOUT;
    return has_slice(listing) || child_is(path, "data", has_slice) ? JOB_LAYOUT : NOT_A_CAPTURE;
}

bool is_capture_folder(const char *path)
{
    struct listing listing;
    if (!is_folder(path) || folder_list(path, &listing, &(struct error){0}))
        return false;
    bool result = layout_of(path, &listing) != NOT_A_CAPTURE;
    listing_free(&listing);
    return result;
}

bool is_insight_folder(const char *path)
{
    return strcmp(path_name(path), INSIGHT_FOLDER) == 0 && !is_capture_folder(path);
}

bool is_capture_part(const char *name)
{
    return is_side_name(name) || strcmp(name, "data") == 0;
}

struct search {
    search_visitor *visit;
    void *context;
    struct store *store;
    struct map visited;
    struct error *error;
};

/* Links may lead a search to a folder twice, or in a circle. Returns 1 for a new folder, 0 for any other path, or -1.
 */
static int is_new_folder(struct search *search, const char *path)
{
    struct stat status;
    if (stat(path, &status) || !S_ISDIR(status.st_mode))
        return 0;
    uint32_t *seen = map_slot(search->store, &search->visited, hash_mix(status.st_dev) ^ status.st_ino);
    if (!seen)
        return error_no_memory(search->error);
    bool is_new = *seen == NO_INDEX;
    *seen = 0;
    return is_new;
}

static int search_folder(struct search *search, const char *path, int depth)
{
    int is_new = is_new_folder(search, path);
    if (is_new < 0 || (depth && !is_new))
        return is_new;
    struct listing listing;
    /* An unreadable folder that is named like a profile must not go unnoticed; lost+found and its like may. */
    if (folder_list(path, &listing, search->error))
        return depth == 0 || starts_with(path_name(path), "PROF_") || strstr(path_name(path), "_ascend_") ? -1 : 0;
    enum search_step step = SEARCH_FOUND;
    if (depth == 0 || !is_insight_folder(path))
        step = search->visit(search->context, path, &listing);
    for (size_t i = 0; step == SEARCH_BELOW && i < listing.count && depth < DEEPEST_FOLDER; i++) {
        struct path child;
        if (path_format(&child, search->error, "%s/%s", path, listing.names[i]) ||
            search_folder(search, child.text, depth + 1))
            step = SEARCH_FAILED;
    }
    listing_free(&listing);
    return step == SEARCH_FAILED ? -1 : 0;
}

int search_folders(const char *path, search_visitor *visit, void *context, struct error *error)
{
    struct search search = {.visit = visit, .context = context, .store = store_open(SIZE_MAX), .error = error};
    int result = search.store ? search_folder(&search, path, 0) : error_no_memory(error);
    store_close(search.store);
    return result;
}

int listing_add(struct listing *listing, const char *name, struct error *error)
{
    char **names = realloc(listing->names, (listing->count + 1) * sizeof *names);
    if (!names)
        return error_no_memory(error);
    listing->names = names;
    names[listing->count] = strdup(name);
    return names[listing->count++] ? 0 : error_no_memory(error);
}

struct found_captures {
    struct listing *paths;
    struct error *error;
};

static enum search_step take_capture(void *context, const char *path, const struct listing *names)
{
    struct found_captures *found = context;
    if (layout_of(path, names) == NOT_A_CAPTURE)
        return SEARCH_BELOW;
    return listing_add(found->paths, path, found->error) ? SEARCH_FAILED : SEARCH_FOUND;
}

int search_start(struct path *start, const char *path, struct error *error)
{
    if (path_format(start, error, "%s", path))
        return -1;
    for (size_t length = strlen(start->text); length > 1 && start->text[length - 1] == '/';)
        start->text[--length] = '\0';
    const char *name = path_name(start->text);
    if (!is_side_name(name) || !child_is(start->text, ".", has_side_file))
        return 0;
    if (name == start->text)
        return path_format(start, error, ".");
    start->text[MAX(name - start->text - 1, 1)] = '\0';
    return 0;
}

int captures_find(const char *path, struct listing *paths, struct error *error)
{
    *paths = (struct listing){0};
    struct stat status;
    struct path start;
    if (stat(path, &status))
        return error_errno(error, "%s", path);
    bool is_packed = is_zstd_file(path);
    if (!is_packed && !S_ISDIR(status.st_mode))
        return error_set(error, "%s: not a capture: expected a folder or a .tar.zst file", path);
    int result = is_packed ? listing_add(paths, path, error) : search_start(&start, path, error);
    if (!result && !is_packed)
        result =
            search_folders(start.text, take_capture, &(struct found_captures){.paths = paths, .error = error}, error);
    if (!result && !paths->count)
        result = error_set(
            error, "%s: no capture here: no host/info.json, device_N/info.json.N or *.slice_N at or below it", path);
    if (result)
        listing_free(paths);
    return result;
}
