/* A torch_npu folder: how to tell one, the captures in it, and its two side files. */
#include <math.h>
#include <stdlib.h>

#include "parser/capture/find.h"
#include "parser/capture/side_files.h"
#include "parser/decode/torch.h"
#include "parser/import/framework.h"

#define METADATA_FILE "profiler_metadata.json"

enum { HZ_PER_MHZ = 1000000 };

/* Sums of a few times below this cannot overflow. */
#define LATEST_NS ((int64_t)1 << 62)

/* The path of the first entry whose name has both ends, or an empty one. */
static int find_entry(const char *folder, const char *prefix, const char *suffix, struct path *path,
                      struct error *error)
{
    struct listing listing;
    if (folder_list(folder, &listing, error))
        return -1;
    int result = 0;
    path->text[0] = '\0';
    for (size_t i = 0; i < listing.count && !result && !path->text[0]; i++)
        if (starts_with(listing.names[i], prefix) && ends_with(listing.names[i], suffix))
            result = path_format(path, error, "%s/%s", folder, listing.names[i]);
    listing_free(&listing);
    return result;
}

/* *info is NULL if the folder has no such file. */
static int read_info(const char *folder, struct path *path, json_t **info, struct error *error)
{
    *info = NULL;
    if (find_entry(folder, "profiler_info", ".json", path, error))
        return -1;
    if (!path->text[0])
        return 0;
    *info = json_object_read(path->text, error);
    if (*info)
        return 0;
    return -1;
}

bool torch_wrote(const char *folder)
{
    struct error ignored;
    struct path records, found;
    if (path_format(&records, &ignored, "%s/" FRAMEWORK_FOLDER, folder))
        return false;
    if (!find_entry(records.text, "torch.", "", &found, &ignored) && found.text[0])
        return true;
    json_t *info;
    read_info(folder, &found, &info, &ignored);
    bool has_settings = json_object_get(json_object_get(info, "config"), "common_config");
    json_decref(info);
    struct listing captures;
    if (!(has_settings || ends_with(folder, "_ascend_pt") || ends_with(folder, "_ascend_pt/")) ||
        torch_captures(folder, &captures, &ignored))
        return false;
    bool has_data = captures.count || is_folder(records.text);
    listing_free(&captures);
    return has_data;
}

int torch_captures(const char *folder, struct listing *names, struct error *error)
{
    if (folder_list(folder, names, error))
        return -1;
    size_t count = 0;
    for (size_t i = 0; i < names->count; i++) {
        struct path path;
        char *name = names->names[i];
        if (!path_format(&path, error, "%s/%s", folder, name) && !is_insight_folder(path.text) &&
            ((starts_with(name, "PROF_") && is_folder(path.text)) || is_capture_folder(path.text)))
            names->names[count++] = name;
        else
            free(name);
    }
    names->count = count;
    return 0;
}

static bool is_text(const json_t *value, const char *text)
{
    return json_is_string(value) && strcmp(json_string_value(value), text) == 0;
}

static bool names_type(const json_t *types, const char *type)
{
    size_t i;
    const json_t *item;
    json_array_foreach(types, i, item)
        if (is_text(item, type))
            return true;
    return is_text(types, type);
}

static void read_choices(const json_t *config, struct torch_info *info)
{
    struct framework_settings *settings = &info->settings;
    static const char *const levels[] = {"Level_none", "Level0", "Level1", "Level2"};
    for (size_t level = 0; level < COUNT_OF(levels); level++)
        if (is_text(json_object_get(config, "_profiler_level"), levels[level])) {
            settings->level = (enum framework_level)level;
            info->states_level = true;
        }
    settings->l2_cache = json_is_true(json_object_get(config, "_l2_cache"));
    settings->system_io = json_is_true(json_object_get(config, "_sys_io"));
    settings->interconnection = json_is_true(json_object_get(config, "_sys_interconnection"));
    const json_t *types = json_object_get(config, "_export_type");
    settings->wants_text = names_type(types, "text") || !names_type(types, "db");
}

/* -1 unless it is a time or a counter reading. */
static int64_t reading(const json_t *object, const char *key)
{
    const json_t *value = json_object_get(object, key);
    if (!json_is_integer(value) || json_integer_value(value) < 0 || json_integer_value(value) >= LATEST_NS)
        return -1;
    return json_integer_value(value);
}

static void read_clock(const json_t *root, struct torch_info *info)
{
    const json_t *start = json_object_get(root, "start_info"), *end = json_object_get(root, "end_info");
    info->counts_ticks = json_is_true(json_object_get(start, "syscnt_enable"));
    double hz = json_number_value(json_object_get(start, "freq")) * HZ_PER_MHZ;
    int64_t tick = reading(start, "start_cnt"), start_ns = reading(start, "start_monotonic");
    if (hz >= SLOWEST_CLOCK_HZ && hz <= FASTEST_CLOCK_HZ && tick >= 0 && start_ns >= 0 && start_ns < LATEST_NS / 4)
        info->counter = (struct clock){.hz = (uint64_t)llround(hz), .tick = (uint64_t)tick, .ns = start_ns};
    int64_t wall_ns = reading(end, "collectionTimeEnd"), end_ns = reading(end, "MonotonicTimeEnd");
    if (end_ns >= 0 && wall_ns >= end_ns)
        info->monotonic_ns = wall_ns - end_ns;
}

/* The rank is a text where torch_npu took it from the environment, and a number where torch.distributed gave it. */
static void read_rank(const json_t *root, struct framework_settings *settings)
{
    const char *text = json_string_value(json_object_get(root, "rank_id"));
    uint64_t rank;
    if (text && parse_u64(text, &rank) && rank < LATEST_NS)
        settings->rank = (int64_t)rank;
    else
        settings->rank = reading(root, "rank_id");
    settings->has_rank = settings->rank >= 0;
}

int torch_read_info(const char *folder, struct torch_info *info, struct error *error)
{
    struct path path;
    json_t *root;
    if (read_info(folder, &path, &root, error))
        return -1;
    *info = (struct torch_info){.found = root, .monotonic_ns = NO_TIME};
    read_choices(json_object_get(json_object_get(root, "config"), "experimental_config"), info);
    const json_t *common = json_object_get(json_object_get(root, "config"), "common_config");
    info->asks_for_cpu = names_type(json_object_get(common, "activities"), "ProfilerActivity.CPU");
    info->asks_for_npu = names_type(json_object_get(common, "activities"), "ProfilerActivity.NPU");
    read_clock(root, info);
    read_rank(root, &info->settings);
    json_decref(root);
    return 0;
}

static int add_metadatum(struct model *model, const char *key, const json_t *value)
{
    char *json = json_dumps(value, JSON_ENCODE_ANY);
    if (!json)
        return -1;
    struct framework_metadatum metadatum = {
        .key = store_printf(model->store, "%s", key),
        .json = store_printf(model->store, "%s", json),
    };
    free(json);
    if (!metadatum.key || !metadatum.json)
        return -1;
    return array_add(model->store, &model->framework.settings.metadata, metadatum);
}

int torch_read_metadata(struct model *model, const char *folder, struct text *notes, struct error *error)
{
    struct path path;
    if (path_format(&path, error, "%s/" METADATA_FILE, folder))
        return -1;
    if (!is_file(path.text))
        return 0;
    /* Users put their own values there, and Python writes some that are not JSON, such as NaN. */
    struct error cause;
    json_t *root = json_object_read(path.text, &cause), *value;
    if (!root)
        text_printf(notes, "%s; META_DATA goes without it\n", cause.text);
    const char *key;
    int result = 0;
    json_object_foreach(root, key, value)
        if (add_metadatum(model, key, value))
            result = error_no_memory(error);
    json_decref(root);
    return result;
}
