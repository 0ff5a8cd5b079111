/* Timelines as one trace in Perfetto's native format, with exact nanoseconds. */
#ifndef PARSER_EXPORT_PERFETTO_PERFETTO_H
#define PARSER_EXPORT_PERFETTO_PERFETTO_H

#include "parser/export/timeline.h"

#define PERFETTO_SUFFIX ".pftrace"

/* Writes a trace of one timeline. */
int timeline_write_perfetto(struct outputs *outputs, const char *file_name, const struct timeline *timeline);

/* A trace of several timelines, such as those of a job's ranks. Failures are reported in the outputs' error. */
struct perfetto {
    struct outputs *outputs;
    const char *file_name;
    int fd;
    uint32_t process_count;
    uint64_t track_count, arrow_count;
};

/* perfetto_close is due even after a failure. */
int perfetto_open(struct perfetto *trace, struct outputs *outputs, const char *file_name);
/*
 * Writes a timeline, which may be freed afterwards and need not share the outputs' strings. Its pids and flow ids
 * stay apart from those of the others. `title`, if given, leads its processes' names, and `shift_ns` is added to its
 * times.
 */
int perfetto_add(struct perfetto *trace, const struct timeline *timeline, const char *title, int64_t shift_ns);
int perfetto_close(struct perfetto *trace);

#endif
