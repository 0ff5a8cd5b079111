/* A file of FRAMEWORK/ as a stream of records. It finds them again after damage, and enters that in the ledger. */
#ifndef PARSER_DECODE_TORCH_FILE_H
#define PARSER_DECODE_TORCH_FILE_H

#include "parser/decode/torch.h"

/* Records, and the text fields that end them, start with a 16-bit tag and a 32-bit length. */
enum { TAG_LENGTH = 2, TAG_HEADER_BYTES = 6 };

struct torch_record {
    const struct torch_decoder *decoder;
    void *context;
    struct account *account;
    uint64_t offset; /* in the file */
    const uint8_t *bytes;
    size_t length;
    enum { RECORD_USED, RECORD_SKIPPED, RECORD_REJECTED } fate; /* used, unless the decoder says otherwise */
};

struct torch_format {
    const char *name;                           /* of the file */
    size_t least_bytes;                         /* of a record */
    bool is_bare;                               /* records have no header, and all have that size */
    int (*decode)(struct torch_record *record); /* returns -1 only without memory */
};

/* Reads FRAMEWORK/`file`. */
int torch_read_file(const struct torch_decoder *decoder, const char *file, const struct torch_format *format,
                    void *context, struct error *error);

/* Each returns false if it rejects the record. */
bool record_reject(struct torch_record *record, enum finding_kind kind, const char *field, uint64_t found,
                   const char *expected);
bool record_time(struct torch_record *record, size_t offset, const char *field, int64_t *ns);
bool record_interval(struct torch_record *record, size_t offset, int64_t *start_ns, int64_t *end_ns);
/* Finds or adds the thread. Without memory it returns false too, and the store remembers. */
bool record_thread(struct torch_record *record, size_t pid_offset, size_t tid_offset, uint32_t *thread);

enum { FIELD_TAGS = 11 };
struct field {
    const char *bytes; /* NULL if absent */
    uint32_t length;
};
/* The text fields from `offset` on, by tag. Higher tags are left out. */
bool record_fields(struct torch_record *record, size_t offset, struct field fields[FIELD_TAGS]);
/* The field of a tag, or of the tag that earlier releases gave it. */
static inline struct field field_or_older(const struct field fields[FIELD_TAGS], size_t tag, size_t old_tag)
{
    return fields[tag].bytes ? fields[tag] : fields[old_tag];
}
/* UNKNOWN_TEXT if it is absent. */
string_id intern_field(struct strings *strings, struct field field);

struct python_event {
    int64_t ns;
    uint32_t thread;
    string_id text; /* of a call */
    bool is_return, is_sound;
};

/* torch_python.c: Python's calls and returns, which become frames. */
struct python_trace {
    struct map texts; /* key to string_id */
    ARRAY(struct python_event) events;
};
/* Their context is a struct python_trace. Read them in this order. */
extern const struct torch_format python_texts, python_events, old_python_events, old_python_modules;
int python_replay(const struct torch_decoder *decoder, struct python_trace *trace);

struct queue_mark {
    int64_t ns;
    uint64_t correlation;
    uint32_t thread;
    string_id name;
    bool is_dequeue, is_end;
};

/* torch_queue.c: the marks at both ends of the task queue, which become enqueues and dequeues. */
struct queue_marks {
    struct account *account;
    ARRAY(struct queue_mark) all;
};
extern const struct torch_format queue_format;
int queue_pair(const struct torch_decoder *decoder, struct queue_marks *marks);

/* PyTorch's numbers for a kind of device. */
enum { TORCH_CPU = 0, TORCH_NPU = 20, TORCH_NPU_IN_1_11 = 9 };
static inline bool torch_is_npu(uint64_t device_type)
{
    return device_type == TORCH_NPU || device_type == TORCH_NPU_IN_1_11;
}

/* No device holds this much, and sums of smaller sizes cannot overflow. */
#define LARGEST_TORCH_BYTES (UINT64_C(1) << 56)

/* torch_memory.c */
extern const struct torch_format memory_format;

/* torch_tensors.c. Read the parameters before the Python tracer's calls. The two functions need decoder->tensors. */
extern const struct torch_format parameter_format;
void note_python_call(struct tensor_records *tensors, uint64_t key, int64_t ns);
struct op_texts {
    struct field types, tensors, tensor_lists;
};
/* Adds the inputs of the next op. Returns false if it rejects the record, or without memory. */
bool record_op_inputs(struct torch_record *record, struct op_texts texts, uint8_t scope);

#endif
