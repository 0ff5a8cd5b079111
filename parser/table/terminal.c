#include "parser/table/terminal.h"

#include <inttypes.h>
#include <stdlib.h>

enum { INDENT = 2, GUTTER = 2, NARROWEST_TEXT = 14, WIDEST_TEXT = 64, PRINT_AT_BYTES = 64 << 10 };

/* Three significant digits. The limits are where rounding would give a fourth. */
static struct figure scaled(int64_t whole, double step, const char *const units[4])
{
    struct figure figure;
    double size = (double)whole;
    size_t unit = 0;
    for (; unit < 3 && fabs(size) >= 999.5; unit++)
        size /= step;
    int places = 2;
    if (!unit || fabs(size) >= 99.95)
        places = 0;
    else if (fabs(size) >= 9.995)
        places = 1;
    snprintf(figure.text, sizeof figure.text, "%.*f%s", places, size, whole ? units[unit] : "");
    return figure;
}

static struct figure grouped(int64_t whole)
{
    struct figure figure = {0};
    char digits[24];
    int count = snprintf(digits, sizeof digits, "%" PRId64, whole);
    for (int i = 0, length = 0; i < count; i++) {
        if (i > (whole < 0) && (count - i) % 3 == 0)
            figure.text[length++] = ',';
        figure.text[length++] = digits[i];
    }
    return figure;
}

struct figure figure_of(enum column_kind kind, union value value)
{
    struct figure figure = {"N/A"};
    if (!value_is_known(&(struct column){.kind = kind}, value))
        return figure;
    if (kind == COLUMN_TIME)
        return scaled(value.whole, 1000, (const char *[]){" ns", " us", " ms", " s"});
    if (kind == COLUMN_BYTES)
        return scaled(value.whole, 1024, (const char *[]){" B", " KiB", " MiB", " GiB"});
    if (kind == COLUMN_COUNT)
        return grouped(value.whole);
    if (kind == COLUMN_INSTANT)
        *put_thousandths(figure.text, value.whole, THREE_DECIMALS) = '\0';
    else if (kind == COLUMN_ID)
        snprintf(figure.text, sizeof figure.text, "%" PRId64, value.whole);
    else if (kind == COLUMN_PERCENT)
        snprintf(figure.text, sizeof figure.text, "%.1f%%", value.real);
    else if (kind == COLUMN_CHANGE)
        snprintf(figure.text, sizeof figure.text, "%+.1f%%", value.real);
    else
        snprintf(figure.text, sizeof figure.text, "%.3f", value.real);
    return figure;
}

static const char *shown_text(const struct column *column, union value value, struct figure *figure)
{
    if (column->kind == COLUMN_TEXT && value.text)
        return value.text;
    *figure = figure_of(column->kind, value);
    if (column->flags & COLUMN_EXACT && column_is_real(column) && isfinite(value.real))
        snprintf(figure->text, sizeof figure->text, EXACT_REAL_FORMAT, value.real);
    return figure->text;
}

/* Characters from U+3000 to U+DFFF, which are mostly East Asian, take two places. */
static size_t byte_width(unsigned char byte)
{
    if (is_utf8_continuation((char)byte))
        return 0;
    return byte >= 0xe3 && byte <= 0xed ? 2 : 1;
}

static size_t text_width(const char *text)
{
    size_t width = 0;
    while (*text)
        width += byte_width((unsigned char)*text++);
    return width;
}

/* Control characters in a name must not reach the terminal, nor must bytes that are not UTF-8. */
static void write_printable(struct text *out, const char *text, size_t length)
{
    size_t start = out->length;
    text_append(out, text, length);
    if (!out->failed)
        make_printable(out->bytes + start);
}

/* The longest start of a text that is at most so wide, in bytes. */
static size_t fitting_bytes(const char *text, size_t width)
{
    size_t length = 0;
    for (size_t used = 0; text[length]; length++) {
        used += byte_width((unsigned char)text[length]);
        if (used > width)
            break;
    }
    return length;
}

/* Names tend to differ at both ends, so a long one loses its middle. */
static void write_cell(struct text *out, const char *text, size_t width, bool to_right)
{
    size_t whole = text_width(text), start = out->length;
    if (to_right)
        text_printf(out, "%*s", (int)(width - MIN(whole, width)), "");
    if (whole > width) {
        size_t head = (width - 2) / 2, tail = width - 2 - head;
        write_printable(out, text, fitting_bytes(text, head));
        text_add(out, "..");
        text += fitting_bytes(text, whole - tail);
    }
    write_printable(out, text, strlen(text));
    size_t written = out->failed ? width : text_width(text_string(out) + start);
    text_printf(out, "%*s", (int)(width - MIN(written, width)), "");
}

static void end_line(struct text *out)
{
    while (out->length && out->bytes[out->length - 1] == ' ')
        out->length--;
    text_add(out, "\n");
}

/* Goes on from position `indent`. */
static void write_wrapped(struct text *out, const char *text, size_t indent, size_t width_limit)
{
    for (size_t width = MAX(width_limit, indent + 2 * NARROWEST_TEXT) - indent;;) {
        size_t length = fitting_bytes(text, width);
        const char *space = memrchr(text, ' ', length + 1);
        if (text[length] && space && space > text)
            length = (size_t)(space - text);
        write_printable(out, text, length);
        text += length + strspn(text + length, " ");
        if (!*text)
            return;
        text_printf(out, "\n%*s", (int)indent, "");
    }
}

static void write_record(struct text *out, const struct form *form, const union value *values)
{
    bool begun = false;
    for (size_t i = 0; i < form->column_count; i++) {
        const struct column *column = &form->columns[i];
        if (begun && column->flags & COLUMN_NEW_LINE) {
            end_line(out);
            begun = false;
        }
        if (column->flags & COLUMN_DETAIL || !value_is_known(column, values[i]))
            continue;
        struct figure figure;
        const char *text = shown_text(column, values[i], &figure);
        text_printf(out, "%s%s: ", begun ? "   " : "", column_title(column));
        write_printable(out, text, strlen(text));
        begun = true;
    }
    if (begun)
        end_line(out);
}

/* A column that is a detail, or has nothing known, keeps width 0. The first is shown even so. */
static void widen_columns(const struct form *form, const union value *values, size_t *widths)
{
    for (size_t i = 0; i < form->column_count; i++) {
        const struct column *column = &form->columns[i];
        if (column->flags & COLUMN_DETAIL ||
            (i && !(column->flags & COLUMN_EXACT) && !value_is_known(column, values[i])))
            continue;
        struct figure figure;
        size_t width = MAX(text_width(shown_text(column, values[i], &figure)), text_width(column_title(column)));
        widths[i] = MAX(widths[i], MIN(MAX(width, strlen("N/A")), WIDEST_TEXT));
    }
}

/* Takes from the widest column of text until the table fits, or none can give more. */
static void narrow_columns(const struct form *form, size_t *widths, size_t width_limit)
{
    for (;;) {
        size_t total = INDENT, most = NARROWEST_TEXT, *widest = NULL;
        for (size_t i = 0; i < form->column_count; i++) {
            if (form->columns[i].flags & COLUMN_PARAGRAPH)
                continue;
            if (widths[i])
                total += widths[i] + GUTTER;
            if (form->columns[i].kind == COLUMN_TEXT && widths[i] > most) {
                most = widths[i];
                widest = &widths[i];
            }
        }
        if (total <= width_limit + GUTTER || !widest)
            return;
        --*widest;
    }
}

/* The first stands beside the other columns, under its title. Each further one has a line that begins with its title.
 */
static void write_paragraphs(struct text *out, const struct form *form, const union value *values, size_t position,
                             size_t width_limit)
{
    struct text paragraph = {0};
    bool is_first = true;
    for (size_t i = 0; i < form->column_count; i++) {
        const struct column *column = &form->columns[i];
        if (!(column->flags & COLUMN_PARAGRAPH) || (!is_first && !(values && values[i].text)))
            continue;
        paragraph.length = 0;
        if (!is_first) {
            text_printf(out, "\n%*s", (int)position, "");
            text_printf(&paragraph, "%s: ", column_title(column));
        }
        text_add(&paragraph, values ? text_or(values[i].text, "N/A") : column_title(column));
        text_printf(out, "%*s", GUTTER, "");
        write_wrapped(out, text_string(&paragraph), position + GUTTER, width_limit);
        is_first = false;
    }
    out->failed |= paragraph.failed;
    text_free(&paragraph);
}

/* `values` is NULL for the titles. */
static void write_line(struct text *out, const struct form *form, const union value *values, const size_t *widths,
                       size_t width_limit)
{
    size_t position = 0;
    for (size_t i = 0; i < form->column_count; i++) {
        const struct column *column = &form->columns[i];
        if (!widths[i] || column->flags & COLUMN_PARAGRAPH)
            continue;
        struct figure figure;
        const char *text = values ? shown_text(column, values[i], &figure) : column_title(column);
        text_printf(out, "%*s", GUTTER, "");
        write_cell(out, text, widths[i], column->kind != COLUMN_TEXT);
        position += GUTTER + widths[i];
    }
    write_paragraphs(out, form, values, position, width_limit);
    end_line(out);
}

static void write_rows(struct text *out, struct table_reader *reader, size_t rows, struct screen screen)
{
    const struct form *form = &reader->table->form;
    size_t *widths = calloc(form->column_count, sizeof *widths);
    if (!widths) {
        out->failed = true;
        return;
    }
    for (size_t row = 0; row < rows; row++) {
        const union value *values = table_read(reader, row);
        if (values)
            widen_columns(form, values, widths);
    }
    narrow_columns(form, widths, screen.width);
    write_line(out, form, NULL, widths, screen.width);
    for (size_t row = 0; row < rows; row++) {
        const union value *values = table_read(reader, row);
        if (values)
            write_line(out, form, values, widths, screen.width);
        if (screen.stream && out->length >= PRINT_AT_BYTES && !out->failed) {
            fwrite(out->bytes, 1, out->length, screen.stream);
            out->length = 0;
        }
    }
    free(widths);
}

static void write_table(struct text *out, struct table_reader *reader, struct screen screen)
{
    const struct table *table = reader->table;
    size_t rows = MIN(table->row_count, screen.most_rows);
    text_add(out, text_or(table->form.title, table->form.key));
    if (!table->row_count && table->form.when_empty)
        text_printf(out, ": %s", table->form.when_empty);
    else if (rows < table->row_count)
        text_printf(out, " (the first %zu of %s)", rows, COUNT_TEXT(table->row_count));
    end_line(out);
    if (rows)
        write_rows(out, reader, rows, screen);
}

void table_write_text(struct text *out, const struct table *table, const struct strings *strings, struct screen screen)
{
    struct table_reader reader = {.table = table, .strings = strings};
    if (table->form.is_record && table->row_count && table_read(&reader, 0))
        write_record(out, &table->form, reader.values);
    else
        write_table(out, &reader, screen);
    out->failed |= reader.failed;
    table_reader_free(&reader);
    if (table->note) {
        text_printf(out, "%*s", INDENT, "");
        write_wrapped(out, table->note, INDENT, screen.width);
        end_line(out);
    }
}
