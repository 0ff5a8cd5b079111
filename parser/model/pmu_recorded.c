/*
 * Metrics that a table or a database gave as finished values. One side of a core is mostly idle, so a task's entry in
 * the device's pmu_words has a mask of the known columns, a mask of those that are not 0, and the values of the latter.
 */
#include <math.h>

#include "parser/model/pmu.h"

enum { KNOWN_MASK = 0, NONZERO_MASK = 8, FIRST_VALUE = 16 };
_Static_assert(PMU_COLUMNS <= 64, "a mask has a bit for each column");

int pmu_record(const struct model *model, struct device *device, const double values[PMU_COLUMNS], uint32_t *handle)
{
    size_t most_words = (FIRST_VALUE + PMU_COLUMNS * sizeof(double)) / sizeof(uint32_t);
    *handle = 0;
    if (array_reserve(model->store, &device->pmu_words, device->pmu_words.count + most_words))
        return -1;
    uint32_t *entry = device->pmu_words.at + device->pmu_words.count;
    uint64_t known = 0, nonzero = 0;
    size_t bytes = FIRST_VALUE;
    for (size_t i = 0; i < model->pmu->count; i++) {
        if (!isfinite(values[i]))
            continue;
        known |= 1ull << i;
        if (values[i] == 0)
            continue;
        nonzero |= 1ull << i;
        put_f64(entry, bytes, values[i]);
        bytes += sizeof(double);
    }
    if (!known)
        return 0;
    put_u64(entry, KNOWN_MASK, known);
    put_u64(entry, NONZERO_MASK, nonzero);
    *handle = (uint32_t)device->pmu_words.count + 1;
    device->pmu_words.count += bytes / sizeof(uint32_t);
    return 0;
}

void pmu_recall(const struct model *model, const struct device *device, uint32_t handle, struct pmu_values *values)
{
    const uint32_t *entry = device->pmu_words.at + handle - 1;
    uint64_t known = load_u64(entry, KNOWN_MASK), nonzero = load_u64(entry, NONZERO_MASK);
    size_t offset = FIRST_VALUE;
    values->cycles[PMU_CUBE] = values->cycles[PMU_VECTOR] = 0;
    for (size_t i = 0; i < model->pmu->count; i++) {
        const struct pmu_column *column = &model->pmu->columns[i];
        values->at[i] = known >> i & 1 ? 0 : NAN;
        if (!(nonzero >> i & 1))
            continue;
        values->at[i] = load_f64(entry, offset);
        offset += sizeof(double);
        if (column->formula == PMU_CYCLES && values->at[i] > 0 && values->at[i] < 0x1p63)
            values->cycles[column->side] = (uint64_t)values->at[i];
    }
}
