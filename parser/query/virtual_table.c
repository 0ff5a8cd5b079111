/*
 * A relation as a read-only table of SQLite. SQLite builds no index on such a table, so a join would read it once for
 * each row of the other. A cursor that is asked for a second value of a column therefore builds one itself. It
 * also gives rows in the order of one column, which for a GROUP BY is several times faster than SQLite's sorter.
 */
#include <stdlib.h>

#include "common/sort.h"
#include "parser/query/sql.h"

struct virtual_table {
    sqlite3_vtab base;
    struct store *store;
    const struct relation *relation;
};

/* What plan_search tells start_search: a column plus 1, whether it orders by that, and how many columns it reads. */
enum { PLAN_COLUMN = 0x3fff, PLAN_ORDERS = 1 << 14, PLAN_WIDTH_SHIFT = 15 };

struct place {
    uint32_t part, row;
};

struct index_entry {
    uint64_t key; /* a value's hash, or its place in the order */
    struct place place;
};
DEFINE_SORT(sort_entries, struct index_entry, a->key < b->key)
typedef const struct string *text_place;
DEFINE_SORT(sort_texts, text_place, strcmp((*a)->bytes, (*b)->bytes) < 0)

struct cursor {
    sqlite3_vtab_cursor base;
    const struct virtual_table *table;
    struct table part;
    struct table_reader reader;
    size_t width; /* the columns that are read */
    struct place place;
    const union value *values; /* NULL after the last row */
    int sought_column;         /* plus 1; 0 until a value is sought */
    bool has_index, uses_index, gives_all;
    ARRAY(struct index_entry) index;
    size_t next_entry;
    uint64_t sought_hash;
};

static int connect_table(sqlite3 *database, void *context, int count, const char *const *words, sqlite3_vtab **made,
                         char **message)
{
    struct catalog *catalog = context;
    struct error error;
    const struct relation *relation = catalog_find(catalog, words[0], &error);
    (void)count;
    if (!relation) {
        *message = sqlite3_mprintf("%s", error.text);
        return SQLITE_ERROR;
    }
    sqlite3_str *declaration = sqlite3_str_new(database);
    for (size_t i = 0; i < relation->form.column_count; i++)
        sqlite3_str_appendf(declaration, "%s\"%w\" %s", i ? ", " : "CREATE TABLE x(", relation->form.columns[i].key,
                            column_sql_type(&relation->form.columns[i]));
    sqlite3_str_appendall(declaration, ")");
    char *text = sqlite3_str_finish(declaration);
    int code = text ? sqlite3_declare_vtab(database, text) : SQLITE_NOMEM;
    sqlite3_free(text);
    if (code)
        return code;
    struct virtual_table *table = calloc(1, sizeof *table);
    if (!table)
        return SQLITE_NOMEM;
    *table = (struct virtual_table){.store = catalog->store, .relation = relation};
    *made = &table->base;
    return SQLITE_OK;
}

static int disconnect_table(sqlite3_vtab *table)
{
    free(table);
    return SQLITE_OK;
}

/* Of several equalities, that on an id or a name leaves fewer rows than that on a rank or a device. */
static double rows_for_one_value(const struct column *column, double rows)
{
    if (ends_with(column->key, "id") || column->kind == COLUMN_INSTANT)
        return 1;
    bool is_coarse =
        strcmp(column->key, "input") == 0 || strcmp(column->key, "rank") == 0 || strcmp(column->key, "device") == 0;
    return is_coarse ? rows / 2 : sqrt(rows);
}

static bool can_order(const struct relation *relation, const sqlite3_index_info *plan)
{
    if (plan->nOrderBy != 1 || plan->aOrderBy[0].desc || plan->aOrderBy[0].iColumn < 0)
        return false;
    return !column_is_real(&relation->form.columns[plan->aOrderBy[0].iColumn]);
}

/* Bit i of `used` stands for column i. */
static size_t width_for(const struct relation *relation, sqlite3_uint64 used)
{
    for (size_t i = 0; i < COUNT_OF(relation->cuts); i++)
        if (relation->cuts[i] && !(used >> relation->cuts[i]))
            return relation->cuts[i];
    return relation->form.column_count;
}

static int plan_search(sqlite3_vtab *base, sqlite3_index_info *plan)
{
    const struct relation *relation = ((struct virtual_table *)base)->relation;
    double all_rows = 2;
    int best = -1;
    array_each(part, &relation->parts)
        all_rows += (double)part->table.row_count;
    plan->estimatedCost = all_rows;
    for (int i = 0; i < plan->nConstraint; i++) {
        const struct sqlite3_index_constraint *constraint = &plan->aConstraint[i];
        if (!constraint->usable || constraint->op != SQLITE_INDEX_CONSTRAINT_EQ || constraint->iColumn < 0)
            continue;
        const struct column *column = &relation->form.columns[constraint->iColumn];
        double rows = rows_for_one_value(column, all_rows);
        if (!column_is_real(column) && rows < plan->estimatedCost &&
            strcmp(sqlite3_vtab_collation(plan, i), "BINARY") == 0) {
            plan->estimatedCost = rows;
            best = i;
        }
    }
    plan->estimatedRows = (sqlite3_int64)plan->estimatedCost;
    if (best >= 0) {
        /* SQLite still checks each row, since hashes collide and a first search reads all. */
        plan->aConstraintUsage[best].argvIndex = 1;
        plan->idxNum = plan->aConstraint[best].iColumn + 1;
    } else if (can_order(relation, plan)) {
        plan->orderByConsumed = true;
        plan->idxNum = PLAN_ORDERS | (plan->aOrderBy[0].iColumn + 1);
    }
    plan->idxNum |= (int)width_for(relation, plan->colUsed) << PLAN_WIDTH_SHIFT;
    return SQLITE_OK;
}

static int open_cursor(sqlite3_vtab *table, sqlite3_vtab_cursor **made)
{
    struct cursor *cursor = calloc(1, sizeof *cursor);
    if (!cursor)
        return SQLITE_NOMEM;
    cursor->table = (struct virtual_table *)table;
    *made = &cursor->base;
    return SQLITE_OK;
}

static int close_cursor(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    table_reader_free(&cursor->reader);
    array_free(cursor->table->store, &cursor->index);
    free(cursor);
    return SQLITE_OK;
}

static void read_row(struct cursor *cursor)
{
    const struct table_part *part = &cursor->table->relation->parts.at[cursor->place.part];
    cursor->part = part->table;
    cursor->part.form.column_count = cursor->width;
    cursor->reader.table = &cursor->part;
    cursor->reader.strings = part->strings;
    cursor->values = table_read(&cursor->reader, cursor->place.row);
}

/* Stops at the first row from the cursor's place on. */
static void scan(struct cursor *cursor)
{
    const struct relation *relation = cursor->table->relation;
    struct place *place = &cursor->place;
    cursor->values = NULL;
    for (; place->part < relation->parts.count; place->part++, place->row = 0) {
        for (; place->row < relation->parts.at[place->part].table.row_count; place->row++) {
            read_row(cursor);
            if (cursor->values)
                return;
        }
    }
}

static int advance(sqlite3_vtab_cursor *base)
{
    struct cursor *cursor = (struct cursor *)base;
    if (!cursor->uses_index) {
        cursor->place.row++;
        scan(cursor);
    } else if (cursor->next_entry < cursor->index.count &&
               (cursor->gives_all || cursor->index.at[cursor->next_entry].key == cursor->sought_hash)) {
        cursor->place = cursor->index.at[cursor->next_entry++].place;
        read_row(cursor);
    } else {
        cursor->values = NULL;
    }
    return cursor->reader.failed ? SQLITE_NOMEM : SQLITE_OK;
}

static uint64_t hash_of(const struct column *column, union value value)
{
    return column->kind == COLUMN_TEXT ? hash_bytes(value.text, strlen(value.text)) : (uint64_t)value.whole;
}

static int build_index(struct cursor *cursor, size_t number)
{
    const struct column *column = &cursor->table->relation->form.columns[number];
    cursor->index.count = 0;
    cursor->place = (struct place){0};
    for (scan(cursor); cursor->values; cursor->place.row++, scan(cursor)) {
        if (!value_is_known(column, cursor->values[number]))
            continue;
        struct index_entry entry = {.key = hash_of(column, cursor->values[number]), .place = cursor->place};
        if (array_add(cursor->table->store, &cursor->index, entry))
            return -1;
    }
    cursor->has_index = true;
    return sort_entries(cursor->table->store, cursor->index.at, cursor->index.count);
}

/* Replaces each key, the id of a text, by that text's place in SQLite's order, where NULL comes first. */
static int rank_texts(struct cursor *cursor, const struct strings *texts)
{
    struct store *store = texts->store;
    size_t count = texts->all.count - 1;
    text_place *sorted = (text_place *)store_alloc(store, count + 1, sizeof *sorted);
    uint32_t *ranks = store_alloc(store, count + 1, sizeof *ranks);
    if (!sorted || !ranks)
        return -1;
    for (size_t i = 0; i < count; i++)
        sorted[i] = &texts->all.at[i + 1];
    if (sort_texts(store, sorted, count))
        return -1;
    for (size_t i = 0; i < count; i++)
        ranks[sorted[i] - texts->all.at] = (uint32_t)i + 1;
    array_each(entry, &cursor->index)
        entry->key = ranks[entry->key];
    return 0;
}

static int build_order(struct cursor *cursor, size_t number, struct strings *texts)
{
    bool is_text = cursor->table->relation->form.columns[number].kind == COLUMN_TEXT;
    cursor->index.count = 0;
    cursor->place = (struct place){0};
    for (scan(cursor); cursor->values; cursor->place.row++, scan(cursor)) {
        union value value = cursor->values[number];
        /* UNKNOWN is the least whole number, so NULL comes first here too. */
        struct index_entry entry = {.key = (uint64_t)value.whole - (uint64_t)UNKNOWN, .place = cursor->place};
        if (is_text)
            entry.key = value.text ? intern(texts, value.text) : UNKNOWN_TEXT;
        if (array_add(cursor->table->store, &cursor->index, entry))
            return -1;
    }
    if (store_failure(texts->store, &(struct error){0}) || (is_text && rank_texts(cursor, texts)))
        return -1;
    return sort_entries(cursor->table->store, cursor->index.at, cursor->index.count);
}

static int start_in_order(struct cursor *cursor, size_t number)
{
    struct store *scratch = store_open(store_limit(cursor->table->store));
    struct strings texts;
    bool failed = !scratch || strings_init(&texts, scratch) || build_order(cursor, number, &texts);
    store_close(scratch);
    cursor->has_index = false;
    cursor->uses_index = true;
    cursor->next_entry = 0;
    return failed ? SQLITE_NOMEM : advance(&cursor->base);
}

static int start_search(sqlite3_vtab_cursor *base, int plan, const char *plan_text, int count, sqlite3_value **sought)
{
    struct cursor *cursor = (struct cursor *)base;
    const struct relation *relation = cursor->table->relation;
    int sought_column = plan & PLAN_COLUMN;
    const struct column *column = &relation->form.columns[MAX(sought_column - 1, 0)];
    size_t width = (size_t)plan >> PLAN_WIDTH_SHIFT;
    int type = count ? sqlite3_value_type(sought[0]) : 0;
    (void)plan_text;
    if (width != cursor->width)
        table_reader_free(&cursor->reader);
    cursor->width = width;
    cursor->values = NULL;
    cursor->gives_all = plan & PLAN_ORDERS;
    if (cursor->gives_all)
        return start_in_order(cursor, (size_t)sought_column - 1);
    if (type == SQLITE_NULL)
        return SQLITE_OK;
    bool is_repeated = sought_column == cursor->sought_column;
    cursor->has_index &= is_repeated;
    cursor->sought_column = sought_column;
    /* A value of another type may still be equal after SQLite has converted it. */
    cursor->uses_index = is_repeated && type == (column->kind == COLUMN_TEXT ? SQLITE_TEXT : SQLITE_INTEGER);
    if (!cursor->uses_index) {
        cursor->place = (struct place){0};
        scan(cursor);
        return cursor->reader.failed ? SQLITE_NOMEM : SQLITE_OK;
    }
    if (!cursor->has_index && build_index(cursor, (size_t)sought_column - 1))
        return SQLITE_NOMEM;
    union value value = WHOLE(sqlite3_value_int64(sought[0]));
    if (type == SQLITE_TEXT)
        value.text = text_or((const char *)sqlite3_value_text(sought[0]), "");
    cursor->sought_hash = hash_of(column, value);
    cursor->next_entry = COUNT_LEADING(entry, &cursor->index, entry->key < cursor->sought_hash);
    return advance(base);
}

static int is_at_end(sqlite3_vtab_cursor *base)
{
    return !((struct cursor *)base)->values;
}

static int give_value(sqlite3_vtab_cursor *base, sqlite3_context *result, int number)
{
    const struct cursor *cursor = (struct cursor *)base;
    const struct column *column = &cursor->table->relation->form.columns[number];
    union value value = cursor->values[number];
    if (!value_is_known(column, value))
        sqlite3_result_null(result);
    else if (column->kind == COLUMN_TEXT)
        sqlite3_result_text(result, value.text, -1, SQLITE_TRANSIENT); /* NOLINT(performance-no-int-to-ptr) */
    else if (column_is_real(column))
        sqlite3_result_double(result, value.real);
    else
        sqlite3_result_int64(result, value.whole);
    return SQLITE_OK;
}

static int give_row_id(sqlite3_vtab_cursor *base, sqlite3_int64 *id)
{
    struct place place = ((struct cursor *)base)->place;
    *id = (sqlite3_int64)place.part << 32 | place.row;
    return SQLITE_OK;
}

/* Without xCreate a module is itself a table of its name, connected when a query first names it. */
static const sqlite3_module module = {
    .xConnect = connect_table,
    .xBestIndex = plan_search,
    .xDisconnect = disconnect_table,
    .xOpen = open_cursor,
    .xClose = close_cursor,
    .xFilter = start_search,
    .xNext = advance,
    .xEof = is_at_end,
    .xColumn = give_value,
    .xRowid = give_row_id,
};

int virtual_tables_add(sqlite3 *database, struct catalog *catalog)
{
    array_each(name, &catalog->names) {
        int code = sqlite3_create_module(database, *name, &module, catalog);
        if (code)
            return code;
    }
    return SQLITE_OK;
}
