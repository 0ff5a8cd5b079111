/* Tables as columns in Arrow's layout, handed over through its C stream interface, which needs no library. */
#ifndef PARSER_TABLE_ARROW_H
#define PARSER_TABLE_ARROW_H

#include "parser/table/table.h"

struct ArrowArrayStream;

/* It owns its memory, so it outlives the tables that it was read from. Each holder releases it, on any thread. */
struct arrow_table;

/*
 * Copies the rows of all parts, which have the form's columns, on up to `jobs` threads. Whole numbers become int64,
 * reals float64, and texts UTF-8. NULL without memory.
 */
struct arrow_table *arrow_table_read(const struct form *form, const struct table_part *parts, size_t count,
                                     size_t memory_limit, unsigned jobs);
/* Fills a stream that gives all rows, in batches. -1 without memory. */
int arrow_table_stream(struct arrow_table *arrow, struct ArrowArrayStream *stream);
void arrow_table_release(struct arrow_table *arrow);

#endif
