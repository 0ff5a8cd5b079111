#include "parser/capture/capture.h"

#include <sys/stat.h>

#include "common/layout.h"
#include "common/sort.h"
#include "common/strings.h"
#include "parser/capture/compressed.h"
#include "parser/capture/find.h"
#include "parser/capture/names.h"
#include "parser/capture/side_files.h"

typedef ARRAY(struct slice) slice_array;

/* The slices found so far. */
struct gathering {
    struct capture *capture;
    struct strings names;
    slice_array slices;
    slice_array absent; /* those of which only the .done file is there */
    struct error *error;
};

static bool stem_or_number_before(const struct slice *a, const struct slice *b)
{
    if (a->stem != b->stem)
        return strcmp(a->stem, b->stem) < 0;
    return a->number < b->number;
}
DEFINE_SORT(sort_slices, struct slice, BY_FIELD(device, stem_or_number_before(a, b)))
DEFINE_SORT(sort_ids, uint32_t, *a < *b)

static int add_slice(struct gathering *gathering, const char *file, const struct slice_name *name, slice_array *slices)
{
    struct strings *names = &gathering->names;
    struct path path;
    struct stat status;
    if (path_format(&path, gathering->error, "%s/%s", gathering->capture->path, file))
        return -1;
    string_id file_id = intern(names, file), stem_id = intern(names, name->stem);
    struct slice slice = {.file = string_of(names, file_id),
                          .stem = string_of(names, stem_id),
                          .number = name->number,
                          .device = name->device};
    if (ends_with(file, ZSTD_SUFFIX))
        slice.bytes = expanded_slice_bytes(path.text);
    else if (stat(path.text, &status) == 0)
        slice.bytes = (uint64_t)status.st_size;
    if (array_add(names->store, slices, slice))
        return error_no_memory(gathering->error);
    return 0;
}

static int gather_file(struct gathering *gathering, char *file, struct folder *folder)
{
    struct slice_name name;
    bool is_done = ends_with(file, DONE_SUFFIX);
    if (is_done)
        file[strlen(file) - strlen(DONE_SUFFIX)] = '\0';
    /* Names come in order, so a slice is the last one seen when its .done file is. */
    if (is_done && gathering->slices.count && strcmp(array_last(&gathering->slices)->file, file) == 0) {
        array_last(&gathering->slices)->has_done = true;
        return 0;
    }
    if (is_marker_name(file))
        return 0;
    if (parse_slice_name(path_name(file), &name)) {
        if (folder)
            name.device = folder->device_id;
        else if (name.device == NO_INDEX)
            name.device = 0;
        return add_slice(gathering, file, &name, is_done ? &gathering->absent : &gathering->slices);
    }
    if (!is_done && (folder || strstr(file, ".slice_")))
        ledger_add(folder ? &folder->ledger : &gathering->capture->host.ledger,
                   (struct finding){.kind = FINDING_UNKNOWN_FILE, .file = file},
                   "not named like a slice, and not read");
    return 0;
}

/* `prefix` is "" or ends in a slash. Without a folder, the device comes from each name and other files are normal. */
static int gather(struct gathering *gathering, const char *prefix, struct folder *folder)
{
    struct path path;
    struct listing listing;
    if (path_format(&path, gathering->error, "%s/%s", gathering->capture->path, prefix))
        return -1;
    if (!is_folder(path.text))
        return 0;
    if (folder_list(path.text, &listing, gathering->error))
        return -1;
    int result = 0;
    for (size_t i = 0; i < listing.count && !result; i++)
        result = path_format(&path, gathering->error, "%s%s", prefix, listing.names[i]) ||
                 gather_file(gathering, path.text, folder);
    listing_free(&listing);
    return result ? -1 : 0;
}

/* A reader sees the gaps before a stream's last slice. What is missing after it shows only by its .done file. */
static void report_absent_tails(struct folder *folder, const struct gathering *gathering)
{
    array_each(slice, &gathering->absent) {
        struct source *source = folder_source(folder, slice->stem);
        if (slice->device != folder->device_id ||
            (source && slice->number <= source->slices[source->slice_count - 1].number))
            continue;
        if (source)
            source->account.damaged = source->lacks_tail = true;
        ledger_add(&folder->ledger, (struct finding){.kind = FINDING_MISSING_SLICE, .file = slice->file},
                   "this slice was written, and is missing");
    }
}

static int make_sources(struct folder *folder, const struct gathering *gathering)
{
    struct store *store = folder->capture->store;
    array_each(slice, &gathering->slices) {
        if (slice->device != folder->device_id)
            continue;
        if ((!folder->sources.count || array_last(&folder->sources)->stem != slice->stem) &&
            array_add(store, &folder->sources,
                      (struct source){.folder = folder,
                                      .stem = slice->stem,
                                      .slices = slice,
                                      .account.name = store_printf(store, "%s/%s", folder->name, slice->stem)}))
            return -1;
        array_last(&folder->sources)->slice_count++;
        array_last(&folder->sources)->account.bytes += slice->bytes;
    }
    array_each(source, &folder->sources)
        if (array_add(store, &folder->ledger.accounts, &source->account))
            return -1;
    report_absent_tails(folder, gathering);
    return 0;
}

static struct folder new_folder(struct capture *capture, const char *name, uint32_t device_id)
{
    return (struct folder){.capture = capture, .name = name, .device_id = device_id, .ledger.store = capture->store};
}

static void release_folder(struct folder *folder)
{
    json_decref(folder->info);
    json_decref(folder->sample);
    folder->info = folder->sample = NULL;
}

static int add_device(struct capture *capture, uint32_t id, struct error *error)
{
    const char *name = store_printf(capture->store, "device_%u", id);
    if (!name || array_add(capture->store, &capture->devices, new_folder(capture, name, id)))
        return error_no_memory(error);
    return 0;
}

static int read_folder(struct gathering *gathering, struct folder *folder)
{
    struct path data;
    if (side_files_read(folder, gathering->error) || path_format(&data, gathering->error, "%s/data/", folder->name))
        return -1;
    return gather(gathering, data.text, folder);
}

/* One bad device does not spoil the others, but a capture needs a sound one if it has any. */
static int open_devices(struct gathering *gathering, const struct listing *listing)
{
    struct capture *capture = gathering->capture;
    uint32_t ids[DEVICE_ID_LIMIT];
    size_t count = 0;
    for (size_t i = 0; i < listing->count && count < DEVICE_ID_LIMIT; i++)
        count += parse_device_folder(listing->names[i], &ids[count]);
    if (sort_ids(capture->store, ids, count))
        return error_no_memory(gathering->error);
    struct error first = {.text = ""};
    for (size_t i = 0; i < count; i++) {
        if (i && ids[i] == ids[i - 1])
            continue;
        if (add_device(capture, ids[i], gathering->error))
            return -1;
        struct folder *folder = array_last(&capture->devices);
        if (!read_folder(gathering, folder))
            continue;
        const char *cause = gathering->error->text;
        if (starts_with(cause, capture->path))
            cause += strlen(capture->path) + 1;
        ledger_add(&capture->host.ledger, (struct finding){.kind = FINDING_BAD_DEVICE, .file = folder->name},
                   "this device is left out: %s", cause);
        if (!*first.text)
            first = *gathering->error;
        release_folder(folder);
        capture->devices.count--;
    }
    *gathering->error = first;
    if (count && !capture->devices.count)
        return -1;
    return 0;
}

static int open_prof(struct gathering *gathering, const struct listing *listing)
{
    struct capture *capture = gathering->capture;
    struct path host;
    if (path_format(&host, gathering->error, "%s/host", capture->path) ||
        (is_folder(host.text) && read_folder(gathering, &capture->host)) || open_devices(gathering, listing))
        return -1;
    if (!capture->host.info && capture->devices.count) {
        const struct folder *device = &capture->devices.at[0];
        capture->host.host_clock = device->host_clock;
        capture->host.monotonic_ns = device->monotonic_ns;
        capture->host.start_ns = device->start_ns;
        capture->host.end_ns = device->end_ns;
        capture->host.latest_ns = device->latest_ns;
    }
    return 0;
}

static int open_job(struct gathering *gathering)
{
    struct capture *capture = gathering->capture;
    if (gather(gathering, "", NULL) || gather(gathering, "data/", NULL))
        return -1;
    uint64_t present = 0;
    array_each(slice, &gathering->slices)
        present |= 1ull << slice->device;
    for (uint32_t id = 0; id < DEVICE_ID_LIMIT; id++) {
        if (!(present >> id & 1))
            continue;
        if (add_device(capture, id, gathering->error))
            return -1;
        side_files_assume(array_last(&capture->devices));
    }
    capture->host.host_clock.hz = NS_PER_SECOND;
    ledger_add(&capture->host.ledger, (struct finding){.kind = FINDING_NO_SIDE_FILES},
               "a JOB folder names neither chip nor clocks: a 910 at 100 MHz is assumed, and times count from the "
               "device's start");
    return 0;
}

int capture_open(struct capture *capture, const char *path, struct store *store, struct progress *progress,
                 struct error *error)
{
    *capture = (struct capture){.store = store, .progress = progress, .path = store_printf(store, "%s", path)};
    capture->host = new_folder(capture, "host", NO_INDEX);
    struct gathering gathering = {.capture = capture, .error = error};
    struct listing listing;
    if (!capture->path || strings_init(&gathering.names, store))
        return error_no_memory(error);
    if (folder_list(path, &listing, error))
        return -1;
    enum layout layout = layout_of(path, &listing);
    capture->is_job_layout = layout == JOB_LAYOUT;
    int result = 0;
    if (layout == PROF_LAYOUT)
        result = open_prof(&gathering, &listing);
    else if (layout == JOB_LAYOUT)
        result = open_job(&gathering);
    listing_free(&listing);
    if (result)
        return -1;
    if (!capture->chip)
        return error_set(error, "%s: not a capture", path);
    if (sort_slices(store, gathering.slices.at, gathering.slices.count) || make_sources(&capture->host, &gathering))
        return error_no_memory(error);
    array_each(folder, &capture->devices)
        if (make_sources(folder, &gathering))
            return error_no_memory(error);
    return store_failure(store, error);
}

void capture_close(struct capture *capture)
{
    json_decref(capture->collector);
    release_folder(&capture->host);
    array_each(folder, &capture->devices)
        release_folder(folder);
}

struct source *folder_source(struct folder *folder, const char *stem)
{
    array_each(source, &folder->sources)
        if (strcmp(source->stem, stem) == 0)
            return source;
    return NULL;
}
