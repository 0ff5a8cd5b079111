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

bool is_capture_part(const char *name)
{
    return is_side_name(name) || strcmp(name, "data") == 0;
}

int search_visit(struct store *store, struct map *visited, const char *path, struct error *error)
{
    struct stat status;
    if (stat(path, &status) || !S_ISDIR(status.st_mode))
        return 0;
    uint32_t *seen = map_slot(store, visited, hash_mix(status.st_dev) ^ status.st_ino);
    if (!seen)
        return error_no_memory(error);
    bool is_new = *seen == NO_INDEX;
    *seen = 0;
    return is_new;
}

struct search {
    struct store *store;
    struct map visited;
    struct listing *found;
    struct error *error;
};

static int add_found(struct search *search, const char *path)
{
    char **names = realloc(search->found->names, (search->found->count + 1) * sizeof *names);
    if (!names)
        return error_no_memory(search->error);
    search->found->names = names;
    names[search->found->count] = strdup(path);
    return names[search->found->count++] ? 0 : error_no_memory(search->error);
}

static int search_folder(struct search *search, const char *path, int depth)
{
    int is_new = search_visit(search->store, &search->visited, path, search->error);
    if (is_new <= 0)
        return is_new;
    struct listing listing;
    /* An unreadable folder that is named like a capture must not go unnoticed; lost+found and its like may. */
    if (folder_list(path, &listing, search->error))
        return depth == 0 || starts_with(path_name(path), "PROF_") ? -1 : 0;
    int result = 0;
    if (layout_of(path, &listing) != NOT_A_CAPTURE) {
        result = add_found(search, path);
    } else {
        for (size_t i = 0; i < listing.count && depth < DEEPEST_FOLDER && !result; i++) {
            struct path child;
            result = path_format(&child, search->error, "%s/%s", path, listing.names[i]) ||
                     search_folder(search, child.text, depth + 1);
        }
    }
    listing_free(&listing);
    return result ? -1 : 0;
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
    if (is_zstd_file(path))
        return add_found(&(struct search){.found = paths, .error = error}, path) ? (listing_free(paths), -1) : 0;
    if (!S_ISDIR(status.st_mode))
        return error_set(error, "%s: not a capture: expected a folder or a .tar.zst file", path);
    if (search_start(&start, path, error))
        return -1;
    struct search search = {.store = store_open(SIZE_MAX), .found = paths, .error = error};
    int result = search.store ? search_folder(&search, start.text, 0) : error_no_memory(error);
    store_close(search.store);
    if (!result && !paths->count)
        result = error_set(
            error, "%s: no capture here: no host/info.json, device_N/info.json.N or *.slice_N at or below it", path);
    if (result)
        listing_free(paths);
    return result;
}
