/* Believable PMU counts: each event follows the pipe that it watches. */
#include "tools/sim/driver/driver.h"

enum pipe { CYCLES, MATRIX, VECTOR, LOAD };

/* The count is this many thousandths of the cycles in which the pipe is busy. */
static const struct {
    uint16_t event, pipe, permille;
} shares[] = {
    {0x8, VECTOR, 1000},
    {0xa, MATRIX, 1000},
    {0x9, CYCLES, 170},
    {0xb, MATRIX, 520},
    {0xc, LOAD, 1000},
    {0xd, LOAD, 380},
    {0x54, CYCLES, 210},
    {0x55, CYCLES, 2},
    {0x416, MATRIX, 940},
    {0x417, MATRIX, 60},
    {0x302, MATRIX, 520},
    {0x303, MATRIX, 240},
    {0x12c, VECTOR, 1000},
    {0x49, MATRIX, 940},
    {0x4a, MATRIX, 60},
    {0x4b, VECTOR, 450},
    {0x4c, VECTOR, 300},
    {0x4d, VECTOR, 90},
    {0x4e, VECTOR, 40},
    {0x4f, VECTOR, 120},
    {0x12, LOAD, 700},
    {0x13, LOAD, 260},
    {0x32, LOAD, 400},
    {0x206, MATRIX, 20},
    {0x20c, MATRIX, 90},
    {0x64, VECTOR, 60},
    {0x65, VECTOR, 35},
    {0x66, VECTOR, 15},
    /* The 950's pipes. */
    {0x501, VECTOR, 1000},
    {0x301, MATRIX, 1000},
    {0x1, CYCLES, 170},
    {0x701, MATRIX, 520},
    {0x202, LOAD, 1000},
    {0x203, LOAD, 380},
    {0x34, CYCLES, 210},
    {0x35, CYCLES, 2},
    {0x714, MATRIX, 240},
    {0x323, MATRIX, 940},
    {0x324, MATRIX, 60},
    /* L2 cache: requests, then hits, then victims. */
    {0xfb, LOAD, 600},
    {0xfc, LOAD, 300},
    {0x90, LOAD, 450},
    {0x91, LOAD, 200},
    {0x9c, LOAD, 40},
    {0x59, LOAD, 900},
    {0x5b, LOAD, 650},
    {0x5c, LOAD, 40},
    {0x78, LOAD, 600},
    {0x79, LOAD, 300},
    {0x6a, LOAD, 650},
    {0x71, LOAD, 40},
    /* The 950's L2 cache: requests, then misses, then victims. */
    {0x0, LOAD, 900},
    {0x81, LOAD, 90},
    {0x82, LOAD, 60},
    {0x83, LOAD, 30},
    {0x74, LOAD, 25},
    {0x75, LOAD, 15},
};

/* The share of all cycles in which an event happens. One that is not listed gets 2% to 20% of the loads'. */
static uint64_t millionths_of(uint32_t event, const uint32_t *busy_permille)
{
    for (size_t i = 0; i < COUNT_OF(shares); i++)
        if (shares[i].event == event)
            return busy_permille[shares[i].pipe] * shares[i].permille;
    return busy_permille[LOAD] * (20 + vnpu_hash(0, event) % 180);
}

void count_events(struct vnpu_pmu *pmu, bool on_cube, struct vnpu_load load, uint64_t seed)
{
    enum { JITTER_PERMILLE = 30 };
    uint32_t busy[] = {[CYCLES] = 1000, [LOAD] = load.memory};
    busy[on_cube ? MATRIX : VECTOR] = load.compute;
    /* Where one core has both units, a matrix kernel also does some vector work. */
    if (on_cube && !vnpu_chip()->splits_cores)
        busy[VECTOR] = load.compute / 8;
    for (uint32_t i = 0; i < pmu->count; i++) {
        uint32_t event = pmu->events[i];
        uint64_t count =
            vnpu_jitter(pmu->cycles * millionths_of(event, busy) / 1000000, JITTER_PERMILLE, vnpu_hash(seed, event));
        pmu->counters[i] = MIN(count, pmu->cycles);
    }
}
