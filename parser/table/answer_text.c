/* Answers for a terminal: figures in handy units, aligned, and cut to its width. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "parser/table/answer.h"

enum { INDENT = 2, GUTTER = 2, NARROWEST_TEXT = 14, WIDEST_TEXT = 64 };

static struct figure scaled(int64_t whole, double step, const char *const units[4])
{
    struct figure figure;
    double size = (double)whole;
    size_t unit = 0;
    for (; unit < 3 && fabs(size) >= 999.5; unit++)
        size /= step;
    int places = !unit || fabs(size) >= 99.95 ? 0 : fabs(size) >= 9.995 ? 1 : 2;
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
    if (kind == COLUMN_ID)
        snprintf(figure.text, sizeof figure.text, "%" PRId64, value.whole);
    else
        snprintf(figure.text, sizeof figure.text,
                 kind == COLUMN_PERCENT  ? "%.1f%%"
                 : kind == COLUMN_CHANGE ? "%+.1f%%"
                                         : "%.3f",
                 value.real);
    return figure;
}

static const char *shown_text(const struct column *column, union value value, struct figure *figure)
{
    if (column->kind == COLUMN_TEXT)
        return value.text ? value.text : "N/A";
    *figure = figure_of(column->kind, value);
    return figure->text;
}

/* Characters from U+3000 to U+DFFF, which are mostly East Asian, take two width_limit. */
static size_t byte_width(unsigned char byte)
{
    return (byte & 0xc0) == 0x80 ? 0 : byte >= 0xe3 && byte <= 0xed ? 2 : 1;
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
    for (size_t used = 0; text[length] && (used += byte_width((unsigned char)text[length])) <= width;)
        length++;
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
        const char *space = text[length] ? memrchr(text, ' ', length + 1) : NULL;
        length = space && space > text ? (size_t)(space - text) : length;
        write_printable(out, text, length);
        text += length + strspn(text + length, " ");
        if (!*text)
            return;
        text_printf(out, "\n%*s", (int)indent, "");
    }
}

static void write_record(struct text *out, const struct answer *answer)
{
    bool begun = false;
    for (size_t i = 0; i < answer->form.column_count; i++) {
        const struct column *column = &answer->form.columns[i];
        if (begun && column->flags & COLUMN_NEW_LINE) {
            end_line(out);
            begun = false;
        }
        if (column->flags & COLUMN_DETAIL || !value_is_known(column, answer_at(answer, 0)[i]))
            continue;
        struct figure figure;
        const char *text = shown_text(column, answer_at(answer, 0)[i], &figure);
        text_printf(out, "%s%s: ", begun ? "   " : "", column->title);
        write_printable(out, text, strlen(text));
        begun = true;
    }
    if (begun)
        end_line(out);
}

/* A position that is a detail, or has nothing known, gets width 0. */
static void measure_columns(const struct answer *answer, size_t rows, size_t *widths)
{
    for (size_t i = 0; i < answer->form.column_count; i++) {
        const struct column *column = &answer->form.columns[i];
        for (size_t row = 0; row < rows && !(column->flags & COLUMN_DETAIL); row++) {
            struct figure figure;
            union value value = answer_at(answer, row)[i];
            if (i && !value_is_known(column, value))
                continue;
            size_t width = MAX(text_width(shown_text(column, value, &figure)), text_width(column->title));
            widths[i] = MAX(widths[i], MIN(MAX(width, strlen("N/A")), WIDEST_TEXT));
        }
    }
}

static void narrow_columns(const struct form *form, size_t *widths, size_t width_limit)
{
    for (;;) {
        size_t total = INDENT, *widest = NULL;
        for (size_t i = 0; i < form->column_count; i++) {
            total += widths[i] ? widths[i] + GUTTER : 0;
            if (form->columns[i].kind == COLUMN_TEXT && widths[i] > (widest ? *widest : NARROWEST_TEXT))
                widest = &widths[i];
        }
        if (total <= width_limit + GUTTER || !widest)
            return;
        --*widest;
    }
}

/* `values` is NULL for the titles. */
static void write_line(struct text *out, const struct form *form, const union value *values, const size_t *widths,
                       size_t width_limit)
{
    size_t position = 0;
    for (size_t i = 0; i < form->column_count; i++) {
        const struct column *column = &form->columns[i];
        if (!widths[i])
            continue;
        struct figure figure;
        const char *text = values ? shown_text(column, values[i], &figure) : column->title;
        text_printf(out, "%*s", GUTTER, "");
        if (column->flags & COLUMN_PARAGRAPH)
            write_wrapped(out, text, position + GUTTER, width_limit);
        else
            write_cell(out, text, widths[i], column->kind != COLUMN_TEXT);
        position += GUTTER + widths[i];
    }
    end_line(out);
}

static void write_table(struct text *out, const struct answer *answer, size_t most_rows, size_t width_limit)
{
    size_t rows = MIN(answer_rows(answer), most_rows), *widths = calloc(answer->form.column_count, sizeof *widths);
    out->failed |= !widths;
    text_add(out, answer->form.title);
    if (!answer_rows(answer))
        text_printf(out, ": %s", answer->form.when_empty);
    else if (rows < answer_rows(answer))
        text_printf(out, " (the first %zu of %s)", rows, COUNT_TEXT(answer_rows(answer)));
    end_line(out);
    if (widths && rows) {
        measure_columns(answer, rows, widths);
        narrow_columns(&answer->form, widths, width_limit);
        write_line(out, &answer->form, NULL, widths, width_limit);
        for (size_t row = 0; row < rows; row++)
            write_line(out, &answer->form, answer_at(answer, row), widths, width_limit);
    }
    free(widths);
}

void answer_write_text(struct text *out, const struct answer *answer, size_t most_rows, size_t width_limit)
{
    if (answer->form.is_record)
        write_record(out, answer);
    else
        write_table(out, answer, most_rows, width_limit);
    if (answer->note) {
        text_printf(out, "%*s", INDENT, "");
        write_wrapped(out, answer->note, INDENT, width_limit);
        end_line(out);
    }
}
