/* The host's API calls. From read_calls to finish_calls their times are ticks, since side records differ by one. */
#include <inttypes.h>

#include "common/sort.h"
#include "parser/decode/host.h"
#include "parser/model/load.h"

struct site_key {
    uint64_t item;
    uint32_t level, type, thread, unused;
};

struct reading {
    struct load *load;
    ARRAY(struct site_key) keys; /* as the model's sites */
    struct set index;
    struct map open_events; /* site and request to the call that the first event opened */
    uint64_t open_count;
};

/* A parent before its children. */
static inline bool call_before(const struct call *a, const struct call *b)
{
    if (a->start_ns != b->start_ns)
        return (uint64_t)a->start_ns < (uint64_t)b->start_ns;
    if (a->level != b->level)
        return a->level > b->level;
    return (uint64_t)a->end_ns > (uint64_t)b->end_ns;
}
DEFINE_SORT(sort_calls, struct call, call_before(a, b))

static string_id name_or_number(struct strings *strings, const char *name, uint32_t number)
{
    return name ? intern(strings, name) : intern_printf(strings, "%u", number);
}

static struct call_site describe_site(struct load *load, const struct site_key *key)
{
    struct strings *strings = &load->model->strings;
    struct call_site site = {.level = key->level,
                             .type = key->type,
                             .thread = key->thread,
                             .model_id = key->level == LEVEL_MODEL ? (uint32_t)key->item : NO_MODEL};
    string_id type = dictionary_type(&load->dictionary, key->level, key->type);
    /* The item is a model's id or a step's number in these calls, and in all others the hash of a name, or 0. */
    if (key->level == LEVEL_MODEL || !key->item || strcmp(string_of(strings, type), "step_info") == 0)
        site.item = intern_printf(strings, "%" PRIu64, key->item);
    else
        site.item = dictionary_name(&load->dictionary, key->item);
    site.name = key->level == LEVEL_HCCL ? site.item : type;
    site.level_name = name_or_number(strings, level_name(key->level), key->level);
    site.title = intern_printf(strings, "%s@%s", level_prefix(key->level), string_of(strings, site.name));
    if (key->level == LEVEL_PUBLIC_API) {
        uint32_t family = key->type >> 16; /* seen in real captures */
        site.mode = name_or_number(strings, api_family_name(family), family);
        site.label = type;
    } else {
        site.mode = type;
        site.label = intern(strings, "0");
    }
    return site;
}

/* The first of two events opens a call, with an end of 0, and the second closes it. */
static int add_event(struct reading *reading, struct call call, uint32_t request)
{
    struct model *model = reading->load->model;
    uint32_t *open = map_slot(model->store, &reading->open_events, (uint64_t)call.site << 32 | request);
    if (!open)
        return -1;
    if (*open != NO_INDEX && (uint64_t)model->calls.at[*open].start_ns <= (uint64_t)call.start_ns) {
        model->calls.at[*open].end_ns = call.start_ns;
        *open = NO_INDEX;
        reading->open_count--;
        return 0;
    }
    *open = (uint32_t)model->calls.count;
    call.end_ns = 0;
    reading->open_count++;
    return array_add(model->store, &model->calls, call);
}

static int add_call(void *context, struct reader *reader, const uint8_t *record)
{
    struct reading *reading = context;
    struct model *model = reading->load->model;
    struct api_record api;
    if (!decode_api(reader, record, &api))
        return 0;
    struct site_key key = {.item = api.item, .level = api.level, .type = api.type, .thread = api.thread};
    uint32_t site = set_intern(model->store, &reading->index, &reading->keys, &key);
    if (site == NO_INDEX ||
        (site == model->sites.count && array_add(model->store, &model->sites, describe_site(reading->load, &key))))
        return -1;
    struct call call = {.start_ns = (int64_t)api.begin_tick,
                        .end_ns = (int64_t)api.end_tick,
                        .site = site,
                        .level = (uint16_t)api.level};
    if (api.is_event)
        return add_event(reading, call, api.request);
    return array_add(model->store, &model->calls, call);
}

static void drop_unpaired_events(struct model *model, uint64_t count)
{
    KEEP_IF(&model->calls, call, call->end_ns);
    ledger_add(&model->capture.host.ledger,
               (struct finding){.kind = FINDING_UNPAIRED_EVENT, .count = count, .file = "host/api_event.data"},
               COUNTED("call") " left out, having only one of two events", WITH_PLURAL(count));
}

int read_calls(struct load *load)
{
    struct model *model = load->model;
    struct reading reading = {.load = load};
    if (read_host_records(&model->capture.host, "api_event.data", &api_format, add_call, &reading))
        return -1;
    if (reading.open_count)
        drop_unpaired_events(model, reading.open_count);
    array_free(load->store, &reading.keys);
    set_free(load->store, &reading.index);
    map_free(load->store, &reading.open_events);
    return sort_calls(load->store, model->calls.at, model->calls.count);
}

int finish_calls(struct load *load)
{
    const struct clock clock = load->model->capture.host.host_clock;
    array_each(call, &load->model->calls) {
        call->start_ns = clock_ns(&clock, (uint64_t)call->start_ns);
        call->end_ns = clock_ns(&clock, (uint64_t)call->end_ns);
    }
    return 0;
}

static int add_model_name(void *context, struct reader *reader, const uint8_t *record)
{
    struct load *load = context;
    uint32_t model_id;
    uint64_t hash;
    if (!decode_model_name(reader, record, &model_id, &hash))
        return 0;
    return map_put(load->store, &load->model->model_names, model_id, dictionary_name(&load->dictionary, hash));
}

static int add_logical_stream(void *context, struct reader *reader, const uint8_t *record)
{
    struct load *load = context;
    struct list_record physical;
    uint32_t logical;
    if (!decode_logical_stream(reader, record, &logical, &physical))
        return 0;
    for (size_t i = 0; i < physical.count; i++) {
        uint32_t *lane =
            map_slot(load->store, &load->model->logical_streams, load_u32(physical.items, i * sizeof(uint32_t)));
        if (!lane)
            return -1;
        if (*lane == NO_INDEX)
            *lane = logical;
    }
    return 0;
}

int read_model_maps(struct load *load)
{
    struct folder *host = &load->model->capture.host;
    if (read_host_records(host, "additional.graph_id_map", &additional_format, add_model_name, load) ||
        read_host_records(host, "additional.logic_stream_info", &additional_format, add_logical_stream, load))
        return -1;
    return 0;
}
