#include "parser/ranks/shard.h"

#include <inttypes.h>
#include <stdlib.h>
#include <sys/stat.h>

#include "common/temporary.h"
#include "parser/ranks/job.h"
#include "parser/table/json.h"

/* The innermost launcher comes first. Slurm's count is the step's, which a batch script without srun does not have. */
static const struct launcher {
    const char *index, *count;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE"},
    {"PMI_RANK", "PMI_SIZE"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS"},
    {"JOB_COMPLETION_INDEX", NULL},
};

static int read_variable(const char *name, uint64_t *value, struct error *error)
{
    const char *text = getenv(name);
    return text && parse_u64(text, value) ? 0 : error_set(error, "%s is '%s', expected a whole number", name, text);
}

static int ask_launcher(struct shard *shard, struct error *error)
{
    for (const struct launcher *launcher = launchers; launcher < launchers + COUNT_OF(launchers); launcher++) {
        if (!getenv(launcher->index) || (!shard->count && launcher->count && !getenv(launcher->count)))
            continue;
        shard->source = launcher->index;
        if (read_variable(launcher->index, &shard->index, error))
            return -1;
        return shard->count || !launcher->count ? 0 : read_variable(launcher->count, &shard->count, error);
    }
    return shard->count ? error_set(error, "--shard N needs mpirun, srun or an indexed job; without one, give I/N") : 0;
}

int shard_find(const char *flag, struct shard *shard, struct error *error)
{
    *shard = (struct shard){0};
    const char *cursor = flag;
    bool has_index = flag && strchr(flag, '/');
    if (flag && ((has_index && (!scan_u64(&cursor, &shard->index) || *cursor++ != '/')) ||
                 !parse_u64(cursor, &shard->count) || !shard->count))
        return error_set(error, "--shard is '%s', expected I/N such as 0/8", flag);
    if (has_index)
        shard->source = "--shard";
    else if (ask_launcher(shard, error))
        return -1;
    if (shard->count && shard->index >= shard->count)
        return error_set(error, "%s gives worker %" PRIu64 " of %" PRIu64 ", and workers count from 0", shard->source,
                         shard->index, shard->count);
    return 0;
}

/* Raw data only grows, and copying it keeps names and sizes but not times. */
static uint64_t fingerprint(const char *path, bool is_raw, unsigned level)
{
    enum { DEEPEST_LEVEL = 5 };
    struct stat status;
    struct listing names = {0};
    if (stat(path, &status) || !S_ISDIR(status.st_mode)) {
        uint64_t bytes = is_file(path) ? (uint64_t)status.st_size : 0;
        return is_raw || !level ? hash_mix(bytes) | 1 : 0;
    }
    uint64_t sum = 0;
    if (level < DEEPEST_LEVEL && !folder_list(path, &names, &(struct error){0})) {
        for (size_t i = 0; i < names.count; i++) {
            const char *name = names.names[i];
            struct path child;
            bool holds_raw = is_raw || strcmp(name, "data") == 0 || strcmp(name, "FRAMEWORK") == 0 ||
                             starts_with(name, "end_info") || strstr(name, ".slice_");
            if (!ends_with(name, ".complete") && !path_format(&child, &(struct error){0}, "%s/%s", path, name))
                sum += fingerprint(child.text, holds_raw, level + 1) * (hash_bytes(name, strlen(name)) | 1);
        }
    }
    listing_free(&names);
    return sum;
}

static json_int_t fingerprint_of(const char *folder)
{
    return (json_int_t)(hash_mix(fingerprint(folder, false, 0)) >> 11);
}

bool summary_is_current(const json_t *summary, const char *folder)
{
    const json_t *work = json_object_get(summary, "work");
    return json_is_false(json_object_get(work, "is_part")) &&
           json_integer_value(json_object_get(work, "fingerprint")) == fingerprint_of(folder);
}

static json_t *work_json(const struct work *work, const struct listing *files)
{
    json_t *names = json_array();
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->names[i], SUMMARY_FILE) != 0)
            list_append(&names, short_string_json(files->names[i], SIZE_MAX));
    return json_pack("{sI sI sb so so}", "fingerprint", fingerprint_of(work->folder), "folders",
                     (json_int_t)work->folder_count, "is_part", work->is_part, "settings",
                     short_string_json(work->settings, SIZE_MAX), "files", names);
}

static bool files_exist(const char *folder, const json_t *names)
{
    struct path path;
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        if (!name || path_format(&path, &(struct error){0}, "%s/%s", folder, name) ||
            !(is_file(path.text) || is_folder(path.text)))
            return false;
    }
    return true;
}

bool work_is_done(const struct work *work, bool *damaged)
{
    struct path path;
    struct error ignored;
    json_t *summary =
        path_format(&path, &ignored, "%s/" SUMMARY_FILE, work->output) ? NULL : summary_load(path.text, &ignored);
    const char *settings, *capture;
    json_int_t print, folders;
    json_t *files;
    bool is_done = summary &&
                   !json_unpack(summary, "{s:s, s:{s:I, s:I, s:s, s:o}}", "capture", &capture, "work", "fingerprint",
                                &print, "folders", &folders, "settings", &settings, "files", &files) &&
                   strcmp(settings, work->settings) == 0 && print == fingerprint_of(work->folder) &&
                   files_exist(work->output, files);
    *damaged = is_done && strcmp(capture, wholeness_names[CAPTURE_DAMAGED]) == 0;
    json_decref(summary);
    return is_done;
}

int work_finish(const struct work *work, const struct model *model, struct error *error)
{
    struct path path;
    struct listing files;
    if (path_format(&path, error, "%s/" SUMMARY_FILE, work->output) || folder_list(work->output, &files, error))
        return -1;
    json_t *summary = summary_make(model, BY_TYPE, NULL);
    char *text =
        json_object_set_new(summary, "work", work_json(work, &files)) ? NULL : json_dumps(summary, JSON_COMPACT);
    int result = text ? temporary_replace(path.text, text, strlen(text), error) : error_no_memory(error);
    free(text);
    json_decref(summary);
    listing_free(&files);
    return result;
}
