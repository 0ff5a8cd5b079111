#include "parser/table/arrow.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/text.h"

/* These three are laid out as Arrow's C data interface specifies. */
struct ArrowSchema {
    const char *format, *name, *metadata;
    int64_t flags, n_children;
    struct ArrowSchema **children, *dictionary;
    void (*release)(struct ArrowSchema *schema);
    void *private_data;
};

struct ArrowArray {
    int64_t length, null_count, offset, n_buffers, n_children;
    const void **buffers;
    struct ArrowArray **children, *dictionary;
    void (*release)(struct ArrowArray *array);
    void *private_data;
};

struct ArrowArrayStream {
    int (*get_schema)(struct ArrowArrayStream *stream, struct ArrowSchema *schema);
    int (*get_next)(struct ArrowArrayStream *stream, struct ArrowArray *array);
    const char *(*get_last_error)(struct ArrowArrayStream *stream);
    void (*release)(struct ArrowArrayStream *stream);
    void *private_data;
};

enum { ARROW_NULLABLE = 2, REPAIRED_BYTES_PER_BYTE = 3 };

struct arrow_column {
    struct column column;
    int64_t null_count;
    uint8_t *is_known;  /* a bit for each row */
    union value *cells; /* of a text, where it ends in `bytes`, after a first cell of 0 */
    ARRAY(char) bytes;
    const void *buffers[3];
};

struct arrow_table {
    struct store *store;
    atomic_size_t holders;
    size_t row_count, column_count;
    struct arrow_column *columns;
    const void *no_buffer;
};

static struct arrow_table *hold(struct arrow_table *arrow)
{
    atomic_fetch_add(&arrow->holders, 1);
    return arrow;
}

void arrow_table_release(struct arrow_table *arrow)
{
    if (arrow && atomic_fetch_sub(&arrow->holders, 1) == 1)
        store_close(arrow->store);
}

static int make_column(struct store *store, const struct column *declared, size_t most_rows,
                       struct arrow_column *column)
{
    column->column = (struct column){.key = store_printf(store, "%s", declared->key), .kind = declared->kind};
    column->is_known = store_alloc(store, most_rows / 8 + 1, 1);
    column->cells = store_alloc(store, most_rows + 1, sizeof *column->cells);
    if (!column->column.key || !column->is_known || !column->cells)
        return -1;
    return array_reserve(store, &column->bytes, 1);
}

struct arrow_table *arrow_table_new(const struct form *form, size_t most_rows, size_t memory_limit)
{
    struct store *store = store_open(memory_limit);
    if (!store)
        return NULL;
    struct arrow_table *arrow = store_alloc(store, 1, sizeof *arrow);
    struct arrow_column *columns = store_alloc(store, form->column_count + 1, sizeof *columns);
    int result = arrow && columns ? 0 : -1;
    for (size_t i = 0; !result && i < form->column_count; i++)
        result = make_column(store, &form->columns[i], most_rows, &columns[i]);
    if (result) {
        store_close(store);
        return NULL;
    }
    *arrow = (struct arrow_table){.store = store, .column_count = form->column_count, .columns = columns};
    return hold(arrow);
}

static int append_value(struct store *store, struct arrow_column *column, size_t row, union value value)
{
    bool is_known = value_is_known(&column->column, value);
    column->is_known[row / 8] |= (uint8_t)(is_known << row % 8);
    column->null_count += !is_known;
    if (column->column.kind != COLUMN_TEXT) {
        column->cells[row] = value;
        return 0;
    }
    if (is_known) {
        size_t length = strlen(value.text);
        if (array_reserve(store, &column->bytes, column->bytes.count + REPAIRED_BYTES_PER_BYTE * length + 1))
            return -1;
        char *end = utf8_repair(column->bytes.at + column->bytes.count, value.text, length, UTF8_REPLACEMENT);
        column->bytes.count = (size_t)(end - column->bytes.at);
    }
    column->cells[row + 1].whole = (int64_t)column->bytes.count;
    return 0;
}

int arrow_table_append(struct arrow_table *arrow, const struct table *table, const struct strings *strings)
{
    struct table_reader reader = {.table = table, .strings = strings};
    for (size_t index = 0; index < table->row_count && !reader.failed; index++) {
        const union value *values = table_read(&reader, index);
        for (size_t i = 0; values && i < arrow->column_count; i++)
            reader.failed |= append_value(arrow->store, &arrow->columns[i], arrow->row_count, values[i]) != 0;
        arrow->row_count += values != NULL;
    }
    for (struct arrow_column *column = arrow->columns; column < arrow->columns + arrow->column_count; column++) {
        column->buffers[0] = column->is_known;
        column->buffers[1] = column->cells;
        column->buffers[2] = column->bytes.at;
    }
    table_reader_free(&reader);
    return reader.failed ? -1 : 0;
}

/* A consumer may move a child out and release it later, so each child is a holder too. */
static void release_child_schema(struct ArrowSchema *schema)
{
    arrow_table_release(schema->private_data);
    schema->release = NULL;
}

static void release_schema(struct ArrowSchema *schema)
{
    for (int64_t i = 0; i < schema->n_children; i++)
        if (schema->children[i]->release)
            schema->children[i]->release(schema->children[i]);
    free((void *)schema->children);
    schema->release = NULL;
}

static void release_child_array(struct ArrowArray *array)
{
    arrow_table_release(array->private_data);
    array->release = NULL;
}

static void release_array(struct ArrowArray *array)
{
    for (int64_t i = 0; i < array->n_children; i++)
        if (array->children[i]->release)
            array->children[i]->release(array->children[i]);
    free((void *)array->children);
    release_child_array(array);
}

static const char *format_of(const struct column *column)
{
    if (column->kind == COLUMN_TEXT)
        return "U";
    return column_is_real(column) ? "g" : "l";
}

struct streaming {
    struct arrow_table *arrow;
    bool has_given_rows;
};

static int give_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    struct arrow_table *arrow = ((struct streaming *)stream->private_data)->arrow;
    size_t count = arrow->column_count;
    struct ArrowSchema **children = (struct ArrowSchema **)calloc(count + 1, sizeof(void *) + sizeof **children);
    if (!children)
        return ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const struct column *column = &arrow->columns[i].column;
        children[i] = (struct ArrowSchema *)(children + count) + i;
        *children[i] = (struct ArrowSchema){.format = format_of(column),
                                            .name = column->key,
                                            .flags = ARROW_NULLABLE,
                                            .release = release_child_schema,
                                            .private_data = hold(arrow)};
    }
    *schema = (struct ArrowSchema){
        .format = "+s", .name = "", .n_children = (int64_t)count, .children = children, .release = release_schema};
    return 0;
}

static int give_rows(struct ArrowArrayStream *stream, struct ArrowArray *array)
{
    struct streaming *streaming = stream->private_data;
    struct arrow_table *arrow = streaming->arrow;
    size_t count = arrow->column_count;
    *array = (struct ArrowArray){0};
    if (streaming->has_given_rows || !arrow->row_count)
        return 0;
    struct ArrowArray **children = (struct ArrowArray **)calloc(count + 1, sizeof(void *) + sizeof **children);
    if (!children)
        return ENOMEM;
    for (size_t i = 0; i < count; i++) {
        struct arrow_column *column = &arrow->columns[i];
        children[i] = (struct ArrowArray *)(children + count) + i;
        *children[i] = (struct ArrowArray){.length = (int64_t)arrow->row_count,
                                           .null_count = column->null_count,
                                           .n_buffers = column->column.kind == COLUMN_TEXT ? 3 : 2,
                                           .buffers = column->buffers,
                                           .release = release_child_array,
                                           .private_data = hold(arrow)};
    }
    *array = (struct ArrowArray){.length = (int64_t)arrow->row_count,
                                 .n_buffers = 1,
                                 .buffers = &arrow->no_buffer,
                                 .n_children = (int64_t)count,
                                 .children = children,
                                 .release = release_array,
                                 .private_data = hold(arrow)};
    streaming->has_given_rows = true;
    return 0;
}

static const char *give_error(struct ArrowArrayStream *stream)
{
    (void)stream;
    return "out of memory";
}

static void release_stream(struct ArrowArrayStream *stream)
{
    arrow_table_release(((struct streaming *)stream->private_data)->arrow);
    free(stream->private_data);
    stream->release = NULL;
}

int arrow_table_stream(struct arrow_table *arrow, struct ArrowArrayStream *stream)
{
    struct streaming *streaming = calloc(1, sizeof *streaming);
    if (!streaming)
        return -1;
    streaming->arrow = hold(arrow);
    *stream = (struct ArrowArrayStream){.get_schema = give_schema,
                                        .get_next = give_rows,
                                        .get_last_error = give_error,
                                        .release = release_stream,
                                        .private_data = streaming};
    return 0;
}
