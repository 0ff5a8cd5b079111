/* No real capture has these records. They are read as the vendor's parser read made-up ones. */
#include "parser/decode/memory.h"

#include "common/sort.h"
#include "parser/capture/names.h"
#include "parser/decode/host.h"
#include "parser/decode/sampling.h"

enum { SAMPLE_BYTES = 32, SAMPLE_TIME_AT = 0, SCOPE_AT = 4, WIDE_TIME_AT = 8, DDR_AT = 16, HBM_AT = 24 };
enum { MODULE_BYTES = 24, MODULE_AT = 0, MODULE_TIME_AT = 8, MODULE_SIZE_AT = 16, MOST_MODULES = 1024 };

/* No device has 256 GB. */
enum { DEVICE_SIZE_BITS = 38 };

DEFINE_SORT(sort_samples, struct memory_sample, a->ns < b->ns)
DEFINE_SORT(sort_modules, struct module_sample, BY_FIELD(module, a->ns < b->ns))

struct device_reading {
    struct store *store;
    struct device_memory *memory;
    bool is_version2;
    uint64_t last_us;
};

static bool whole_sample(const uint8_t *record)
{
    uint64_t size_bits = load_u64(record, DDR_AT) | load_u64(record, HBM_AT);
    return load_u32(record, SCOPE_AT) <= MEMORY_OF_DEVICE && size_bits && fits_bits(size_bits, DEVICE_SIZE_BITS) &&
           size_bits % 1024 == 0 && (load_u32(record, SAMPLE_TIME_AT) || load_u64(record, WIDE_TIME_AT));
}

static int decode_sample(void *context, struct reader *reader, const uint8_t *record)
{
    struct device_reading *reading = context;
    uint32_t scope = load_u32(record, SCOPE_AT);
    struct memory_sample sample = {
        .ns = 0, .ddr_bytes = load_u64(record, DDR_AT), .hbm_bytes = load_u64(record, HBM_AT), .scope = scope};
    if (scope > MEMORY_OF_DEVICE) {
        reader_reject(reader, FINDING_BAD_FIELD, "event", scope, "0 or 1");
        return 0;
    }
    if (!reader_check_size(reader, "DDR size", sample.ddr_bytes) ||
        !reader_check_size(reader, "HBM size", sample.hbm_bytes))
        return 0;
    uint64_t us = load_u64(record, WIDE_TIME_AT);
    if (!reading->is_version2)
        us = sample_unwrap(&reading->last_us, load_u32(record, SAMPLE_TIME_AT));
    sample.ns = sample_time(reader, SAMPLE_US, us);
    if (sample.ns == NO_TIME)
        return 0;
    reader_use(reader);
    return array_add(reading->store, &reading->memory->samples, sample);
}

static bool whole_module(const uint8_t *record)
{
    return load_u32(record, MODULE_AT) < MOST_MODULES && !fits_bits(load_u64(record, MODULE_TIME_AT), 24) &&
           load_i64(record, MODULE_SIZE_AT) < 1ll << MEMORY_SIZE_BITS;
}

/* Though it is in a device's folder, its time is the host's counter. A size that is not known is negative. */
static int decode_module(void *context, struct reader *reader, const uint8_t *record)
{
    struct device_reading *reading = context;
    struct module_sample sample = {
        .ns = 0, .reserved_bytes = MAX(load_i64(record, MODULE_SIZE_AT), -1), .module = load_u32(record, MODULE_AT)};
    if (!reader_check_below(reader, "module", sample.module, MOST_MODULES))
        return 0;
    if (sample.reserved_bytes > 0 && !reader_check_size(reader, "size", (uint64_t)sample.reserved_bytes))
        return 0;
    sample.ns = sample_time(reader, HOST_TICKS, load_u64(record, MODULE_TIME_AT));
    if (sample.ns == NO_TIME)
        return 0;
    reader_use(reader);
    return array_add(reading->store, &reading->memory->modules, sample);
}

int decode_device_memory(struct folder *folder, struct device_memory *memory)
{
    static const struct record_format sample_format = {.size = SAMPLE_BYTES, .looks_whole = whole_sample},
                                      module_format = {MODULE_BYTES, .looks_whole = whole_module};
    struct store *store = folder->capture->store;
    struct device_reading of_process = {.store = store, .memory = memory, .is_version2 = sampling_is_version2(folder)},
                          of_device = of_process;
    if (read_sample_records(folder_source(folder, "npu_mem.app"), sample_format, decode_sample, &of_process) ||
        read_sample_records(folder_source(folder, "npu_mem.data"), sample_format, decode_sample, &of_device) ||
        read_sample_records(folder_source(folder, "npu_module_mem.data"), module_format, decode_module, &of_device) ||
        sort_samples(store, memory->samples.at, memory->samples.count) ||
        sort_modules(store, memory->modules.at, memory->modules.count))
        return -1;
    return 0;
}

struct host_reading {
    struct store *store;
    struct dictionary *dictionary;
    memory_event_array *events;
    planned_block_array *plan;
};

static uint64_t magnitude(int64_t value)
{
    return value < 0 ? -(uint64_t)value : (uint64_t)value;
}

static int decode_event(void *context, struct reader *reader, const uint8_t *record)
{
    enum { ADDRESS_AT = 24, SIZE_AT = 32, NAME_AT = 40, ALLOCATED_AT = 48, RESERVED_AT = 56, DEVICE_AT = 64 };
    struct host_reading *reading = context;
    struct host_header header;
    struct memory_event event = {.address = load_u64(record, ADDRESS_AT),
                                 .bytes = load_i64(record, SIZE_AT),
                                 .totals = {load_u64(record, ALLOCATED_AT), load_u64(record, RESERVED_AT)},
                                 .device_id = load_u32(record, DEVICE_AT)};
    if (!reader_check_below(reader, "device id", event.device_id, DEVICE_ID_LIMIT) ||
        !decode_header(reader, record, &header) || !reader_check_size(reader, "size", magnitude(event.bytes)) ||
        !reader_check_size(reader, "total allocated", event.totals.allocated_bytes) ||
        !reader_check_size(reader, "total reserved", event.totals.reserved_bytes))
        return 0;
    reader_use(reader);
    event.ns = clock_ns(&reader->source->folder->host_clock, header.tick);
    event.thread = header.thread;
    event.op_name = dictionary_find(reading->dictionary, load_u64(record, NAME_AT));
    if (event.op_name == NO_INDEX)
        event.op_name = intern(reading->dictionary->strings, "");
    return array_add(reading->store, reading->events, event);
}

static int decode_planned(void *context, struct reader *reader, const uint8_t *record)
{
    enum { SIZE_AT = 24, NAME_AT = 32, FIRST_AT = 40, LAST_AT = 48, MODEL_NAME_AT = 64, GRAPH_AT = 72 };
    struct host_reading *reading = context;
    uint64_t name = load_u64(record, NAME_AT), last = load_u64(record, LAST_AT);
    if (!reader_check_size(reader, "size", magnitude(load_i64(record, SIZE_AT))))
        return 0;
    reader_use(reader);
    struct planned_block block = {.bytes = load_i64(record, SIZE_AT),
                                  .first_node = load_u64(record, FIRST_AT),
                                  .last_node = last == UINT32_MAX - 1 ? UINT32_MAX : last, /* to the graph's end */
                                  .graph_id = load_u32(record, GRAPH_AT)};
    block.op_name = name ? dictionary_name(reading->dictionary, name) : intern(reading->dictionary->strings, "TOTAL");
    block.model_name = dictionary_name(reading->dictionary, load_u64(record, MODEL_NAME_AT));
    return array_add(reading->store, reading->plan, block);
}

int decode_host_memory_records(struct folder *host, struct dictionary *dictionary, memory_event_array *events,
                               planned_block_array *plan)
{
    struct host_reading reading = {
        .store = host->capture->store, .dictionary = dictionary, .events = events, .plan = plan};
    if (read_host_records(host, "additional.task_memory_info", &additional_format, decode_event, &reading) ||
        read_host_records(host, "additional.static_op_mem", &additional_format, decode_planned, &reading))
        return -1;
    return 0;
}
