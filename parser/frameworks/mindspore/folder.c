#include "parser/frameworks/mindspore/folder.h"

#include "common/sort.h"
#include "parser/capture/find.h"
#include "parser/capture/names.h"
#include "parser/capture/packed.h"
#include "parser/import/export_folder.h"
#include "parser/import/latest.h"

typedef ARRAY(uint32_t) rank_array;

DEFINE_SORT(sort_ranks, uint32_t, *a < *b)

static const char *const input_patterns[] = {PLAN_FILE, PIPELINE_FILE, DEVICE_QUEUE_FILE, ITERATOR_FILE,
                                             "profiler_info_#.json"};

static bool match_rank(const char *name, const char *pattern, uint32_t *rank)
{
    size_t head = strcspn(pattern, "#");
    uint64_t number;
    if (strncmp(name, pattern, head) != 0)
        return false;
    const char *cursor = name + head;
    if (!scan_u64(&cursor, &number) || number >= NO_INDEX)
        return false;
    *rank = (uint32_t)number;
    return strcmp(name, rank_file(pattern, *rank).text) == 0;
}

static bool is_input_name(const char *name, uint32_t *rank)
{
    for (size_t i = 0; i < COUNT_OF(input_patterns); i++)
        if (match_rank(name, input_patterns[i], rank))
            return true;
    return match_rank(name, path_name(HOST_FILE), rank);
}

bool is_packed_capture(const char *path)
{
    return ends_with(path, PACK_SUFFIX) && is_file(path);
}

/* An empty listing if the framework kept no host records. */
static struct listing list_host_folder(const char *folder)
{
    struct error ignored;
    struct path path;
    struct listing listing;
    if (path_format(&path, &ignored, "%s/" HOST_FOLDER, folder) || folder_list(path.text, &listing, &ignored))
        return (struct listing){0};
    return listing;
}

static bool is_op_summary_name(const char *name)
{
    return exported_file_parse(name, "op_summary", ".csv", &(struct exported_file){0});
}

static enum claim entry_claim(const char *folder, const char *name)
{
    struct error ignored;
    struct path path;
    uint32_t rank;
    /* torch_npu has a profiler_info file too. */
    if (is_input_name(name, &rank) && !starts_with(name, "profiler_info"))
        return CLAIM_SURE;
    if (is_op_summary_name(name))
        return CLAIM_WEAK;
    if (path_format(&path, &ignored, "%s/%s", folder, name) || !is_capture_folder(path.text))
        return CLAIM_NONE;
    /* MindSpore always records into a folder of this name. */
    if (strcmp(path_name(folder), "profiler") == 0)
        return CLAIM_SURE;
    return CLAIM_WEAK;
}

enum claim folder_claim(const char *folder)
{
    struct error ignored;
    struct listing listing, host;
    if (is_capture_folder(folder) || is_packed_capture(folder))
        return CLAIM_WEAK;
    if (folder_list(folder, &listing, &ignored))
        return CLAIM_NONE;
    enum claim claim = CLAIM_NONE;
    uint32_t rank;
    host = list_host_folder(folder);
    for (size_t i = 0; i < host.count; i++)
        if (is_input_name(host.names[i], &rank))
            claim = CLAIM_SURE;
    for (size_t i = 0; i < listing.count && claim != CLAIM_SURE; i++) {
        enum claim found = entry_claim(folder, listing.names[i]);
        claim = MAX(claim, found);
    }
    listing_free(&listing);
    listing_free(&host);
    return claim;
}

static int add_ranks(rank_array *ranks, struct store *store, const struct listing *listing)
{
    for (size_t i = 0; i < listing->count; i++) {
        uint32_t rank;
        bool is_new = is_input_name(listing->names[i], &rank);
        array_each(known, ranks)
            is_new = is_new && *known != rank;
        if (is_new && array_add(store, ranks, rank))
            return -1;
    }
    return sort_ranks(store, ranks->at, ranks->count);
}

static void note_older(struct results *results, const struct placement *older, const struct placement *newer)
{
    results_note(results, "%s is not read for device %u: %s is newer", path_name(older->capture), older->device_id,
                 path_name(newer->capture));
}

/* MindSpore leaves the captures of earlier runs beside the new one, and analyses the newest. */
static int place(struct contents *contents, struct results *results, struct placement placement)
{
    array_each(other, &contents->placements) {
        if (other->device_id != placement.device_id || other->rank != placement.rank ||
            strcmp(other->host_name, placement.host_name) != 0)
            continue;
        if (placement.start_ns < other->start_ns) {
            note_older(results, &placement, other);
            return 0;
        }
        note_older(results, other, &placement);
        memmove(other, other + 1, (size_t)(array_last(&contents->placements) - other) * sizeof *other);
        contents->placements.count--;
        break;
    }
    return array_add(results->store, &contents->placements, placement);
}

static int place_devices(struct contents *contents, struct results *results, const struct capture *capture,
                         const char *path)
{
    struct placement placement = {
        .rank = NO_INDEX,
        .capture = store_printf(results->store, "%s", path),
        .host_name = store_printf(results->store, "%s", capture->host_name ? capture->host_name : ""),
        .start_ns = capture->host.start_ns,
        .is_job_layout = capture->is_job_layout,
    };
    if (!placement.capture || !placement.host_name)
        return -1;
    /* A process and its rank stand for a device only if it had no other. */
    if (capture->devices.count <= 1) {
        placement.pid = capture->pid;
        if (capture->rank >= 0 && capture->rank < NO_INDEX)
            placement.rank = (uint32_t)capture->rank;
    }
    /* A job that died before it opened a device counts as one on device 0. */
    if (!capture->devices.count)
        return place(contents, results, placement);
    array_each(device, &capture->devices) {
        placement.device_id = device->device_id;
        if (place(contents, results, placement))
            return -1;
    }
    return 0;
}

/* `folder` holds the files of the capture at `path`, and is that path unless it was unpacked. */
static int place_capture(struct contents *contents, struct results *results, const char *path, const char *folder)
{
    struct store *store = store_open(results->options->load.memory_limit);
    struct capture capture;
    struct error error;
    if (!store)
        return -1;
    int result = 0;
    if (capture_open(&capture, folder, store, NULL, &error))
        results_reject(results, &error);
    else
        result = place_devices(contents, results, &capture, path);
    capture_close(&capture);
    store_close(store);
    return result;
}

struct load_options load_options_of_ranks(const struct results *results)
{
    struct load_options options = results->options->load;
    options.selection.devices.count = 0;
    return options;
}

static int place_tables(struct contents *contents, struct results *results)
{
    struct analysis *analysis = results->analysis;
    struct load_options options = load_options_of_ranks(results);
    contents->tables = load_vendor_tables(analysis->folder, &options, &analysis->error);
    if (!contents->tables)
        return -1;
    if (contents->tables->notes.length)
        results_note(results, "%s", text_string(&contents->tables->notes));
    array_each(device, &contents->tables->devices) {
        struct placement placement = {.rank = NO_INDEX, .device_id = device->id};
        if (array_add(results->store, &contents->placements, placement))
            return -1;
    }
    return 0;
}

static int place_sources(struct contents *contents, struct results *results, const struct listing *listing)
{
    struct analysis *analysis = results->analysis;
    if (contents->is_capture)
        return place_capture(contents, results, analysis->folder, analysis->folder);
    for (size_t i = 0; i < listing->count; i++) {
        struct path path;
        if (path_format(&path, &analysis->error, "%s/%s", analysis->folder, listing->names[i]) ||
            (is_capture_folder(path.text) && place_capture(contents, results, path.text, path.text)))
            return -1;
    }
    for (size_t i = 0; i < listing->count && !contents->placements.count; i++)
        if (is_op_summary_name(listing->names[i]))
            return place_tables(contents, results);
    return 0;
}

static struct placement *placement_of(const struct contents *contents, uint32_t rank)
{
    array_each(placement, &contents->placements)
        if (placement->rank == rank)
            return placement;
    return NULL;
}

/* MindSpore's host records name the process of a rank, and a capture names its process too. */
static void match_processes(struct contents *contents, const char *folder, const rank_array *ranks)
{
    array_each(rank, ranks) {
        struct path path;
        if (placement_of(contents, *rank) ||
            !rank_input(&(struct rank_writer){.folder = folder, .id = *rank}, HOST_FILE, &path))
            continue;
        uint32_t pid = host_pid(path.text);
        array_each(placement, &contents->placements) {
            if (pid && placement->pid == pid && placement->rank == NO_INDEX) {
                placement->rank = *rank;
                break;
            }
        }
    }
}

static struct placement *lowest_unranked(const struct contents *contents)
{
    struct placement *lowest = NULL;
    array_each(placement, &contents->placements)
        if (placement->rank == NO_INDEX && (!lowest || placement->device_id < lowest->device_id))
            lowest = placement;
    return lowest;
}

/* As many devices as ranks left go together in order. Failing that, a lone device is rank 0, and others their id. */
static void match_the_rest(struct contents *contents, struct results *results, const rank_array *ranks)
{
    size_t free_ranks = 0, free_devices = 0;
    array_each(rank, ranks)
        free_ranks += !placement_of(contents, *rank);
    array_each(placement, &contents->placements)
        free_devices += placement->rank == NO_INDEX;
    array_each(rank, ranks)
        if (free_ranks == free_devices && !placement_of(contents, *rank))
            lowest_unranked(contents)->rank = *rank;
    if (free_devices > 1)
        results_note(results, "the data names no rank for %zu devices, so ranks are taken to follow device ids",
                     free_devices);
    bool is_lone = contents->placements.count == 1 && !ranks->count;
    array_each(placement, &contents->placements)
        if (placement->rank == NO_INDEX && is_lone && !placement->is_job_layout)
            placement->rank = 0;
        else if (placement->rank == NO_INDEX)
            placement->rank = placement->device_id;
}

static const char *source_name(const struct placement *placement, const char *otherwise)
{
    return placement->capture ? placement->capture : otherwise;
}

static int assign_ranks(struct contents *contents, struct results *results, const rank_array *ranks)
{
    match_processes(contents, results->analysis->folder, ranks);
    match_the_rest(contents, results, ranks);
    array_each(placement, &contents->placements) {
        const struct placement *first = placement_of(contents, placement->rank);
        if (first != placement)
            return error_set(&results->analysis->error, "%s and %s would both be rank %u: analyse them one at a time",
                             source_name(first, "one device"), source_name(placement, "another"), placement->rank);
    }
    array_each(rank, ranks)
        if (!placement_of(contents, *rank) &&
            array_add(results->store, &contents->placements, (struct placement){.rank = *rank, .device_id = NO_INDEX}))
            return -1;
    return 0;
}

static int read_pack(struct contents *contents, struct results *results)
{
    struct analysis *analysis = results->analysis;
    struct unpacked unpacked;
    *contents = (struct contents){.is_capture = true};
    int result = pack_unpack(analysis->folder, results->options->load.progress, &unpacked, &analysis->error) ||
                 place_capture(contents, results, analysis->folder, unpacked.capture.text);
    unpacked_remove(&unpacked);
    if (*results->first_rejection.text)
        unpacked_rename(&unpacked, analysis->folder, &results->first_rejection);
    if (result)
        return -1;
    return assign_ranks(contents, results, &(rank_array){0});
}

int contents_read(struct contents *contents, struct results *results)
{
    struct analysis *analysis = results->analysis;
    if (is_packed_capture(analysis->folder))
        return read_pack(contents, results);
    struct listing listing, host = list_host_folder(analysis->folder);
    rank_array ranks = {0};
    *contents = (struct contents){.is_capture = is_capture_folder(analysis->folder)};
    int result = folder_list(analysis->folder, &listing, &analysis->error);
    if (!result) {
        if (add_ranks(&ranks, results->store, &listing) || add_ranks(&ranks, results->store, &host) ||
            place_sources(contents, results, &listing) || assign_ranks(contents, results, &ranks))
            result = -1;
        listing_free(&listing);
    }
    listing_free(&host);
    return result;
}
