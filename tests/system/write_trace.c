/*
 * Writes the timelines on standard input as FOLDER/trace.pftrace, for shapes that no capture has.
 *
 * usage: write_trace FOLDER JOBS [cancelled]
 * A line is "T TITLE SHIFT_NS", which ends a timeline, or "KIND TID START_NS END_NS NAME FLOW" with a kind of X, B, i
 * or C. A flow is the id that it starts, the negated id that it ends, or 0. A counter's value is its END_NS.
 */
#include <stdio.h>
#include <stdlib.h>

#include "parser/export/events.h"
#include "parser/export/perfetto/perfetto.h"

enum { LINES_AN_ITEM = 3 };

struct line {
    enum event_kind kind;
    int64_t tid, start_ns, end_ns, flow;
    string_id name;
};
typedef ARRAY(struct line) line_array;

static const struct flow_kind arrow = {"test", "test", false};

static void write_lines(const struct series *series, size_t index, struct events *events)
{
    const line_array *lines = series->context;
    for (size_t i = index * LINES_AN_ITEM; i < MIN((index + 1) * LINES_AN_ITEM, lines->count); i++) {
        const struct line *line = &lines->at[i];
        event_begin(events, line->kind, line->tid, INTERNED(line->name), NULL, line->start_ns, line->end_ns);
        event_int(events, "value", line->end_ns);
        if (line->flow)
            event_flow(events, &arrow, llabs(line->flow), line->flow < 0);
        event_end(events);
    }
}

static int add_timeline(struct perfetto *trace, const struct strings *strings, const line_array *lines,
                        const char *title, int64_t shift_ns)
{
    struct timeline timeline = {.store = strings->store, .strings = strings};
    uint32_t process = timeline_process(&timeline, (struct process){1, 1, "Process", "CPU"});
    size_t items = (lines->count + LINES_AN_ITEM - 1) / LINES_AN_ITEM;
    return timeline_add(&timeline, (struct series){process, items, write_lines, lines, NULL}) ||
           perfetto_add(trace, &timeline, title, shift_ns);
}

static char *next_word(void)
{
    return strtok(NULL, " \n");
}

static int64_t next_number(void)
{
    return strtoll(next_word(), NULL, 10);
}

static int add_input(struct perfetto *trace, struct strings *strings)
{
    static const char kinds[] = {
        [EVENT_SLICE] = 'X', [EVENT_OPEN_SLICE] = 'B', [EVENT_INSTANT] = 'i', [EVENT_COUNTER] = 'C', 0};
    line_array lines = {0};
    for (char text[256]; fgets(text, sizeof text, stdin);) {
        char kind = *strtok(text, " ");
        if (kind == 'T') {
            const char *title = next_word();
            if (add_timeline(trace, strings, &lines, title, next_number()))
                return -1;
            lines.count = 0;
            continue;
        }
        struct line line = {.kind = strchr(kinds, kind) - kinds, .tid = next_number()};
        line.start_ns = next_number();
        line.end_ns = next_number();
        line.name = intern(strings, next_word());
        line.flow = next_number();
        if (array_add(strings->store, &lines, line))
            return -1;
    }
    return 0;
}

int main(int argc, char **argv)
{
    struct store *store = store_open(0);
    struct strings strings;
    struct error error = {"out of memory"};
    struct progress progress = {.cancelled = argc > 3};
    struct outputs outputs = {store, &strings, (unsigned)atoi(argv[2]), &progress, .error = &error};
    struct perfetto trace = {.fd = -1};
    bool failed = strings_init(&strings, store) || outputs_open(&outputs, argv[1]) ||
                  perfetto_open(&trace, &outputs, "trace" PERFETTO_SUFFIX) || add_input(&trace, &strings);
    failed = perfetto_close(&trace) || failed || outputs_commit(&outputs, NULL, NULL);
    if (failed)
        fprintf(stderr, "%s\n", error.text);
    outputs_close(&outputs);
    store_close(store);
    return failed;
}
