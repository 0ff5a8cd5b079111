#include "parser/export/page/page.h"

#include <inttypes.h>

/* The build defines PAGE_FOLDER. */
#define EMBED(symbol, file)                                                                                    \
    __asm__(".pushsection .rodata." #symbol ",\"a\"\n.local " #symbol "\n" #symbol ":\n.incbin \"" PAGE_FOLDER \
            "/" file "\"\n.byte 0\n.popsection");                                                              \
    extern const char(symbol)[] __attribute__((visibility("hidden")))

EMBED(page_html, "page.html");
EMBED(page_css, "page.css");
EMBED(page_tables_js, "tables.js");
EMBED(page_charts_js, "charts.js");
EMBED(page_timeline_js, "timeline.js");
EMBED(page_js, "page.js");

enum { LARGEST_PAGE_BYTES = 19000000, MOST_ROWS = 5000, MOST_BLOCKS = 300000, MOST_CURVES = 32, CURVE_BUCKETS = 1000 };

static void write_member(struct text *out, const char *before, const char *text)
{
    text_add(out, before);
    json_write_string(out, text ? text : "", 4 * PAGE_TEXT_BYTES);
}

static void write_answer(struct text *out, const struct answer *answer, size_t most_rows)
{
    static const char *const kinds[] = {"text", "id", "count", "time", "time", "bytes", "percent", "change", "real"};
    const struct form *form = &answer->form;
    write_member(out, "", form->key);
    write_member(out, ":{\"title\":", form->title);
    write_member(out, ",\"empty\":", form->when_empty);
    write_member(out, ",\"note\":", answer->note);
    text_printf(out, ",\"total\":%zu,\"fields\":[", answer_rows(answer));
    for (size_t i = 0; i < form->column_count; i++) {
        write_member(out, i ? ",{\"key\":" : "{\"key\":", form->columns[i].key);
        write_member(out, ",\"title\":", form->columns[i].title);
        text_printf(out, ",\"kind\":\"%s\"}", kinds[form->columns[i].kind]);
    }
    text_add(out, "],\"rows\":[");
    for (size_t row = 0; row < MIN(answer_rows(answer), most_rows); row++) {
        for (size_t i = 0; i < form->column_count; i++) {
            text_add(out, i ? "," : row ? ",\n[" : "\n[");
            json_write_value(out, &form->columns[i], answer_at(answer, row)[i],
                             form->columns[i].flags & COLUMN_PARAGRAPH ? 4 * PAGE_TEXT_BYTES : PAGE_TEXT_BYTES);
        }
        text_add(out, "]");
    }
    text_add(out, "]}");
}

/* A long curve keeps the lowest and the highest point of each bucket, and so its peak. */
static void write_curve(struct text *out, const struct profile *profile, const struct memory_curve *curve)
{
    const struct memory_point *points = curve->points.at;
    size_t count = curve->points.count, stride = count <= 2 * CURVE_BUCKETS ? 1 : count / CURVE_BUCKETS + 1;
    text_printf(out, "{\"device\":%u,\"measure\":\"%s\",\"total\":%zu,\"points\":[", curve->device,
                measure_names[curve->kind], count);
    for (size_t first = 0; first < count; first += stride) {
        size_t low = first, high = first;
        for (size_t i = first; i < MIN(first + stride, count); i++) {
            low = points[i].bytes < points[low].bytes ? i : low;
            high = points[i].bytes > points[high].bytes ? i : high;
        }
        const struct memory_point *kept[] = {&points[MIN(low, high)], &points[MAX(low, high)]};
        for (size_t i = 0; i < 1u + (low != high); i++)
            text_printf(out, "%s[%" PRId64 ",%" PRId64 "]", first || i ? "," : "", kept[i]->ns - profile->origin_ns,
                        kept[i]->bytes);
    }
    text_add(out, "]}");
}

static int write_data(struct text *out, const struct page *page, unsigned halvings)
{
    write_member(out, "{\"command\":", page->answers->command);
    text_add(out, ",\"answers\":{");
    array_each(answer, &page->answers->all) {
        text_add(out, answer > page->answers->all.at ? ",\n" : "\n");
        write_answer(out, *answer, MOST_ROWS >> halvings | 1);
    }
    text_add(out, "},\n\"curves\":[");
    const struct profile *profile = page->profile;
    for (size_t i = 0; profile && !profile->is_unplaced && i < MIN(profile->curves.count, MOST_CURVES); i++) {
        text_add(out, i ? ",\n" : "");
        write_curve(out, profile, &profile->curves.at[i]);
    }
    text_add(out, "],\n\"timeline\":");
    int result = picture_write(out, page, MOST_BLOCKS >> halvings);
    text_add(out, "}");
    return result;
}

/* Copies the template up to its next slot, and returns what follows that. */
static const char *write_until(struct text *out, const char *template, const char *slot)
{
    const char *found = strstr(template, slot);
    text_append(out, template, (size_t)(found - template));
    return found + strlen(slot);
}

static int write_page(struct text *out, const struct page *page, unsigned halvings)
{
    const char *rest = write_until(out, page_html, "/* style */");
    text_add(out, page_css);
    rest = write_until(out, rest, "\"data\"");
    int result = write_data(out, page, halvings);
    rest = write_until(out, rest, "/* script */");
    text_printf(out, "%s\n%s\n%s\n%s%s", page_tables_js, page_charts_js, page_timeline_js, page_js, rest);
    return result || out->failed ? -1 : 0;
}

int page_write(const struct page *page, const char *path, struct error *error)
{
    struct text out = {0};
    int result;
    for (unsigned halvings = 0; !(result = write_page(&out, page, halvings)) && out.length > LARGEST_PAGE_BYTES;
         halvings++)
        out.length = 0;
    result = result ? error_no_memory(error) : file_replace(path, out.bytes, out.length, error);
    text_free(&out);
    return result;
}
