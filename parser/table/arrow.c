#include "parser/table/arrow.h"

#include <errno.h>
#include <stdatomic.h>
#include <stdlib.h>

#include "common/machine.h"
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
/* Batches are filled side by side. */
enum { BATCH_ROWS = 1 << 15 };

struct arrow_column {
    int64_t null_count;
    uint8_t *is_known;  /* a bit for each row */
    union value *cells; /* of a text, where it ends in `bytes`, after a first cell of 0 */
    ARRAY(char) bytes;
    const void *buffers[3];
};

struct batch {
    const struct table_part *part; /* only while the batch is filled */
    size_t first_index, end_index; /* of the part's rows, some of which it may leave out */
    size_t row_count;
    struct arrow_column *columns;
};

struct arrow_table {
    struct store *store;
    atomic_size_t holders;
    size_t column_count;
    struct column *columns;
    ARRAY(struct batch) batches;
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

static int make_columns(const struct arrow_table *arrow, struct batch *batch)
{
    size_t most_rows = batch->end_index - batch->first_index;
    batch->columns = store_alloc(arrow->store, arrow->column_count, sizeof *batch->columns);
    for (size_t i = 0; batch->columns && i < arrow->column_count; i++) {
        struct arrow_column *column = &batch->columns[i];
        column->is_known = store_alloc(arrow->store, most_rows / 8 + 1, 1);
        column->cells = store_alloc(arrow->store, most_rows + 1, sizeof *column->cells);
        if (!column->is_known || !column->cells || array_reserve(arrow->store, &column->bytes, 1))
            return -1;
        memset(column->is_known, UINT8_MAX, most_rows / 8 + 1);
    }
    return batch->columns ? 0 : -1;
}

static void mark_unknown(struct arrow_column *column, size_t row)
{
    column->is_known[row / 8] &= (uint8_t) ~(1u << row % 8);
    column->null_count++;
}

static int append_text(struct store *store, struct arrow_column *column, size_t row, const char *text)
{
    if (!text) {
        mark_unknown(column, row);
    } else {
        size_t length = strlen(text);
        if (array_reserve(store, &column->bytes, column->bytes.count + REPAIRED_BYTES_PER_BYTE * length + 1))
            return -1;
        char *end = utf8_repair(column->bytes.at + column->bytes.count, text, length, UTF8_REPLACEMENT);
        column->bytes.count = (size_t)(end - column->bytes.at);
    }
    column->cells[row + 1].whole = (int64_t)column->bytes.count;
    return 0;
}

/* Cells start as 0. Many columns have nothing else, or only unknowns, and their pages then never cost anything. */
static void append_number(struct arrow_column *column, size_t row, bool is_known, union value value)
{
    if (!is_known)
        mark_unknown(column, row);
    else if (value.whole)
        column->cells[row] = value;
}

static int append_row(const struct arrow_table *arrow, struct batch *batch, const union value *values)
{
    size_t row = batch->row_count++, count = arrow->column_count;
    const struct column *declared = arrow->columns;
    struct arrow_column *columns = batch->columns;
    for (size_t i = 0; i < count; i++) {
        if (declared[i].kind != COLUMN_TEXT)
            append_number(&columns[i], row, value_is_known(&declared[i], values[i]), values[i]);
        else if (append_text(arrow->store, &columns[i], row, values[i].text))
            return -1;
    }
    return 0;
}

static void finish_column(struct arrow_column *column)
{
    column->buffers[0] = column->is_known;
    column->buffers[1] = column->cells;
    column->buffers[2] = column->bytes.at;
}

static int fill_batch(void *context, size_t number)
{
    const struct arrow_table *arrow = context;
    struct batch batch = arrow->batches.at[number];
    struct table_reader reader = {.table = &batch.part->table, .strings = batch.part->strings};
    reader.failed = make_columns(arrow, &batch) != 0;
    for (size_t index = batch.first_index; index < batch.end_index && !reader.failed; index++) {
        const union value *values = table_read(&reader, index);
        if (values && append_row(arrow, &batch, values))
            reader.failed = true;
    }
    table_reader_free(&reader);
    if (reader.failed)
        return -1;
    for (size_t i = 0; i < arrow->column_count; i++)
        finish_column(&batch.columns[i]);
    arrow->batches.at[number] = batch;
    return 0;
}

static int declare_columns(struct arrow_table *arrow, const struct form *form)
{
    arrow->column_count = form->column_count;
    arrow->columns = store_alloc(arrow->store, form->column_count + 1, sizeof *arrow->columns);
    for (size_t i = 0; arrow->columns && i < form->column_count; i++) {
        const char *key = store_printf(arrow->store, "%s", form->columns[i].key);
        if (!key)
            return -1;
        arrow->columns[i] = (struct column){.key = key, .kind = form->columns[i].kind};
    }
    return arrow->columns ? 0 : -1;
}

static int plan_batches(struct arrow_table *arrow, const struct table_part *parts, size_t count)
{
    for (const struct table_part *part = parts; count--; part++) {
        for (size_t first = 0; first < part->table.row_count; first += BATCH_ROWS) {
            size_t end = MIN(first + BATCH_ROWS, part->table.row_count);
            struct batch batch = {.part = part, .first_index = first, .end_index = end};
            if (array_add(arrow->store, &arrow->batches, batch))
                return -1;
        }
    }
    return 0;
}

struct arrow_table *arrow_table_read(const struct form *form, const struct table_part *parts, size_t count,
                                     size_t memory_limit, unsigned jobs)
{
    struct store *store = store_open(memory_limit);
    if (!store)
        return NULL;
    struct arrow_table *arrow = store_alloc(store, 1, sizeof *arrow);
    if (arrow)
        arrow->store = store;
    if (!arrow || declare_columns(arrow, form) || plan_batches(arrow, parts, count) ||
        parallel_for(jobs, arrow->batches.count, fill_batch, arrow)) {
        store_close(store);
        return NULL;
    }
    KEEP_IF(&arrow->batches, batch, batch->row_count);
    return hold(arrow);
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
    size_t next_batch;
};

static int give_schema(struct ArrowArrayStream *stream, struct ArrowSchema *schema)
{
    struct arrow_table *arrow = ((struct streaming *)stream->private_data)->arrow;
    size_t count = arrow->column_count;
    struct ArrowSchema **children = (struct ArrowSchema **)calloc(count + 1, sizeof(void *) + sizeof **children);
    if (!children)
        return ENOMEM;
    for (size_t i = 0; i < count; i++) {
        const struct column *column = &arrow->columns[i];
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
    if (streaming->next_batch == arrow->batches.count)
        return 0;
    const struct batch *batch = &arrow->batches.at[streaming->next_batch];
    struct ArrowArray **children = (struct ArrowArray **)calloc(count + 1, sizeof(void *) + sizeof **children);
    if (!children)
        return ENOMEM;
    for (size_t i = 0; i < count; i++) {
        struct arrow_column *column = &batch->columns[i];
        children[i] = (struct ArrowArray *)(children + count) + i;
        *children[i] = (struct ArrowArray){.length = (int64_t)batch->row_count,
                                           .null_count = column->null_count,
                                           .n_buffers = arrow->columns[i].kind == COLUMN_TEXT ? 3 : 2,
                                           .buffers = column->buffers,
                                           .release = release_child_array,
                                           .private_data = hold(arrow)};
    }
    *array = (struct ArrowArray){.length = (int64_t)batch->row_count,
                                 .n_buffers = 1,
                                 .buffers = &arrow->no_buffer,
                                 .n_children = (int64_t)count,
                                 .children = children,
                                 .release = release_array,
                                 .private_data = hold(arrow)};
    streaming->next_batch++;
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
