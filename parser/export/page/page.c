#include "parser/export/page/page.h"

#include "common/temporary.h"
#include "parser/model/memory_curve.h"

/* The build defines PAGE_FOLDER. A symbol is a string of its files, one after the other. */
#define PAGE_FILE(name) ".incbin \"" PAGE_FOLDER "/" name "\"\n"
#define EMBED(symbol, files)                                                                   \
    __asm__(".pushsection .rodata." #symbol ",\"a\"\n.local " #symbol "\n" #symbol ":\n" files \
            ".byte 0\n.popsection");                                                           \
    extern const char(symbol)[] __attribute__((visibility("hidden")))

EMBED(page_html, PAGE_FILE("page.html"));
EMBED(page_css, PAGE_FILE("page.css"));
/* clang-format off */
EMBED(page_js,
      PAGE_FILE("elements.js")
      PAGE_FILE("navigation.js")
      PAGE_FILE("tables.js")
      PAGE_FILE("charts.js")
      PAGE_FILE("roofline.js")
      PAGE_FILE("heat_map.js")
      PAGE_FILE("lanes.js")
      PAGE_FILE("launch.js")
      PAGE_FILE("timeline.js")
      PAGE_FILE("findings.js")
      PAGE_FILE("report.js")
      PAGE_FILE("diff.js")
      PAGE_FILE("merge.js")
      PAGE_FILE("page.js"));
/* clang-format on */

enum { LARGEST_PAGE_BYTES = 19000000, MOST_ROWS = 5000, MOST_BLOCKS = 300000, MOST_CURVES = 64, CURVE_BUCKETS = 1000 };
enum { SENTENCE_BYTES = 6 * PAGE_TEXT_BYTES };
/* The heat map needs a row for each step of each rank, and those rows are short. */
enum { HEAT_MAP_ROW_FACTOR = 20 };

/* A long curve keeps the lowest and the highest point of each bucket, and so its peak. */
static void write_points(struct long_json *json, const struct memory_curve *curve, size_t count)
{
    size_t stride = count <= 2 * CURVE_BUCKETS ? 1 : count / CURVE_BUCKETS + 1, cursor = 0;
    long_json_open(json, "points", '[');
    struct memory_point point;
    while (memory_curve_next(curve, &cursor, &point)) {
        struct memory_point low = point, high = point;
        bool high_is_later = false;
        for (size_t i = 1; i < stride && memory_curve_next(curve, &cursor, &point); i++) {
            if (point.bytes < low.bytes || point.bytes > high.bytes) {
                high_is_later = point.bytes > high.bytes;
                if (high_is_later)
                    high = point;
                else
                    low = point;
            }
        }
        const struct memory_point kept[] = {high_is_later ? low : high, high_is_later ? high : low};
        for (size_t i = 0; i < 1u + (low.bytes != high.bytes); i++) {
            long_json_open(json, NULL, '[');
            long_json_number(json, NULL, kept[i].ns - curve->model->origin_ns);
            long_json_number(json, NULL, (int64_t)kept[i].bytes);
            long_json_close(json, ']');
        }
    }
    long_json_close(json, ']');
}

static void write_curves(struct long_json *json, const struct model *model)
{
    memory_curve_array curves = {0};
    if (model && !model_lacks(model, PART_TIMES) && memory_curves_list(model, &curves))
        json->failed = true;
    long_json_open(json, "curves", '{');
    long_json_open(json, "all", '[');
    for (size_t i = 0; i < MIN(curves.count, MOST_CURVES); i++) {
        const struct memory_curve *curve = &curves.at[i];
        size_t count = 0, cursor = 0;
        while (memory_curve_next(curve, &cursor, &(struct memory_point){0}))
            count++;
        long_json_open(json, NULL, '{');
        long_json_number(json, "device", (int32_t)curve->device_id);
        long_json_value(json, "measure", json_string(measure_names[curve->kind]));
        long_json_number(json, "total", (int64_t)count);
        write_points(json, curve, count);
        long_json_close(json, '}');
    }
    long_json_close(json, ']');
    long_json_number(json, "total", (int64_t)curves.count);
    long_json_close(json, '}');
}

static json_t *sentence_json(const char *text)
{
    return short_string_json(text, SENTENCE_BYTES);
}

static json_t *fields_json(const struct form *form)
{
    static const char *const kinds[] = {
        [COLUMN_TEXT] = "text",       [COLUMN_ID] = "id",         [COLUMN_COUNT] = "count",
        [COLUMN_TIME] = "time",       [COLUMN_INSTANT] = "text",  [COLUMN_BYTES] = "bytes",
        [COLUMN_PERCENT] = "percent", [COLUMN_CHANGE] = "change", [COLUMN_REAL] = "real",
    };
    json_t *fields = json_array();
    for (const struct column *column = form->columns; column < form->columns + form->column_count; column++)
        list_append(&fields, json_pack("{so so ss sb}", "key", sentence_json(column->key), "title",
                                       sentence_json(column_title(column)), "kind", kinds[column->kind], "isDetail",
                                       (int)(column->flags & COLUMN_DETAIL)));
    return fields;
}

static json_t *row_json(const struct form *form, const union value *values)
{
    json_t *cells = json_array();
    for (size_t i = 0; i < form->column_count; i++) {
        size_t most_bytes = form->columns[i].flags & COLUMN_PARAGRAPH ? SENTENCE_BYTES : PAGE_TEXT_BYTES;
        list_append(&cells, value_json(&form->columns[i], values[i], most_bytes));
    }
    return cells;
}

static void write_table(struct long_json *json, const struct table *table, const struct strings *strings,
                        size_t most_rows)
{
    long_json_open(json, table->form.key, '{');
    long_json_value(json, "title", sentence_json(table->form.title));
    long_json_value(json, "empty", sentence_json(table->form.when_empty));
    long_json_value(json, "note", sentence_json(table->note));
    long_json_number(json, "total", (int64_t)table->row_count);
    long_json_value(json, "fields", fields_json(&table->form));
    long_json_open(json, "rows", '[');
    struct table_reader reader = {.table = table, .strings = strings};
    for (size_t i = 0; i < MIN(table->row_count, most_rows); i++) {
        const union value *values = table_read(&reader, i);
        if (values)
            long_json_value(json, NULL, row_json(&table->form, values));
    }
    json->failed |= reader.failed;
    table_reader_free(&reader);
    long_json_close(json, ']');
    long_json_close(json, '}');
}

static void write_answers(struct long_json *json, const struct answers *answers, size_t most_rows)
{
    long_json_open(json, "answers", '{');
    array_each(answer, &answers->all) {
        struct table table = answer_table(*answer, SIZE_MAX);
        size_t factor = strcmp(table.form.key, "rank_steps") == 0 ? HEAT_MAP_ROW_FACTOR : 1;
        write_table(json, &table, &answers->texts, factor * most_rows);
    }
    long_json_close(json, '}');
}

static void write_data(struct long_json *json, const struct page *page, unsigned halvings)
{
    long_json_open(json, NULL, '{');
    long_json_value(json, "command", json_string(page->answers->command));
    long_json_value(json, "filter", filter_json(page->selection));
    long_json_number(json, "elapsed", MAX(page->elapsed_ns, 0));
    write_answers(json, page->answers, MOST_ROWS >> halvings | 1);
    write_curves(json, page->model);
    picture_write(json, "timeline", page, MOST_BLOCKS >> halvings);
    long_json_close(json, '}');
}

/* Copies the template up to its next slot, and returns what follows that. */
static const char *write_until(struct long_json *out, const char *template, const char *slot)
{
    const char *found = strstr(template, slot);
    long_json_append(out, template, (size_t)(found - template));
    return found + strlen(slot);
}

static void write_page(struct long_json *out, const struct page *page, unsigned halvings)
{
    const char *rest = write_until(out, page_html, "/* style */");
    long_json_append(out, page_css, strlen(page_css));
    rest = write_until(out, rest, "\"data\"");
    write_data(out, page, halvings);
    rest = write_until(out, rest, "/* script */");
    long_json_append(out, page_js, strlen(page_js));
    long_json_append(out, rest, strlen(rest));
}

int page_write(const struct page *page, const char *path, struct error *error)
{
    struct long_json out = {.store = page->answers->store};
    unsigned halvings = 0; /* of the rows and the blocks, until the page is small enough */
    do {
        out.text.count = 0;
        write_page(&out, page, halvings++);
    } while (!out.failed && out.text.count > LARGEST_PAGE_BYTES);
    int result = -1;
    if (!out.failed)
        result = temporary_replace(path, out.text.at, out.text.count, error);
    else if (!store_failure(out.store, error))
        error_no_memory(error);
    array_free(out.store, &out.text);
    return result;
}
