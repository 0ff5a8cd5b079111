/* Who launched each kernel of the page's timeline: the call, the framework's operator and its stack. */
#ifndef PARSER_EXPORT_PAGE_LAUNCHERS_H
#define PARSER_EXPORT_PAGE_LAUNCHERS_H

#include "parser/export/page/page.h"

/* What the launches from one place in the program have in common. An absent name is UNKNOWN_TEXT. */
struct launcher {
    string_id call, op, inner_op, stack;
    uint32_t call_thread, op_thread;
    uint32_t is_replayed;
};

/* Starts with `model` set, which is NULL for a job. */
struct launchers {
    const struct model *model;
    ARRAY(struct launcher) all;
    struct set index;
};

/*
 * Appends -1 if nothing is known of the launch. Otherwise appends the launcher's index, and then for the call and for
 * the operator how long before the run it began and how long it took.
 */
void launch_append(struct launchers *launchers, struct long_json *list, struct operator_run run);
void launchers_write(struct long_json *json, const char *key, const struct launchers *launchers);

#endif
