/* The side files of a capture's folders, as the vendor's parser and the frameworks read them. */
#ifndef COLLECTOR_SIDE_FILES_H
#define COLLECTOR_SIDE_FILES_H

#include <time.h>

#include "channels/writer.h"
#include "collector/options.h"

/* The wall clock and the host's own clocks at one instant. */
struct instant {
    uint64_t wall_ns, monotonic_ns, cycles;
};
struct instant instant_now(void);
bool instant_local_time(struct instant instant, struct tm *fields);

/* `facts` and `plan` are NULL for the host's folder. */
struct folder_description {
    uint32_t device;
    const struct options *options;
    const struct device_facts *facts;
    const struct plan *plan;
};

/* Also enters in collector.json what the host's software, or the device, is. */
void side_files_begin(struct writer *writer, const struct folder_description *folder, struct instant start);
void side_files_end(struct writer *writer, uint32_t device, struct instant end);
/* The text of sample.json, to be freed; NULL without memory. */
char *sample_json(const struct folder_description *folder);

#endif
