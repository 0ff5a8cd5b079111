/* Answers for programs: CSV and JSON. */
#include "parser/table/answer.h"
#include "parser/table/buffer.h"
#include "parser/table/escape.h"

enum { ANSWERS_VERSION = 1, REAL_PLACES = 4 };

static void end_at(struct text *out, char *cursor)
{
    *cursor = 0;
    out->length = (size_t)(cursor - out->bytes);
}

static void write_escaped(struct text *out, const char *string, size_t length, enum escape escape)
{
    char *cursor = text_reserve(out, ESCAPED_BYTES(length) + STRING_PADDING);
    if (cursor)
        end_at(out, put_escaped(cursor, string, length, escape));
}

static void write_number(struct text *out, const struct column *column, union value value)
{
    char *cursor = text_reserve(out, 2 * NUMBER_BYTES);
    if (!cursor)
        return;
    if (column_is_real(column))
        end_at(out, put_real_places(cursor, value.real, REAL_PLACES));
    else if (column->kind == COLUMN_TIME)
        end_at(out, put_thousandths(cursor, value.whole, THREE_DECIMALS));
    else
        end_at(out, put_int(cursor, value.whole));
}

void answer_write_csv(struct text *out, const struct answer *answer, size_t most_rows)
{
    const struct form *form = &answer->form;
    for (size_t i = 0; i < form->column_count; i++) {
        write_escaped(out, form->columns[i].key, strlen(form->columns[i].key), ESCAPE_SPREADSHEET);
        text_add(out, i + 1 < form->column_count ? "," : "\n");
    }
    for (size_t row = 0; row < MIN(answer_rows(answer), most_rows); row++) {
        for (size_t i = 0; i < form->column_count; i++) {
            union value value = answer_at(answer, row)[i];
            if (!value_is_known(&form->columns[i], value))
                text_add(out, "N/A");
            else if (form->columns[i].kind == COLUMN_TEXT)
                write_escaped(out, value.text, strlen(value.text), ESCAPE_SPREADSHEET);
            else
                write_number(out, &form->columns[i], value);
            text_add(out, i + 1 < form->column_count ? "," : "\n");
        }
    }
}

void json_write_string(struct text *out, const char *string, size_t most_bytes)
{
    size_t length = strnlen(string, most_bytes);
    while (length && (string[length] & 0xc0) == 0x80)
        length--;
    text_add(out, "\"");
    for (const char *end = string + length, *bracket; string < end; string = bracket + (bracket < end)) {
        bracket = memchr(string, '<', (size_t)(end - string));
        bracket = bracket ? bracket : end;
        write_escaped(out, string, (size_t)(bracket - string), ESCAPE_JSON);
        if (bracket < end)
            text_add(out, "\\u003c");
    }
    text_add(out, *string ? "\u2026\"" : "\"");
}

void json_write_value(struct text *out, const struct column *column, union value value, size_t most_bytes)
{
    if (!value_is_known(column, value))
        text_add(out, "\"N/A\"");
    else if (column->kind == COLUMN_TEXT)
        json_write_string(out, value.text, most_bytes);
    else
        write_number(out, column, value);
}

static void write_key(struct text *out, const char *before, const char *key)
{
    text_add(out, before);
    json_write_string(out, key, SIZE_MAX);
    text_add(out, ": ");
}

static void write_object(struct text *out, const struct answer *answer, size_t row)
{
    for (size_t i = 0; i < answer->form.column_count; i++) {
        write_key(out, i ? ", " : "{", answer->form.columns[i].key);
        json_write_value(out, &answer->form.columns[i], answer_at(answer, row)[i], SIZE_MAX);
    }
    text_add(out, "}");
}

void answers_write_json(struct text *out, const struct answers *answers, size_t most_rows)
{
    text_printf(out, "{\n  \"format\": \"npuprof-%s\",\n  \"version\": %d", answers->command, ANSWERS_VERSION);
    array_each(each, &answers->all) {
        const struct answer *answer = *each;
        write_key(out, ",\n  ", answer->form.key);
        if (answer->form.is_record) {
            write_object(out, answer, 0);
            continue;
        }
        text_add(out, "[");
        for (size_t row = 0; row < MIN(answer_rows(answer), most_rows); row++) {
            text_add(out, row ? ",\n    " : "\n    ");
            write_object(out, answer, row);
        }
        text_add(out, answer_rows(answer) ? "\n  ]" : "]");
    }
    text_add(out, ",\n  \"notes\": {");
    const char *separator = "\n    ";
    array_each(answer, &answers->all) {
        if ((*answer)->note) {
            write_key(out, separator, (*answer)->form.key);
            json_write_string(out, (*answer)->note, SIZE_MAX);
            separator = ",\n    ";
        }
    }
    text_add(out, *separator == ',' ? "\n  }\n}\n" : "}\n}\n");
}
