/* The samplers' values, which a timeline or a database gives one at a time. */
#include <math.h>

#include "common/sort.h"
#include "parser/import/builder.h"

/* No sampler that is read has more. */
enum { VALUES_OF_SAMPLE = 4 };

static bool is_before(const struct sampled_value *a, const struct sampled_value *b)
{
    if (a->sampler != b->sampler)
        return a->sampler < b->sampler;
    return BY_FIELD(ns, a->unit < b->unit);
}
DEFINE_SORT(sort_values, struct sampled_value, is_before(a, b))

int builder_finish_samples(struct store *store, sampled_value_array *values, struct samples *samples)
{
    if (sort_values(store, values->at, values->count))
        return -1;
    array_each(value, values) {
        if (value == values->at || is_before(value - 1, value)) {
            struct sample sample = {
                .ns = value->ns, .unit = value->unit, .first_value = (uint32_t)samples->values.count};
            if (array_add(store, &samples->of[value->sampler], sample) ||
                array_reserve(store, &samples->values, samples->values.count + VALUES_OF_SAMPLE))
                return -1;
            for (size_t i = 0; i < VALUES_OF_SAMPLE; i++)
                samples->values.at[samples->values.count++] = NAN;
        }
        if (value->value >= 0 && isfinite(value->value))
            samples->values.at[samples->values.count - VALUES_OF_SAMPLE + value->index] = value->value;
    }
    array_free(store, values);
    return 0;
}
