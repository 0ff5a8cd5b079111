/* The memory timeline as a page: a stacked chart in SVG, with torch_npu's names and colours. It has no text of the
 * user's. */
#include <math.h>

#include "parser/frameworks/pytorch/memory_timeline.h"

enum { LEFT = 90, TOP = 70, WIDTH = 1200, HEIGHT = 640, LEGEND_WIDTH = 220, BOTTOM = 60, LINE = 24 };
#define BYTES_PER_GB 1073741824.0

static const struct {
    const char *name, *colour;
} role_styles[STORAGE_ROLES] = {
    [ROLE_PARAMETER] = {.name = "PARAMETER", .colour = "darkgreen"},
    [ROLE_OPTIMIZER_STATE] = {.name = "OPTIMIZER_STATE", .colour = "goldenrod"},
    [ROLE_INPUT] = {.name = "INPUT", .colour = "black"},
    [ROLE_TEMPORARY] = {.name = "TEMPORARY", .colour = "mediumpurple"},
    [ROLE_ACTIVATION] = {.name = "ACTIVATION", .colour = "red"},
    [ROLE_GRADIENT] = {.name = "GRADIENT", .colour = "mediumblue"},
    [ROLE_AUTOGRAD_DETAIL] = {.name = "AUTOGRAD_DETAIL", .colour = "royalblue"},
    [ROLE_UNKNOWN] = {.name = "Unknown", .colour = "grey"},
};

struct chart {
    struct text *page;
    double last_ms, top_gb;
    const struct role_sample *columns[WIDTH]; /* the fullest moment of each, so that no peak is lost */
};

/* The sum of the roles before `end`. */
static double stacked_gb(const struct role_sample *sample, size_t end)
{
    double bytes = 0;
    for (size_t role = 0; role < end; role++)
        bytes += (double)sample->bytes[role];
    return bytes / BYTES_PER_GB;
}

static void fill_columns(struct chart *chart, const role_sample_array *samples)
{
    const struct role_sample *next = samples->at, *end = samples->at + samples->count;
    double span_us = MAX((double)(array_last(samples)->us - samples->at->us), 1);
    chart->last_ms = span_us / 1000;
    chart->top_gb = 1 / BYTES_PER_GB;
    for (size_t column = 0; column < WIDTH; column++) {
        double end_us = span_us * (double)(column + 1) / WIDTH;
        const struct role_sample *fullest = next == samples->at ? next : next - 1;
        for (; next < end && ((double)(next->us - samples->at->us) <= end_us || column == WIDTH - 1); next++)
            if (stacked_gb(next, STORAGE_ROLES) > stacked_gb(fullest, STORAGE_ROLES))
                fullest = next;
        chart->columns[column] = fullest;
        chart->top_gb = MAX(chart->top_gb, stacked_gb(fullest, STORAGE_ROLES));
    }
}

static double height_of(const struct chart *chart, double gb)
{
    return TOP + HEIGHT * (1 - gb / chart->top_gb);
}

/* Its upper edge from left to right, then its lower edge back. */
static void draw_band(const struct chart *chart, size_t role)
{
    text_printf(chart->page, "<path fill=\"%s\" fill-opacity=\"0.7\" d=\"M%d %d", role_styles[role].colour, LEFT,
                TOP + HEIGHT);
    for (int column = 0; column < WIDTH; column++)
        text_printf(chart->page, "V%.1fh1", height_of(chart, stacked_gb(chart->columns[column], role + 1)));
    for (int column = WIDTH - 1; column >= 0; column--)
        text_printf(chart->page, "V%.1fh-1", height_of(chart, stacked_gb(chart->columns[column], role)));
    text_printf(chart->page, "Z\"><title>%s</title></path>\n", role_styles[role].name);

    int x = LEFT + WIDTH + LINE, y = TOP + LINE * (int)(STORAGE_ROLES - role);
    text_printf(chart->page, "<rect x=\"%d\" y=\"%d\" width=\"14\" height=\"14\" fill=\"%s\" fill-opacity=\"0.7\"/>", x,
                y - 12, role_styles[role].colour);
    text_printf(chart->page, "<text x=\"%d\" y=\"%d\">%s</text>\n", x + LINE, y, role_styles[role].name);
}

/* 1, 2 or 5 times a power of ten, which gives at most ten ticks. */
static double tick_step(double range)
{
    double step = pow(10, floor(log10(range)) - 1);
    if (range / step <= 20)
        return 2 * step;
    return range / step <= 50 ? 5 * step : 10 * step;
}

static void draw_axes(const struct chart *chart)
{
    struct text *page = chart->page;
    double step_ms = tick_step(chart->last_ms), step_gb = tick_step(chart->top_gb);
    text_printf(page, "<path fill=\"none\" stroke=\"black\" d=\"M%d %dv%dh%d\"/>\n", LEFT, TOP, HEIGHT, WIDTH);
    for (int tick = 0; tick * step_ms <= chart->last_ms; tick++)
        text_printf(page, "<text x=\"%.1f\" y=\"%d\" text-anchor=\"middle\">%g</text>\n",
                    LEFT + WIDTH * tick * step_ms / chart->last_ms, TOP + HEIGHT + LINE, tick * step_ms);
    for (int tick = 0; tick * step_gb <= chart->top_gb; tick++)
        text_printf(page, "<text x=\"%d\" y=\"%.1f\" dy=\"0.3em\" text-anchor=\"end\">%g</text>\n", LEFT - LINE / 3,
                    height_of(chart, tick * step_gb), tick * step_gb);
    text_printf(page, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">Time (ms)</text>\n", LEFT + WIDTH / 2,
                TOP + HEIGHT + 2 * LINE);
    text_printf(page, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">Memory (GB)</text>\n", LEFT, TOP - LINE);
}

void memory_chart_write(struct text *page, const role_sample_array *samples, struct memory_usage peaks)
{
    struct chart chart = {.page = page};
    fill_columns(&chart, samples);
    text_printf(
        page,
        "<!DOCTYPE html>\n<html lang=\"en\">\n<head><meta charset=\"utf-8\"><title>Memory Timeline</title></head>\n"
        "<body>\n<svg viewBox=\"0 0 %d %d\" font-family=\"sans-serif\" font-size=\"15\">\n",
        LEFT + WIDTH + LEGEND_WIDTH, TOP + HEIGHT + BOTTOM);
    text_printf(page, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">Max memory allocated: %.2f GB</text>\n",
                LEFT + WIDTH / 2, LINE, (double)peaks.allocated_bytes / BYTES_PER_GB);
    text_printf(page, "<text x=\"%d\" y=\"%d\" text-anchor=\"middle\">Max memory reserved: %.2f GB</text>\n",
                LEFT + WIDTH / 2, 2 * LINE, (double)peaks.reserved_bytes / BYTES_PER_GB);
    for (size_t role = 0; role < STORAGE_ROLES; role++)
        draw_band(&chart, role);
    draw_axes(&chart);
    text_add(page, "</svg>\n</body>\n</html>\n");
}
