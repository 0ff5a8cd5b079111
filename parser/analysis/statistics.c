#include "parser/analysis/statistics.h"

#include <math.h>

#include "common/map.h"

/* The standard normal quantile that leaves 0.5% on each side. */
static const double CONFIDENCE_Z = 2.576;

int64_t select_value(int64_t *values, size_t count, size_t place)
{
    for (ptrdiff_t low = 0, high = (ptrdiff_t)count - 1, round = 0; low < high; round++) {
        int64_t pivot = values[low + (ptrdiff_t)(hash_mix((uint64_t)round) % (uint64_t)(high - low + 1))];
        ptrdiff_t left = low, right = high;
        while (left <= right) {
            while (values[left] < pivot)
                left++;
            while (values[right] > pivot)
                right--;
            if (left <= right) {
                int64_t held = values[left];
                values[left++] = values[right];
                values[right--] = held;
            }
        }
        if (right < (ptrdiff_t)place)
            low = left;
        if ((ptrdiff_t)place < left)
            high = right;
    }
    return values[place];
}

int64_t median_of(int64_t *values, size_t count)
{
    int64_t upper = select_value(values, count, count / 2), lower = count % 2 ? upper : values[0];
    for (size_t i = 0; count % 2 == 0 && i < count / 2; i++)
        lower = MAX(lower, values[i]);
    return lower + (upper - lower + 1) / 2;
}

struct statistics statistics_of(int64_t *values, size_t count)
{
    struct statistics statistics = {.count = (int64_t)count, .least = values[0], .most = values[0]};
    for (size_t i = 0; i < count; i++) {
        statistics.total += values[i];
        statistics.least = MIN(statistics.least, values[i]);
        statistics.most = MAX(statistics.most, values[i]);
    }
    statistics.mean = mean_of(statistics.total, statistics.count);
    statistics.median = median_of(values, count);
    size_t half = count / 2, place = (count * 99 + 99) / 100 - 1;
    statistics.p99 = select_value(values + half, count - half, place - half);
    return statistics;
}

struct spread spread_of(int64_t *values, size_t count)
{
    double rank = floor(((double)count + 1 - CONFIDENCE_Z * sqrt((double)count)) / 2);
    size_t outside = rank > 1 ? (size_t)rank - 1 : 0, quarter = count / 4;
    struct spread spread = {.quartile_range = select_value(values, count, count - 1 - quarter)};
    spread.quartile_range -= select_value(values, count, quarter);
    spread.low = select_value(values, count, outside);
    spread.high = select_value(values, count, count - 1 - outside);
    return spread;
}

void line_fit_add(struct line_fit *fit, double x, double y)
{
    fit->count++;
    fit->x += x;
    fit->y += y;
    fit->xx += x * x;
    fit->xy += x * y;
    fit->yy += y * y;
}

struct line_fit line_fit_centred(const struct line_fit *fit)
{
    struct line_fit centred = *fit;
    centred.xx -= fit->x * fit->x / fit->count;
    centred.xy -= fit->x * fit->y / fit->count;
    centred.yy -= fit->y * fit->y / fit->count;
    return centred;
}

double line_fit_correlation(const struct line_fit *fit)
{
    struct line_fit centred = line_fit_centred(fit);
    return fit->count * MIN(centred.xx, centred.yy) > 1e-9 ? centred.xy / sqrt(centred.xx * centred.yy) : NAN;
}
