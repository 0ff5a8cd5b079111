/* Tables as columns in Arrow's layout, handed over through its C stream interface, which needs no library. */
#ifndef PARSER_TABLE_ARROW_H
#define PARSER_TABLE_ARROW_H

#include "parser/table/table.h"

struct ArrowArrayStream;

/* It owns its memory, so it outlives the tables that it was read from. Each holder releases it, on any thread. */
struct arrow_table;

/* Whole numbers become int64, reals float64, and texts UTF-8. The rows are at most so many. NULL without memory. */
struct arrow_table *arrow_table_new(const struct form *form, size_t most_rows, size_t memory_limit);
/* Appends the rows of a table that has the form's columns. -1 without memory. */
int arrow_table_append(struct arrow_table *arrow, const struct table *table, const struct strings *strings);
/* Fills a stream that gives all rows as one batch. -1 without memory. */
int arrow_table_stream(struct arrow_table *arrow, struct ArrowArrayStream *stream);
void arrow_table_release(struct arrow_table *arrow);

#endif
