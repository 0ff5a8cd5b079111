/* Reads the input as a table, and every cell of the known columns as each kind of value. */
#include <unistd.h>

#include "parser/analysis/sheet.h"
#include "tests/fuzz/fuzz.h"

static const struct sheet_column columns[] = {
    {"Op Name|Name|kernel_name|OP Type", SHEET_TEXT, true},
    {"Task Start Time|task_start", SHEET_TIME},
    {"Task Duration|task_time|Total Time", SHEET_TIME},
    {"Device_id", SHEET_NUMBER},
    {"Ratio|aic_mac_ratio", SHEET_NUMBER},
    {"Size", SHEET_BYTES},
};

static int read_row(void *context, struct sheet *sheet)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        int64_t integer;
        double real;
        *(size_t *)context += strlen(sheet_text(sheet, i));
        if (columns[i].kind != SHEET_TEXT && !sheet_real(sheet, i, &real))
            sheet_integer(sheet, i, &integer);
    }
    for (size_t i = 0; i < sheet_width(sheet); i++)
        *(size_t *)context += strlen(sheet_title(sheet, i)) + strlen(sheet_cell(sheet, i));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct path path = scratch_path("table.csv");
    struct error error = {""};
    size_t text_bytes = 0;
    REQUIRE(!file_replace(path.text, data, size, &error), "%s", error.text);
    if (sheet_each(path.text, columns, COUNT_OF(columns), read_row, &text_bytes, &error))
        REQUIRE(strstr(error.text, path.text), "refused with '%s', which does not name the file", error.text);
    return 0;
}
