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
static json_t *points_json(const struct memory_curve *curve, size_t count)
{
    size_t stride = count <= 2 * CURVE_BUCKETS ? 1 : count / CURVE_BUCKETS + 1, cursor = 0;
    json_t *list = json_array();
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
        for (size_t i = 0; i < 1u + (low.bytes != high.bytes); i++)
            list_append(&list, json_pack("[II]", (json_int_t)(kept[i].ns - curve->model->origin_ns),
                                         (json_int_t)kept[i].bytes));
    }
    return list;
}

static json_t *curves_json(const struct model *model)
{
    memory_curve_array curves = {0};
    if (model && !model_lacks(model, PART_TIMES) && memory_curves_list(model, &curves))
        return NULL;
    json_t *list = json_array();
    for (size_t i = 0; i < MIN(curves.count, MOST_CURVES); i++) {
        const struct memory_curve *curve = &curves.at[i];
        size_t count = 0, cursor = 0;
        while (memory_curve_next(curve, &cursor, &(struct memory_point){0}))
            count++;
        list_append(&list,
                    json_pack("{si ss sI so}", "device", (int)curve->device_id, "measure", measure_names[curve->kind],
                              "total", (json_int_t)count, "points", points_json(curve, count)));
    }
    return json_pack("{so sI}", "all", list, "total", (json_int_t)curves.count);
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

static json_t *table_json(const struct table *table, const struct strings *strings, size_t most_rows)
{
    struct table_reader reader = {.table = table, .strings = strings};
    json_t *rows = json_array();
    for (size_t i = 0; i < MIN(table->row_count, most_rows); i++) {
        const union value *values = table_read(&reader, i);
        if (values)
            list_append(&rows, row_json(&table->form, values));
    }
    if (reader.failed)
        list_append(&rows, NULL);
    table_reader_free(&reader);
    return json_pack("{so so so sI so so}", "title", sentence_json(table->form.title), "empty",
                     sentence_json(table->form.when_empty), "note", sentence_json(table->note), "total",
                     (json_int_t)table->row_count, "fields", fields_json(&table->form), "rows", rows);
}

static json_t *answers_json(const struct answers *answers, size_t most_rows)
{
    json_t *tables = json_object();
    array_each(answer, &answers->all) {
        struct table table = answer_table(*answer, SIZE_MAX);
        size_t factor = strcmp(table.form.key, "rank_steps") == 0 ? HEAT_MAP_ROW_FACTOR : 1;
        member_set(&tables, table.form.key, table_json(&table, &answers->texts, factor * most_rows));
    }
    return tables;
}

/* The data stands in a script element, which a name with </script> would end. JSON has a < only inside a string. */
static int append_to_script(const char *bytes, size_t length, void *context)
{
    struct text *out = context;
    const char *end = bytes + length, *bracket;
    while ((bracket = memchr(bytes, '<', (size_t)(end - bytes)))) {
        text_append(out, bytes, (size_t)(bracket - bytes));
        text_add(out, "\\u003c");
        bytes = bracket + 1;
    }
    text_append(out, bytes, (size_t)(end - bytes));
    return out->failed ? -1 : 0;
}

static int write_data(struct text *out, const struct page *page, unsigned halvings)
{
    json_t *data = json_pack("{ss so sI so so so}", "command", page->answers->command, "filter",
                             filter_json(page->selection), "elapsed", (json_int_t)MAX(page->elapsed_ns, 0), "answers",
                             answers_json(page->answers, MOST_ROWS >> halvings | 1), "curves", curves_json(page->model),
                             "timeline", picture_json(page, MOST_BLOCKS >> halvings));
    int result = json_dump_callback(data, append_to_script, out, JSON_COMPACT | JSON_VALUE_DIGITS);
    json_decref(data);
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
    text_printf(out, "%s%s", page_js, rest);
    return result || out->failed ? -1 : 0;
}

int page_write(const struct page *page, const char *path, struct error *error)
{
    struct text out = {0};
    unsigned halvings = 0; /* of the rows and the blocks, until the page is small enough */
    int result;
    do {
        out.length = 0;
        result = write_page(&out, page, halvings++);
    } while (!result && out.length > LARGEST_PAGE_BYTES);
    if (result)
        error_no_memory(error);
    else
        result = temporary_replace(path, out.bytes, out.length, error);
    text_free(&out);
    return result;
}
