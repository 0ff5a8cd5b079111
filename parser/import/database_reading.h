/* What the parts of the database's reader share. Each part reads a family of tables, any of which may be missing. */
#ifndef PARSER_IMPORT_DATABASE_READING_H
#define PARSER_IMPORT_DATABASE_READING_H

#include "parser/import/database_file.h"
#include "parser/import/readers.h"

struct database_reading {
    struct import *import;
    struct builder *builder;
    struct model *model;
    struct store *store;
    struct database_file file;
};

/* Calls `read`, with `context`, for each row of a table. `columns` is an array. */
#define EACH_ROW(reading, table, columns, read, context) \
    database_each(&(reading)->file, table, columns, COUNT_OF(columns), read, context)

/* The times in two columns that follow each other. False if they are impossible; see import_times. */
static inline bool column_times(struct database_reading *reading, int start_column, struct interval *times)
{
    times->start_ns = column_integer(&reading->file, start_column);
    times->end_ns = column_integer(&reading->file, start_column + 1);
    return import_times(reading->import, times->start_ns, times->end_ns);
}

/* Older schemas name the device in few tables, and have one device. */
static inline uint32_t column_device(const struct database_reading *reading, int column)
{
    uint64_t id = column_number(&reading->file, column, LARGEST_DEVICE_ID + 1);
    return id > LARGEST_DEVICE_ID ? reading->import->usual_device : (uint32_t)id;
}

/* A globalTid is the pid times 2^32 plus the thread's id. */
static inline struct framework_thread column_thread(const struct database_reading *reading, int column)
{
    uint64_t both = column_is_null(&reading->file, column) ? 0 : (uint64_t)column_integer(&reading->file, column);
    return (struct framework_thread){.pid = (uint32_t)(both >> 32), .tid = (uint32_t)both};
}

/* Each is in a database_*.c. The marks come before the tasks. */
typedef int table_family_reader(struct database_reading *reading);
table_family_reader read_calls_and_marks, read_framework_tables, read_task_tables, read_memory_records,
    read_sample_tables, read_analysis_tables;

#endif
