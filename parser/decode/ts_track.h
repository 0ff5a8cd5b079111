/* The task scheduler's own records on all chips, and the training trace that came before its step marks. */
#ifndef PARSER_DECODE_TS_TRACK_H
#define PARSER_DECODE_TS_TRACK_H

#include "parser/decode/device.h"

enum track_tag { TRACK_MARK = 10, TRACK_COPY, TRACK_TASK_STATE, TRACK_OLD_FLIP, TRACK_FLIP, TRACK_BLOCKS };
enum task_state { STATE_RECEIVED, STATE_STARTED, STATE_ENDED };

struct ts_record {
    enum track_tag tag;
    uint64_t tick;
    struct task_key key;
    uint64_t index, model_id; /* of a mark */
    uint32_t value;           /* a mark's tag id, a task's type, a flip's number, or blocks with their ratio above */
    enum task_state state;    /* of a copy or a task */
};

extern const struct record_format ts_track_format, training_trace_format;

/* Both settle their record in the ledger, and return true if it is sound and to be used. */
bool decode_ts_record(struct reader *reader, const uint8_t *record, struct ts_record *entry);
/* Sets the tick, the key and, as `index`, the trace's own tag. */
bool decode_training_trace(struct reader *reader, const uint8_t *record, struct ts_record *entry);

#endif
