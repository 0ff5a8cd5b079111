/* Order statistics of whole numbers, in linear time. Each function may reorder the values, and needs at least one. */
#ifndef PARSER_ANALYSIS_STATISTICS_H
#define PARSER_ANALYSIS_STATISTICS_H

#include <stddef.h>
#include <stdint.h>

/* The value that sorting would put at `place`. Smaller ones end up before it, and larger ones after. */
int64_t select_value(int64_t *values, size_t count, size_t place);
/* Of an even number, the mean of the middle two. */
int64_t median_of(int64_t *values, size_t count);

struct statistics {
    int64_t count, total, mean, least, median, most;
    int64_t p99; /* by nearest rank */
};
struct statistics statistics_of(int64_t *values, size_t count);

/* What tells a change from noise. */
struct spread {
    int64_t quartile_range;
    int64_t low, high; /* the true median lies between them with 99% confidence, or as near that as few values allow */
};
struct spread spread_of(int64_t *values, size_t count);

/* Sums over points, for a straight line through them by least squares. Starts as {0}. */
struct line_fit {
    double count, x, y, xx, xy, yy;
};
void line_fit_add(struct line_fit *fit, double x, double y);
/* The same, with the three products taken about the means. */
struct line_fit line_fit_centred(const struct line_fit *fit);
/* NAN if either coordinate does not vary. */
double line_fit_correlation(const struct line_fit *fit);

/* Rounded to the nearest. */
static inline int64_t mean_of(int64_t total, int64_t count)
{
    return (total + (total < 0 ? -count : count) / 2) / count;
}

#endif
