#include <inttypes.h>

#include "common/sort.h"
#include "parser/decode/memory.h"
#include "parser/model/finish.h"
#include "parser/model/usage.h"

const char *memory_module_name(uint32_t module)
{
    // clang-format off
    static const char *const names[MEMORY_MODULES] = {
        "SLOG", "IDEDD", "SCC", "HCCL", "FMK", "CCU", "DVPP", "RUNTIME", "CCE", "HDC", "DRV", "NET",
        [22] = "DEVMM", "KERNEL", "LIBMEDIA", "CCECPU",
        [27] = "ROS", "HCCP", "ROCE", "TEFUSION", "PROFILING", "DP", "APP", "TS", "TSDUMP", "AICPU", "LP", "TDT", "FE",
        "MD", "MB", "ME", "IMU", "IMP", "GE",
        [47] = "CAMERA", "ASCENDCL", "TEEOS", "ISP", "SIS", "HSM", "DSS", "PROCMGR", "BBOX", "AIVECTOR", "TBE", "FV",
        [60] = "TUNE", "HSS", "FFTS", "OP", "UDF", "HICAID", "TSYNC", "AUDIO", "TPRT", "ASCENDCKERNEL", "ASYS",
        "ATRACE", "RTC", "SYSMONITOR", "AMP", "ADETECT", "MBUFF", "CUSTOM",
    };
    // clang-format on
    return module < MEMORY_MODULES ? names[module] : NULL;
}

const char *memory_peak_name(enum peak_kind kind)
{
    static const char *const names[PEAK_KINDS] = {"GE Allocated", "GE Reserved", "APP", "Device"};
    return names[kind];
}

const struct memory_peak *memory_peak_find(const struct model *model, uint32_t device_id, enum peak_kind kind)
{
    array_each(peak, &model->memory.peaks)
        if (peak->device_id == device_id && peak->kind == kind)
            return peak;
    return NULL;
}

DEFINE_SORT(sort_events, struct memory_event, a->ns < b->ns)

struct pairing {
    struct map open[DEVICE_ID_LIMIT]; /* by address */
    uint64_t replaced, unpaired_releases;
};

/* An address holds one block at a time, so it alone pairs a release, whichever operator reports that. */
static int pair_event(struct model *model, struct pairing *pairing, const struct memory_event *event)
{
    struct host_memory *memory = &model->memory;
    uint32_t *open = map_slot(model->store, &pairing->open[event->device_id], event->address);
    if (!open)
        return -1;
    if (*open != NO_INDEX) {
        struct allocation *allocation = &memory->allocations.at[*open];
        allocation->last_event = event->sequence;
        allocation->fate = event->bytes < 0 ? ALLOCATION_RELEASED : ALLOCATION_REPLACED;
        pairing->replaced += event->bytes > 0;
        if (event->bytes < 0) {
            allocation->end_ns = event->ns;
            allocation->at_end = event->totals;
        }
    }
    if (event->bytes < 0) {
        pairing->unpaired_releases += *open == NO_INDEX;
        *open = NO_INDEX;
        return 0;
    }
    *open = (uint32_t)memory->allocations.count;
    return array_add(model->store, &memory->allocations,
                     (struct allocation){event->ns, NO_TIME, event->address, (uint64_t)event->bytes, event->totals,
                                         .op_name = event->op_name, event->device_id, event->sequence, NO_INDEX,
                                         ALLOCATION_NEVER_FREED});
}

int read_memory_events(struct load *load)
{
    struct model *model = load->model;
    struct host_memory *memory = &model->memory;
    struct ledger *ledger = &model->capture.host.ledger;
    struct pairing pairing = {0};
    if (decode_host_memory_records(&model->capture.host, &load->dictionary, &memory->events, &memory->plan) ||
        sort_events(model->store, memory->events.at, memory->events.count))
        return -1;
    array_each(event, &memory->events) {
        event->sequence = (uint32_t)(event - memory->events.at);
        if (event->bytes && pair_event(model, &pairing, event))
            return -1;
    }
    for (size_t i = 0; i < COUNT_OF(pairing.open); i++)
        map_free(model->store, &pairing.open[i]);
    if (pairing.unpaired_releases)
        ledger_add(ledger, (struct finding){FINDING_UNPAIRED_MEMORY, .count = pairing.unpaired_releases},
                   "%" PRIu64
                   " blocks were released whose allocation is not on record, as when it preceded the collection",
                   pairing.unpaired_releases);
    if (pairing.replaced)
        ledger_add(ledger, (struct finding){FINDING_UNPAIRED_MEMORY, .count = pairing.replaced},
                   "%" PRIu64 " blocks have no release on record, though their address was allocated again",
                   pairing.replaced);
    return 0;
}

static void offer_peak(struct memory_peak peaks[][PEAK_KINDS], struct memory_peak candidate)
{
    if (candidate.device_id >= DEVICE_ID_LIMIT)
        return;
    struct memory_peak *peak = &peaks[candidate.device_id][candidate.kind];
    if (peak->ns == NO_TIME || candidate.bytes > peak->bytes)
        *peak = candidate;
}

int find_memory_peaks(struct model *model)
{
    struct memory_peak peaks[DEVICE_ID_LIMIT][PEAK_KINDS];
    for (size_t i = 0; i < DEVICE_ID_LIMIT * PEAK_KINDS; i++)
        peaks[i / PEAK_KINDS][i % PEAK_KINDS].ns = NO_TIME;
    array_each(event, &model->memory.events) {
        struct memory_peak peak = {event->ns,        event->totals.allocated_bytes,
                                   event->device_id, PEAK_ALLOCATED,
                                   event->sequence,  event->op_name};
        offer_peak(peaks, peak);
        peak.kind = PEAK_RESERVED;
        peak.bytes = event->totals.reserved_bytes;
        offer_peak(peaks, peak);
    }
    array_each(device, &model->devices)
        array_each(sample, &device->memory.samples)
            offer_peak(peaks,
                       (struct memory_peak){sample->ns, sample->ddr_bytes + sample->hbm_bytes, device->id,
                                            sample->scope == MEMORY_OF_PROCESS ? PEAK_OF_PROCESS : PEAK_OF_DEVICE,
                                            NO_INDEX, UNKNOWN_TEXT});
    for (size_t i = 0; i < DEVICE_ID_LIMIT * PEAK_KINDS; i++) {
        const struct memory_peak *peak = &peaks[i / PEAK_KINDS][i % PEAK_KINDS];
        if (peak->ns != NO_TIME && array_add(model->store, &model->memory.peaks, *peak))
            return -1;
    }
    return 0;
}
