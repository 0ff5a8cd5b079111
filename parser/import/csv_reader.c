#include "parser/import/csv_reader.h"

#include <ctype.h>
#include <math.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

#include "common/bytes.h"
#include "parser/import/csv_rows.h"
#include "parser/import/numeral.h"

enum { MOST_COLUMNS = 1 << 16, TITLE_ROWS = 50, TITLE_BYTES = 96, PLAIN_SURVEY_ROWS = 1000, SPREADSHEET_DIGITS = 15 };
enum { SEEN_POINT = 1, SEEN_COMMA = 2 };
#define ABSENT SIZE_MAX
#define DAY_NS ((int64_t)24 * 3600 * 1000000000)

struct place {
    size_t position, twin; /* a second column of the same name makes the table ambiguous */
    uint64_t factor;       /* from the title's unit to nanoseconds or bytes */
    unsigned marks_seen;
    size_t rounded_count, exact_count;
    struct text text;
};

struct csv_reader {
    char *path;
    struct error *error;
    const struct csv_column *columns;
    size_t count;
    struct csv_file file;
    char separator;
    struct csv_rows header, rows;
    size_t width, needed_width;
    bool is_plain; /* npuprof's own dialect, which puts an apostrophe before a formula */
    bool surveyed, groups_digits;
    unsigned marks_seen;
    struct place places[];
};

static const struct unit {
    const char *suffix;
    enum csv_kind kind;
    uint64_t factor;
} units[] = {
    {"(ns)", CSV_TIME, 1},         {"(us)", CSV_TIME, 1000},     {"(\u00b5s)", CSV_TIME, 1000},
    {"(\u03bcs)", CSV_TIME, 1000}, {"(ms)", CSV_TIME, 1000000},  {"(s)", CSV_TIME, 1000000000},
    {"(b)", CSV_BYTES, 1},         {"(kb)", CSV_BYTES, 1 << 10}, {"(mb)", CSV_BYTES, 1 << 20},
    {"(gb)", CSV_BYTES, 1 << 30},
};

static size_t blank_length(const char *text)
{
    if (*text == ' ' || *text == '\t')
        return 1;
    return *text == '\xc2' && text[1] == '\xa0' ? 2 : 0; /* a no-break space */
}

/* Lowers the case, and drops blanks and underscores. */
static void plain_title(const char *title, size_t length, char plain[TITLE_BYTES])
{
    size_t count = 0;
    for (size_t i = 0; i < length && count + 1 < TITLE_BYTES; i += MAX(blank_length(title + i), 1))
        if (!blank_length(title + i) && !strchr("_\r\n", title[i]))
            plain[count++] = (char)tolower((unsigned char)title[i]);
    plain[count] = 0;
}

/* Cuts the unit off a plain title. Returns its factor, or that of the vendor's usual unit. */
static uint64_t take_unit(char *plain, enum csv_kind kind)
{
    for (const struct unit *unit = units; unit < units + COUNT_OF(units); unit++) {
        if (unit->kind == kind && ends_with(plain, unit->suffix)) {
            plain[strlen(plain) - strlen(unit->suffix)] = 0;
            return unit->factor;
        }
    }
    return kind == CSV_TIME ? 1000 : 1;
}

/* The factor of the column if this is its plain title, else 0. */
static uint64_t match_title(const struct csv_column *column, const char title[TITLE_BYTES])
{
    char found[TITLE_BYTES], wanted[TITLE_BYTES];
    for (const char *name = column->names; *name; name += *name == '|') {
        size_t length = strcspn(name, "|");
        if (tolower((unsigned char)*name) == *title) {
            memcpy(found, title, TITLE_BYTES);
            uint64_t factor = take_unit(found, column->kind);
            plain_title(name, length, wanted);
            take_unit(wanted, column->kind);
            if (strcmp(found, wanted) == 0)
                return factor;
        }
        name += length;
    }
    return 0;
}

/* Takes the row as the header. Returns how many columns it has. */
static size_t place_columns(struct csv_reader *reader, const struct csv_rows *row)
{
    size_t found = 0;
    for (size_t column = 0; column < reader->count; column++)
        reader->places[column] = (struct place){.position = ABSENT, .twin = ABSENT};
    for (size_t position = 0; position < MIN(row->count, MOST_COLUMNS); position++) {
        char title[TITLE_BYTES] = "";
        plain_title(csv_rows_cell(row, position), strlen(csv_rows_cell(row, position)), title);
        for (size_t column = 0; column < reader->count; column++) {
            struct place *place = &reader->places[column];
            uint64_t factor = match_title(&reader->columns[column], title);
            if (factor && place->factor) {
                place->twin = position;
            } else if (factor) {
                *place = (struct place){.position = position, .twin = ABSENT, .factor = factor};
                found++;
            }
        }
    }
    return found;
}

static int refuse_row(const struct csv_reader *reader, const struct csv_rows *rows)
{
    if (!rows->is_too_long)
        return error_no_memory(reader->error);
    return error_set(reader->error, "%s: line %zu: a quote is never closed, or the row is past the limit of %d bytes",
                     reader->path, rows->line, LONGEST_CSV_ROW);
}

/* The header is the row, under any separator, that names the most columns. Leaves it in reader->header. */
static int find_header(struct csv_reader *reader)
{
    const char *start = reader->file.start, *end = MIN(reader->file.end, start + (1 << 20));
    size_t most = 0, header_row = 0;
    reader->separator = ',';
    for (const char *separator = ",;\t|"; *separator; separator++) {
        struct csv_rows rows;
        csv_rows_open(&rows, start, end, 1, *separator);
        for (size_t row = 0; row < TITLE_ROWS && csv_rows_next(&rows) > 0; row++) {
            size_t found = place_columns(reader, &rows);
            if (found > most) {
                most = found;
                header_row = row;
                reader->separator = *separator;
            }
        }
        csv_rows_close(&rows);
    }
    csv_rows_open(&reader->header, start, reader->file.end, 1, reader->separator);
    for (size_t row = 0; row <= header_row; row++)
        if (csv_rows_next(&reader->header) < 0)
            return refuse_row(reader, &reader->header);
    if (reader->header.count > MOST_COLUMNS)
        return error_set(reader->error, "%s: line %zu: past the limit of %d columns", reader->path, reader->header.line,
                         MOST_COLUMNS);
    place_columns(reader, &reader->header);
    return 0;
}

static bool is_blank(const char *text)
{
    while (blank_length(text))
        text += blank_length(text);
    return !*text;
}

/* The number of cells up to the last that is not blank. */
static size_t filled_width(const struct csv_rows *row)
{
    size_t width = row->count;
    while (width && is_blank(csv_rows_cell(row, width - 1)))
        width--;
    return width;
}

static int check_header(struct csv_reader *reader)
{
    struct text missing = {0};
    reader->width = filled_width(&reader->header);
    for (size_t i = 0; i < reader->count; i++) {
        const struct csv_column *column = &reader->columns[i];
        const struct place *place = &reader->places[i];
        if (place->position == ABSENT && column->required)
            text_printf(&missing, "%s'%.*s'", missing.length ? ", " : "", (int)strcspn(column->names, "|"),
                        column->names);
        else if (column->required)
            reader->needed_width = MAX(reader->needed_width, place->position + 1);
        reader->is_plain |= column->kind == CSV_TIME && place->factor == 1;
    }
    int result = missing.length ? error_set(reader->error, "%s: missing columns: %s", reader->path, missing.bytes) : 0;
    text_free(&missing);
    for (const struct place *place = reader->places; !result && place < reader->places + reader->count; place++)
        if (place->twin != ABSENT)
            result = error_set(reader->error, "%s: ambiguous: columns %zu and %zu are '%s' and '%s'; remove one",
                               reader->path, place->position + 1, place->twin + 1, csv_title(reader, place->position),
                               csv_title(reader, place->twin));
    return result;
}

static void open_body(const struct csv_reader *reader, struct csv_rows *rows)
{
    csv_rows_open(rows, reader->header.next, reader->file.end, reader->header.next_line, reader->separator);
}

struct csv_reader *csv_open(const char *path, const struct csv_column *columns, size_t count, struct error *error)
{
    struct csv_reader *reader = calloc(1, sizeof *reader + count * sizeof *reader->places);
    if (!reader || !(reader->path = strdup(path))) {
        free(reader);
        error_no_memory(error);
        return NULL;
    }
    reader->error = error;
    reader->columns = columns;
    reader->count = count;
    if (csv_file_open(&reader->file, path, error) || find_header(reader) || check_header(reader)) {
        csv_close(reader);
        return NULL;
    }
    open_body(reader, &reader->rows);
    return reader;
}

void csv_close(struct csv_reader *reader)
{
    if (!reader)
        return;
    for (size_t i = 0; i < reader->count; i++)
        text_free(&reader->places[i].text);
    csv_rows_close(&reader->header);
    csv_rows_close(&reader->rows);
    csv_file_close(&reader->file);
    free(reader->path);
    free(reader);
}

/* As when slices of a table were joined with cat. */
static bool repeats_header(const struct csv_reader *reader)
{
    for (size_t position = reader->width; position-- > 0;)
        if (!ends_with(csv_cell(reader, position), csv_title(reader, position)))
            return false;
    return true;
}

int csv_next(struct csv_reader *reader)
{
    struct csv_rows *rows = &reader->rows;
    int result;
    while ((result = csv_rows_next(rows)) > 0 && (!filled_width(rows) || repeats_header(reader)))
        continue;
    if (result < 0)
        return refuse_row(reader, rows);
    if (rows->is_cut)
        return error_set(reader->error, "%s: line %zu: a quote is never closed", reader->path, rows->line);
    if (!result)
        return 0;
    bool unfinished = rows->next == rows->end && rows->end[-1] != '\n' && rows->end[-1] != '\r';
    if (rows->count < (unfinished ? reader->width : reader->needed_width))
        return error_set(reader->error, "%s: line %zu has %zu cells and the header %zu: the row is cut short",
                         reader->path, rows->line, rows->count, reader->width);
    if (filled_width(rows) > reader->width)
        return error_set(reader->error,
                         "%s: line %zu has %zu cells and the header %zu, which is ambiguous: put quotes around the "
                         "name or number that holds a '%c'",
                         reader->path, rows->line, filled_width(rows), reader->width, reader->separator);
    return 1;
}

int csv_each(const char *path, const struct csv_column *columns, size_t count,
             int (*read)(void *context, struct csv_reader *reader), void *context, struct error *error)
{
    struct csv_reader *reader = csv_open(path, columns, count, error);
    int result = reader ? 0 : -1;
    while (!result && (result = csv_next(reader)) > 0)
        result = read(context, reader) ? -1 : 0;
    csv_close(reader);
    return result;
}

bool csv_has(const struct csv_reader *reader, size_t column)
{
    return reader->places[column].position != ABSENT;
}

static const char *trimmed(const char *cell, struct text *copy)
{
    while (blank_length(cell))
        cell += blank_length(cell);
    size_t whole = strlen(cell), length = whole;
    while (length && (blank_length(cell + length - 1) || (length > 1 && blank_length(cell + length - 2) == 2)))
        length -= blank_length(cell + length - 1) ? 1 : 2;
    if (length > 1 && cell[0] == '"' && cell[length - 1] == '"') {
        cell++;
        length -= 2;
    }
    if (length == whole)
        return cell;
    copy->length = 0;
    text_append(copy, cell, length);
    return text_string(copy);
}

const char *csv_text(struct csv_reader *reader, size_t column)
{
    struct place *place = &reader->places[column];
    const char *text = trimmed(csv_cell(reader, place->position), &place->text);
    return text + (reader->is_plain && text[0] == '\'' && text[1] && strchr("=+-@\t\r", text[1]));
}

string_id csv_intern(struct csv_reader *reader, size_t column, struct strings *strings)
{
    const char *text = csv_text(reader, column);
    return *text && strcasecmp(text + (*text == '#'), "N/A") != 0 ? intern(strings, text) : UNKNOWN_TEXT;
}

int csv_refuse(struct csv_reader *reader, size_t column, const char *format, ...)
{
    va_list list;
    va_start(list, format);
    vsnprintf(reader->error->text, sizeof reader->error->text, format, list);
    va_end(list);
    return error_wrap(reader->error, "%s: line %zu: %s is '%.60s'", reader->path, reader->rows.line,
                      csv_title(reader, reader->places[column].position), csv_text(reader, column));
}

/* Notes the decimal marks that the numbers of each column leave no doubt about. */
static void survey_marks(struct csv_reader *reader, size_t most_rows)
{
    struct csv_rows rows;
    struct text copy = {0};
    open_body(reader, &rows);
    for (size_t row = 0; row < most_rows && csv_rows_next(&rows) > 0; row++) {
        for (size_t i = 0; i < reader->count; i++) {
            struct place *place = &reader->places[i];
            const char *cell = csv_rows_cell(&rows, place->position);
            struct numeral numeral;
            if (reader->columns[i].kind == CSV_TEXT || numeral_parse(trimmed(cell, &copy), 0, &numeral) ||
                !numeral.mark)
                continue;
            place->marks_seen |= numeral.mark == '.' ? SEEN_POINT : SEEN_COMMA;
            reader->groups_digits |= strchr(cell, numeral.mark == '.' ? ',' : '.') != NULL;
            /* A tab makes a spreadsheet keep the cell as text, so it says nothing of how numbers were saved. */
            reader->marks_seen |= ends_with(cell, "\t") ? 0 : place->marks_seen;
        }
    }
    text_free(&copy);
    csv_rows_close(&rows);
    reader->surveyed = true;
}

/* The decimal mark of a column in which `doubtful` could also group thousands; 0 if nothing tells. */
static char decimal_mark(struct csv_reader *reader, size_t column, char doubtful)
{
    bool looks_plain = reader->separator == ',' && doubtful == '.';
    if (!reader->surveyed)
        survey_marks(reader, looks_plain ? PLAIN_SURVEY_ROWS : SIZE_MAX);
    bool has_own = reader->places[column].marks_seen;
    unsigned seen = has_own ? reader->places[column].marks_seen : reader->marks_seen;
    if (seen != SEEN_COMMA && seen != SEEN_POINT)
        return !seen && looks_plain ? '.' : 0;
    char mark = seen == SEEN_COMMA ? ',' : '.';
    /* Columns can differ in their marks. So a time is not made 1,000 times longer on the word of another column alone.
     */
    bool is_doubtful_time = reader->columns[column].kind == CSV_TIME && mark != doubtful;
    return is_doubtful_time && !has_own && !reader->groups_digits ? 0 : mark;
}

/* Returns 1 for a number, 0 for an unknown, or -1. */
static int read_numeral(struct csv_reader *reader, size_t column, struct numeral *numeral)
{
    static const char *const unknowns[] = {"", "N/A", "#N/A", "NA", "NaN", "null", "None", "-"};
    const char *text = csv_text(reader, column);
    text += *text == '\'';
    enum numeral_status status = numeral_parse(text, 0, numeral);
    if (status == NUMERAL_AMBIGUOUS)
        status = numeral_parse(text, decimal_mark(reader, column, numeral->mark), numeral);
    if (status == NUMERAL_GOOD)
        return 1;
    if (status == NUMERAL_AMBIGUOUS)
        return csv_refuse(reader, column,
                          "ambiguous, since the '%c' could mark decimals or thousands; save the table with commas "
                          "between cells, decimal points and no thousands separator",
                          numeral->mark);
    for (size_t i = 0; i < COUNT_OF(unknowns); i++)
        if (strcasecmp(text, unknowns[i]) == 0)
            return 0;
    return csv_refuse(reader, column, "expected a number");
}

/* A time has lost digits if it is too long for a spreadsheet, and all that it could not keep are zeros. */
static void note_rounding(struct place *place, const struct numeral *numeral)
{
    int significant = 0, zeros = 0;
    uint64_t digits = numeral->digits;
    for (; digits && digits % 10 == 0; digits /= 10)
        zeros++;
    for (; digits; digits /= 10)
        significant++;
    bool too_long = significant + zeros + numeral->exponent > SPREADSHEET_DIGITS;
    if (too_long && significant <= SPREADSHEET_DIGITS && numeral->exponent > -3)
        place->rounded_count++;
    else
        place->exact_count++;
}

int csv_integer(struct csv_reader *reader, size_t column, int64_t *value)
{
    struct numeral numeral;
    *value = CSV_UNKNOWN;
    int result = read_numeral(reader, column, &numeral);
    if (result <= 0)
        return result;
    if (!numeral_integer(&numeral, reader->places[column].factor, value))
        return csv_refuse(reader, column, "too large");
    if (reader->columns[column].kind == CSV_NUMBER && numeral.exponent < 0 && (double)*value != numeral_real(&numeral))
        return csv_refuse(reader, column, "expected a whole number");
    if (reader->columns[column].kind == CSV_TIME)
        note_rounding(&reader->places[column], &numeral);
    return 0;
}

int csv_within(struct csv_reader *reader, size_t column, int64_t most, int64_t *value)
{
    if (csv_integer(reader, column, value))
        return -1;
    if (*value == CSV_UNKNOWN || (*value >= 0 && *value <= most))
        return 0;
    return csv_refuse(reader, column, "out of range%s", most == DAY_NS ? ", which is 0 to 24 hours" : "");
}

int csv_duration(struct csv_reader *reader, size_t column, int64_t *ns)
{
    return csv_within(reader, column, DAY_NS, ns);
}

int csv_real(struct csv_reader *reader, size_t column, double *value)
{
    struct numeral numeral;
    int result = read_numeral(reader, column, &numeral);
    *value = result > 0 ? numeral_real(&numeral) * (double)reader->places[column].factor : NAN;
    return MIN(result, 0);
}

bool csv_is_rounded(const struct csv_reader *reader, size_t column)
{
    return reader->places[column].rounded_count > reader->places[column].exact_count;
}

size_t csv_width(const struct csv_reader *reader)
{
    return reader->width;
}

const char *csv_title(const struct csv_reader *reader, size_t position)
{
    return csv_rows_cell(&reader->header, position);
}

const char *csv_cell(const struct csv_reader *reader, size_t position)
{
    return csv_rows_cell(&reader->rows, position);
}
