#include <inttypes.h>

#include "common/sort.h"
#include "common/text.h"
#include "parser/decode/user_marks.h"
#include "parser/model/steps.h"
#include "parser/model/usage.h"

DEFINE_SORT(sort_marks, struct device_mark, a->ns < b->ns)

int read_user_marks(struct load *load)
{
    return decode_user_marks(&load->model->capture.host, &load->dictionary, &load->model->user_marks);
}

int user_marks_index(const struct model *model, struct map *index)
{
    array_each(mark, &model->user_marks)
        if (mark->is_extended && map_put(model->store, index, mark->id, (uint32_t)(mark - model->user_marks.at)))
            return -1;
    return 0;
}

/* From CANN 9.1 on, the ends of a range have a tag of their own. */
static bool tags_tell_ranges(const struct folder *folder)
{
    const char *version = json_string_value(json_object_get(folder->info, "cannVersion"));
    uint64_t major, minor;
    return version && scan_u64(&version, &major) && *version++ == '.' && scan_u64(&version, &minor) &&
           (major > 9 || (major == 9 && minor >= 1));
}

/* The ends of a range pair up in time order. Until its second end comes, it is an instant. */
static int make_ranges(struct model *model, struct device *device, const struct map *mark_of)
{
    bool tagged = tags_tell_ranges(device->folder);
    struct map open_ranges = {0};
    uint64_t unpaired = 0;
    if (sort_marks(model->store, device->marks.at, device->marks.count))
        return -1;
    array_each(mark, &device->marks) {
        uint32_t index = map_get(mark_of, mark->index);
        const struct user_mark *host = index == NO_INDEX ? NULL : &model->user_marks.at[index];
        bool surely_range = mark->tag == MARK_USER_RANGE ||
                            (!tagged && host && (host->type == MARK_PUSH_POP || host->type == MARK_START_END));
        uint32_t instant = NO_INDEX, *open = &instant;
        if (surely_range || (!tagged && !host))
            open = map_slot(model->store, &open_ranges, mark->index);
        if (!open)
            return -1;
        if (*open != NO_INDEX) {
            device->ranges.at[*open].end_ns = mark->ns;
            *open = NO_INDEX;
            if (surely_range && unpaired)
                unpaired--;
            continue;
        }
        *open = (uint32_t)device->ranges.count;
        unpaired += surely_range;
        if (array_add(model->store, &device->ranges,
                      (struct device_range){.start_ns = mark->ns,
                                            .end_ns = mark->ns,
                                            .id = mark->index,
                                            .model_id = mark->model_id,
                                            .message = host ? host->message : UNKNOWN_TEXT,
                                            .task = mark->task,
                                            .stream = mark->stream}))
            return -1;
    }
    map_free(model->store, &open_ranges);
    if (unpaired)
        folder_report(device->folder, FINDING_INCOMPLETE_MARK, unpaired,
                      "%" PRIu64 " ranges have only one end on the device, and are shown as instants", unpaired);
    return 0;
}

int make_device_ranges(struct load *load)
{
    struct model *model = load->model;
    struct map mark_of = {0};
    if (user_marks_index(model, &mark_of))
        return -1;
    array_each(device, &model->devices)
        if (make_ranges(model, device, &mark_of))
            return -1;
    map_free(model->store, &mark_of);
    return 0;
}
