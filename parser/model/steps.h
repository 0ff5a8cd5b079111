/* The tags of the marks that a device logs. */
#ifndef PARSER_MODEL_STEPS_H
#define PARSER_MODEL_STEPS_H

enum mark_tag {
    MARK_MODEL_START,
    MARK_MODEL_END,
    MARK_FORWARD,
    MARK_BACKWARD,
    MARK_ITERATION_END,
    MARK_USER = 11,
    MARK_USER_RANGE,
    MARK_ALL_REDUCE = 10000, /* from here on, an even tag starts a span and the next tag ends it */
    MARK_GET_NEXT = 20000,
    MARK_STEP_START = 60000,
    MARK_STEP_END,
};

#endif
