/*
 * The units that communicate in place of the AI cores: a 950's CCUs, and DPUs. The database repeats the arguments of
 * their slices, so those are declared once, here.
 */
#ifndef PARSER_EXPORT_OFFLOADS_H
#define PARSER_EXPORT_OFFLOADS_H

#include "parser/export/events.h"
#include "parser/export/export.h"

/* Starts as {0}. Its texts may point into itself, so it is not copied. */
struct arguments {
    bool in_bytes; /* a bandwidth is in bytes a second, as the database has it */
    size_t count;
    struct event_argument at[EVENT_ARGUMENTS];
    char texts[2][256];
};

#define argument_uint(arguments, name, value) \
    ((arguments)->at[(arguments)->count++] =  \
         (struct event_argument){.key = (name), .kind = ARGUMENT_UINT, .uint_value = (value)})
#define argument_real(arguments, name, value) \
    ((arguments)->at[(arguments)->count++] =  \
         (struct event_argument){.key = (name), .kind = ARGUMENT_REAL, .real_value = (value)})
#define argument_text(arguments, name, phrase) \
    ((arguments)->at[(arguments)->count++] =   \
         (struct event_argument){.key = (name), .kind = ARGUMENT_TEXT, .text = (phrase)})

static inline void event_arguments(struct events *events, const struct arguments *arguments)
{
    for (size_t i = 0; i < arguments->count; i++)
        event_argument(events, arguments->at[i]);
}

static inline const char *ccu_mission_name(const struct ccu_mission *mission)
{
    return mission->is_wait ? "Wait" : "LoopGroup";
}

void ccu_mission_arguments(const struct model *model, const struct ccu_mission *mission, struct arguments *arguments);
void dpu_task_arguments(const struct model *model, const struct dpu_task *task, struct arguments *arguments);

#endif
