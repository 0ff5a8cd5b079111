/* Reads the input as a table, and every cell of the known columns as each kind of value. */
#include <unistd.h>

#include "parser/import/csv_reader.h"
#include "tests/fuzz/fuzz.h"

static const struct csv_column columns[] = {
    {"Op Name|Name|kernel_name|OP Type", CSV_TEXT, true},
    {"Task Start Time|task_start", CSV_TIME},
    {"Task Duration|task_time|Total Time", CSV_TIME},
    {"Device_id", CSV_NUMBER},
    {"Ratio|aic_mac_ratio", CSV_NUMBER},
    {"Size", CSV_BYTES},
};

static int read_row(void *context, struct csv_reader *reader)
{
    for (size_t i = 0; i < COUNT_OF(columns); i++) {
        int64_t integer;
        double real;
        *(size_t *)context += strlen(csv_text(reader, i));
        if (columns[i].kind != CSV_TEXT && !csv_real(reader, i, &real))
            csv_integer(reader, i, &integer);
    }
    for (size_t i = 0; i < csv_width(reader); i++)
        *(size_t *)context += strlen(csv_title(reader, i)) + strlen(csv_cell(reader, i));
    return 0;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct path path = scratch_path("table.csv");
    struct error error = {""};
    size_t text_bytes = 0;
    REQUIRE(!file_replace(path.text, data, size, &error), "%s", error.text);
    if (csv_each(path.text, columns, COUNT_OF(columns), read_row, &text_bytes, &error))
        REQUIRE(strstr(error.text, path.text), "refused with '%s', which does not name the file", error.text);
    return 0;
}
