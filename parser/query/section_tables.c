/* The sections of a report, a diff or a merge as tables: in nanoseconds, and with instants that count from 1970. */
#include "parser/query/catalog.h"

/* The context of a part's rows. */
struct section_rows {
    const struct answer *answer;
    struct section_source source;
};

static const struct column source_columns[] = {COLUMN("input", ID), COLUMN("rank", ID)};

static void write_row(const struct table *table, size_t index, struct row *row)
{
    const struct section_rows *rows = table->context;
    const struct form *form = &rows->answer->form;
    const union value *values = answer_at(rows->answer, index);
    if (rows->source.is_one_of_several) {
        cell_int(row, rows->source.input);
        cell_int(row, rows->source.rank == NO_RANK ? UNKNOWN : rows->source.rank);
    }
    for (size_t i = 0; i < form->column_count; i++) {
        union value value = values[i];
        bool needs_origin = form->columns[i].flags & COLUMN_SINCE_ORIGIN && value.whole != UNKNOWN;
        if (needs_origin && __builtin_add_overflow(value.whole, rows->source.origin_ns, &value.whole))
            value.whole = UNKNOWN;
        cell_value(row, &form->columns[i], value);
    }
}

static int declare_columns(struct store *store, const struct form *section, bool names_source, struct form *form)
{
    size_t first = names_source ? COUNT_OF(source_columns) : 0;
    struct column *columns = store_alloc(store, first + section->column_count, sizeof *columns);
    if (!columns)
        return -1;
    memcpy(columns, source_columns, first * sizeof *columns);
    for (size_t i = 0; i < section->column_count; i++) {
        struct column *column = &columns[first + i];
        *column = section->columns[i];
        if (column->flags & COLUMN_SINCE_ORIGIN)
            column->kind = COLUMN_INSTANT;
        bool is_time = column->kind == COLUMN_TIME || column->kind == COLUMN_INSTANT;
        int stem = (int)strlen(column->key) - (ends_with(column->key, "_us") ? 3 : 0);
        if (is_time && !(column->key = store_printf(store, "%.*s_ns", stem, column->key)))
            return -1;
    }
    *form = (struct form){.columns = columns, .column_count = first + section->column_count};
    return 0;
}

int section_table_add(struct catalog *catalog, const struct answer *answer, struct section_source source,
                      struct relation *relation)
{
    struct section_rows *rows = store_alloc(catalog->store, 1, sizeof *rows);
    if (!rows)
        return -1;
    if (!relation->parts.count &&
        declare_columns(catalog->store, &answer->form, source.is_one_of_several, &relation->form))
        return -1;
    if (answer->note && source.is_one_of_several)
        text_printf(&catalog->notes, "%s of input %" PRId64 ": %s\n", answer->form.key, source.input, answer->note);
    else if (answer->note)
        text_printf(&catalog->notes, "%s: %s\n", answer->form.key, answer->note);
    *rows = (struct section_rows){.answer = answer, .source = source};
    struct table table = {
        .form = relation->form, .row_count = answer_rows(answer), .write_row = write_row, .context = rows};
    return array_add(catalog->store, &relation->parts,
                     (struct table_part){.table = table, .strings = &answer->answers->texts});
}
