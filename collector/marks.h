/* The application's own marks, ranges and steps, as host records and as marks on a device's stream. */
#ifndef COLLECTOR_MARKS_H
#define COLLECTOR_MARKS_H

#include "collector/options.h"

enum mark_event { EVENT_MARK, EVENT_PUSH_POP, EVENT_RANGE, EVENT_MARK_EX };
enum { MARK_TEXT_BYTES = 156, STEP_BEGIN = 0, STEP_END = 1 };

struct mark {
    bool is_stamp; /* from the older API: it has a category and a payload, and no domain */
    enum mark_event event;
    uint32_t thread, category;
    int32_t payload_type;
    uint64_t payload, start, end, id, domain;
    void *stream; /* the runtime's, or NULL */
};

/* The options of the capture that wants mstx and msproftx marks, or NULL if none does. */
void marks_configure(const struct options *options);
bool marks_are_on(void);

/* A domain lasts as long as the process. The unnamed one is NULL. Returns NULL for a name that cannot be had. */
struct domain *domain_create(const char *name);
const char *domain_name(const struct domain *domain);
/* Whether marks are on, and the domain is among those wanted. */
bool domain_is_on(const struct domain *domain);

/* Stamps the time, and gives the mark an id and its domain. */
struct mark mark_now(enum mark_event event, const struct domain *domain, void *stream);
void mark_report(const struct mark *mark, const char *text);

/* A range is reported when it ends, which any thread may do. Returns its id, or 0 without memory. */
uint64_t range_begin(struct mark mark, const char *text);
/* False if no such range is open. */
bool range_end(uint64_t id);

/* Marks a step's beginning or end on the stream. Returns the runtime's status. */
int step_mark(uint64_t index, uint16_t tag, void *stream);
/* Waits for the calling thread's device to finish its queued work. */
void device_synchronize(void);

#endif
