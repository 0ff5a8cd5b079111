#include "tools/sim/program/mindspore.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "tools/sim/program/truth.h"

enum {
    PROF_ACL_API = 0x1,
    PROF_TASK_TIME = 0x802, /* with the level below it, which libmsprofiler.so adds */
    PROF_METRICS = 0x4,
    PROF_AICPU = 0x8,
    PROF_L2_CACHE = 0x10,
    PROF_HCCL = 0x20,
    PROF_TRAINING_TRACE = 0x40,
    NO_METRICS = 0xFF,
    MODEL_TRACE_BIT = 62,
};

enum { SAMPLING_MS = 10, SAMPLES = 4, QUEUE_CAPACITY = 16, PROCESSORS = 96 };

/* From the device's queue down to the files; the position is the id. */
static const struct stage {
    const char *type;
    int workers;
    bool has_queue;
} stages[] = {
    {"DataQueueOp", 1, false}, {"EpochCtrlOp", 1, false}, {"BatchOp", 4, true},
    {"MapOp", 8, true},        {"MnistOp", 8, true},
};

/* As in MindSpore, a value of the wrong type gives the default. */
static bool option(const json_t *options, const char *key, bool usual)
{
    const json_t *value = json_object_get(options, key);
    return json_is_boolean(value) ? json_is_true(value) : usual;
}

static void read_options(struct mindspore *mindspore, const json_t *options)
{
    const json_t *host = json_object_get(options, "profile_framework");
    const char *host_kind = json_string_value(host) ?: "all";
    json_int_t metrics = json_integer_value(json_object_get(options, "aicore_metrics"));
    bool times_ops = option(options, "op_time", true);
    mindspore->plans_memory = times_ops && option(options, "profile_memory", false);
    mindspore->samples_dataset = option(options, "data_process", true);
    mindspore->times_host = !json_is_null(host) && strcmp(host_kind, "memory") != 0;
    mindspore->measures_host = !json_is_null(host) && strcmp(host_kind, "time") != 0;
    mindspore->metrics = metrics == -1 ? NO_METRICS : metrics >= 0 && metrics <= 5 ? (uint32_t)metrics : 0;
    mindspore->bits = UINT64_C(1) << MODEL_TRACE_BIT | PROF_ACL_API | PROF_METRICS |
                      (times_ops ? PROF_TASK_TIME | PROF_TRAINING_TRACE : 0) |
                      (times_ops || mindspore->samples_dataset ? PROF_AICPU : 0) |
                      (times_ops && option(options, "profile_communication", false) ? PROF_HCCL : 0) |
                      (option(options, "l2_cache", false) ? PROF_L2_CACHE : 0);
}

int mindspore_configure(struct mindspore *mindspore, struct error *error)
{
    const char *text = getenv("MS_PROFILER_OPTIONS");
    json_t *options = text && *text ? json_loads(text, 0, NULL) : NULL;
    if (text && *text && !options)
        fprintf(stderr, "npuprof-sim: MS_PROFILER_OPTIONS is not JSON, so the job runs without profiling\n");
    int result = option(options, "start", false);
    if (result) {
        const char *output = json_string_value(json_object_get(options, "output_path"));
        read_options(mindspore, options);
        if (path_format(&mindspore->folder, error, "%s/profiler", output && *output == '/' ? output : "data") ||
            folder_make(mindspore->folder.text, error))
            result = -1;
    }
    json_decref(options);
    return result;
}

struct saving {
    const struct job *job;
    const struct worker *worker;
    const struct mindspore *mindspore;
    uint64_t steps; /* that were completed */
    struct error *error;
};

/* Frees the contents. */
static int save(const struct saving *saving, const char *stem, const char *ending, struct text *contents)
{
    struct path path;
    int result = contents->failed ? error_no_memory(saving->error)
                                  : path_format(&path, saving->error, "%s/%s_%u.%s", saving->mindspore->folder.text,
                                                stem, saving->worker->rank, ending) ||
                                        file_replace(path.text, text_string(contents), contents->length, saving->error);
    text_free(contents);
    return result ? -1 : 0;
}

static int save_json(const struct saving *saving, const char *stem, json_t *value)
{
    char *dumped = json_dumps(value, JSON_COMPACT);
    struct text contents = {.failed = !dumped};
    text_add(&contents, dumped ?: "");
    free(dumped);
    json_decref(value);
    return save(saving, stem, "json", &contents);
}

static uint64_t pick(const struct saving *saving, uint64_t what, uint64_t index, uint64_t limit)
{
    return vnpu_hash(saving->job->options->seed + (what << 32), index) % limit;
}

static json_t *samples(const struct saving *saving, uint64_t what, uint64_t limit)
{
    json_t *list = json_array();
    for (uint64_t i = 0; i < SAMPLES; i++)
        json_array_append_new(list, json_integer((json_int_t)pick(saving, what, i, limit)));
    return list;
}

static int save_pipeline(const struct saving *saving)
{
    json_t *ops = json_array(), *usage = json_array();
    for (int id = COUNT_OF(stages) - 1; id >= 0; id--) {
        const struct stage *stage = &stages[id];
        json_t *sizes = stage->has_queue ? samples(saving, 3 * id, QUEUE_CAPACITY + 1) : NULL;
        json_t *user = samples(saving, 3 * id + 1, 90), *system = samples(saving, 3 * id + 2, 10);
        truth_framework(saving->worker, "pipeline_op",
                        json_pack("{si ss si sO? si sO sO}", "id", id, "type", stage->type, "workers", stage->workers,
                                  "sizes", sizes, "capacity", QUEUE_CAPACITY, "user", user, "system", system));
        json_t *metrics =
            sizes ? json_pack("{s{si so}}", "output_queue", "length", QUEUE_CAPACITY, "size", sizes) : NULL;
        json_t *children = stage + 1 < stages + COUNT_OF(stages) ? json_pack("[i]", id + 1) : NULL;
        json_array_append_new(ops, json_pack("{si ss si so? so*}", "op_id", id, "op_type", stage->type, "num_workers",
                                             stage->workers, "metrics", metrics, "children", children));
        json_array_append_new(usage, json_pack("{si s{so so}}", "op_id", id, "metrics", "user_utilization", user,
                                               "sys_utilization", system));
    }
    return save_json(saving, "pipeline_profiling",
                     json_pack("{si so}", "sampling_interval", SAMPLING_MS, "op_info", ops)) |
           save_json(saving, "minddata_cpu_utilization",
                     json_pack("{si si so}", "sampling_interval", SAMPLING_MS, "cpu_processor_num", PROCESSORS,
                               "op_info", usage));
}

/* The host's records are spread evenly over the job's time. */
static uint64_t step_start_ns(const struct saving *saving, uint64_t step)
{
    uint64_t length_ns = saving->worker->thread.now_ns - saving->job->start_ns;
    return saving->job->start_ns + length_ns / MAX(saving->steps, 1) * (step - 1);
}

static int save_batches(const struct saving *saving)
{
    struct text lines = {0};
    for (uint64_t batch = 1; batch <= saving->steps; batch++) {
        int push_ms = (int)pick(saving, 100, batch, 3), pipeline_ms = (int)pick(saving, 101, batch, 9);
        const int fields[][3] = {{0, 1, push_ms},
                                 {0, 2, push_ms + pipeline_ms},
                                 {0, 0, pipeline_ms},
                                 {1, QUEUE_CAPACITY, (int)pick(saving, 102, batch, QUEUE_CAPACITY)}};
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            text_printf(&lines, "%d %d %" PRIu64 " %d %" PRIu64 "\n", fields[i][0], fields[i][1], batch, fields[i][2],
                        step_start_ns(saving, batch) / 1000000);
        truth_framework(
            saving->worker, "batch",
            json_pack("{sI si si}", "batch", (json_int_t)batch, "push_ms", push_ms, "pipeline_ms", pipeline_ms));
    }
    return save(saving, "device_queue_profiling", "txt", &lines);
}

struct host_span {
    const char *module, *event, *stage, *custom;
    uint64_t start_ns, duration_us;
    enum { SPAN_WHOLE, SPAN_INSTANT, SPAN_UNFINISHED } shape;
};

static void add_host_span(const struct saving *saving, struct text *lines, struct host_span span)
{
    static const char *const shapes[] = {"whole", "instant", "unfinished"};
    const struct mindspore *mindspore = saving->mindspore;
    uint64_t start_us = wall_clock_at(span.start_ns) / 1000, resident_kb = 500000 + lines->length;
    const char *quote = strchr(span.custom, ',') ? "\"" : "";
    for (uint64_t end = 0; end <= (span.shape == SPAN_WHOLE); end++)
        text_printf(lines, "%u,%d,%d,%s,%s,%s,1,%d,%s%s%s,%" PRIu64 ",%" PRIu64 "\n", saving->worker->thread.id,
                    getpid(), getppid(), span.module, span.event, span.stage, span.shape == SPAN_INSTANT ? 2 : (int)end,
                    quote, end ? span.custom : "", quote, mindspore->measures_host ? resident_kb : 0,
                    mindspore->times_host ? start_us + end * span.duration_us : 0);
    truth_framework(saving->worker, "host_span",
                    json_pack("{ss ss ss ss ss sI sI sI}", "module", span.module, "event", span.event, "stage",
                              span.stage, "custom", span.custom, "shape", shapes[span.shape], "start_us",
                              (json_int_t)start_us, "duration_us", (json_int_t)span.duration_us, "resident_kb",
                              (json_int_t)resident_kb));
}

static int save_host(const struct saving *saving)
{
    struct text lines = {0};
    struct path folder;
    if (path_format(&folder, saving->error, "%s/host_info", saving->mindspore->folder.text) ||
        folder_make(folder.text, saving->error))
        return -1;
    text_add(&lines, "tid,pid,parent_pid,module_name,event,stage,level,start_end,custom_info,memory_usage(kB),"
                     "time_stamp(us)\n");
    add_host_span(saving, &lines,
                  (struct host_span){"Runtime", "CompileGraph", "Compile", "", saving->job->start_ns, 40,
                                     saving->steps ? SPAN_WHOLE : SPAN_UNFINISHED});
    for (uint64_t step = 1; step <= saving->steps; step++) {
        uint64_t start_ns = step_start_ns(saving, step);
        const struct host_span spans[] = {
            {"Dataset", "MapOp", "WorkerProcess", "{{Shape:[32,1,32,32]}}", start_ns, 20 + pick(saving, 103, step, 30),
             SPAN_WHOLE},
            {"Dataset", "DataQueueOp", "PushToAscend", "", start_ns + 50000, 5 + pick(saving, 104, step, 10),
             SPAN_WHOLE},
            {"Runtime", "RunGraph", "Launched", "", start_ns + 70000, 0, SPAN_INSTANT},
        };
        for (size_t i = 0; i < COUNT_OF(spans); i++)
            add_host_span(saving, &lines, spans[i]);
    }
    return save(saving, "host_info/host_info", "csv", &lines);
}

static int save_rank(const struct saving *saving)
{
    const struct mindspore *mindspore = saving->mindspore;
    const struct options *options = saving->job->options;
    if (mindspore->plans_memory && saving->steps && options->mode == MODE_GRAPH) {
        struct text plan = {0};
        mindspore_encode_plan(saving->job, &plan);
        if (save(saving, "memory_usage", "pb", &plan))
            return -1;
    }
    if (mindspore->samples_dataset && saving->steps && (save_pipeline(saving) || save_batches(saving)))
        return -1;
    if ((mindspore->times_host || mindspore->measures_host) && save_host(saving))
        return -1;
    return save_json(saving, "profiler_info",
                     json_pack("{ss si ss si}", "context_mode", options->mode == MODE_GRAPH ? "graph" : "pynative",
                               "rank_id", (int)saving->worker->rank, "ms_version", "2.2.0", "rank_size",
                               (int)saving->job->worker_count));
}

int mindspore_save(const struct job *job, struct error *error)
{
    const struct options *options = job->options;
    for (size_t i = 0; options->mindspore && i < job->worker_count; i++) {
        struct saving saving = {job, &job->workers[i], options->mindspore, options->busy_card ? 0 : options->steps,
                                error};
        if (saving.worker->is_local && save_rank(&saving))
            return -1;
    }
    return 0;
}
