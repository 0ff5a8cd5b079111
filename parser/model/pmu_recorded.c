/*
 * Metrics that are kept as finished values. One side of a core is mostly idle, so a task's entry in the device's
 * pmu_words has the number of words in a mask, a mask of the known columns, a mask of those that are not 0, and the
 * values of the latter. A plan may gain columns after an entry was made.
 */
#include <math.h>

#include "parser/model/pmu.h"

enum { WORD_BITS = 32, VALUE_WORDS = sizeof(double) / sizeof(uint32_t) };

int pmu_record(const struct model *model, struct device *device, const double values[PMU_COLUMNS], uint32_t *handle)
{
    size_t count = model->pmu->count, mask_words = (count + WORD_BITS - 1) / WORD_BITS, words = 1 + 2 * mask_words;
    *handle = 0;
    if (array_reserve(model->store, &device->pmu_words, device->pmu_words.count + words + count * VALUE_WORDS))
        return -1;
    uint32_t *entry = device->pmu_words.at + device->pmu_words.count;
    uint32_t *known = entry + 1, *nonzero = known + mask_words;
    memset(entry, 0, words * sizeof *entry);
    entry[0] = (uint32_t)mask_words;
    bool knows_any = false;
    for (size_t i = 0; i < count; i++) {
        if (!isfinite(values[i]))
            continue;
        knows_any = true;
        known[i / WORD_BITS] |= 1u << i % WORD_BITS;
        if (values[i] == 0)
            continue;
        nonzero[i / WORD_BITS] |= 1u << i % WORD_BITS;
        put_f64(entry + words, 0, values[i]);
        words += VALUE_WORDS;
    }
    if (!knows_any)
        return 0;
    *handle = (uint32_t)device->pmu_words.count + 1;
    device->pmu_words.count += words;
    return 0;
}

static bool mask_has(const uint32_t *mask, size_t words, size_t column)
{
    return column / WORD_BITS < words && mask[column / WORD_BITS] >> column % WORD_BITS & 1;
}

void pmu_recall(const struct model *model, const struct device *device, uint32_t handle, struct pmu_values *values)
{
    const uint32_t *entry = device->pmu_words.at + handle - 1;
    size_t mask_words = entry[0];
    const uint32_t *known = entry + 1, *nonzero = known + mask_words, *value = nonzero + mask_words;
    values->cycles[PMU_CUBE] = values->cycles[PMU_VECTOR] = 0;
    for (size_t i = 0; i < model->pmu->count; i++) {
        const struct pmu_column *column = &model->pmu->columns[i];
        values->at[i] = mask_has(known, mask_words, i) ? 0 : NAN;
        if (!mask_has(nonzero, mask_words, i))
            continue;
        values->at[i] = load_f64(value, 0);
        value += VALUE_WORDS;
        if (column->formula == PMU_CYCLES && values->at[i] > 0 && values->at[i] < 0x1p63)
            values->cycles[column->side] = (uint64_t)values->at[i];
    }
}
