/*
 * A set of output files that appears whole or not at all. Files are written in a hidden folder and get their final
 * names together, and one process at a time writes to a folder.
 */
#ifndef PARSER_TABLE_OUTPUTS_H
#define PARSER_TABLE_OUTPUTS_H

#include <stdio.h>

#include "common/files.h"
#include "parser/progress.h"
#include "parser/table/buffer.h"
#include "parser/table/escape.h"

struct outputs {
    struct store *store;
    const struct strings *strings; /* those that tables and timelines refer to; complete before anything is written */
    unsigned jobs;
    struct progress *progress; /* may be NULL */
    struct error *error;       /* where every function here, and every writer, reports */

    struct path folder, staging;
    int lock;
    ARRAY(const char *) names;
    const struct string *escaped[ESCAPE_KINDS];
};

/* Set the first five fields and zero the rest. Makes the folder. outputs_close is due even after a failure. */
int outputs_open(struct outputs *outputs, const char *folder);
/* The same for a folder within an input, which the user did not name: a symbolic link there is not followed. */
int outputs_open_inside(struct outputs *outputs, const char *folder, const char *input);
/*
 * Gives the files their names, in the order in which they were begun. Only then it removes every other file of the
 * folder for which `outdated`, if given, is true.
 */
int outputs_commit(struct outputs *outputs, bool (*outdated)(void *context, const char *name), void *context);
/* Discards whatever was not committed. */
void outputs_close(struct outputs *outputs);

/* Adds a file to the set, and gives the path at which to create it. A name may begin with "../". */
int outputs_stage(struct outputs *outputs, const char *name, struct path *path);
/* The same, and creates it. Returns the descriptor. */
int outputs_create(struct outputs *outputs, const char *name);
/* Reports errno as the reason why a file cannot be written. Returns -1. */
int outputs_failure(const struct outputs *outputs, const char *name);
int outputs_write_bytes(struct outputs *outputs, const char *name, const void *bytes, size_t length);
/* Adds a file that `print` fills. That returns -1 without memory. */
int outputs_print(struct outputs *outputs, const char *name, int (*print)(FILE *stream, const void *context),
                  const void *context);
/* The strings, escaped on first use. NULL without memory. */
const struct string *outputs_escaped(struct outputs *outputs, enum escape escape);

/* A stretch of a file that is made of `count` items, any range of which can be formatted on its own. */
struct part {
    size_t count;
    bool (*format)(const struct part *part, size_t first, size_t end, struct buffer *buffer); /* false without memory */
    const void *context;
};

struct document {
    const char *head, *tail; /* may be NULL */
    size_t drop_bytes;       /* from the front of the first item, which needs no separator */
    const struct part *parts;
    size_t part_count;
};

/* Formats the parts in parallel chunks and writes each at its offset. */
int outputs_write(struct outputs *outputs, const char *name, const struct document *document);
/* The same on one thread, to a stream whose errors are the caller's to check. -1 without memory. */
int document_print(FILE *stream, const struct document *document, unsigned jobs);

#endif
