/* Analyses a folder that PyTorch or MindSpore left. A failure must have a cause, and a result valid JSON. */
#include "parser/frameworks/analyse.h"
#include "tests/fuzz/bundle.h"

struct fuzzed {
    const uint8_t *data;
    size_t size;
};

static void check_analysis(void *context, const struct analysis *analysis)
{
    const struct fuzzed *input = context;
    if (analysis->failed)
        require_cause(analysis->error.text, input->data, input->size);
    else
        require_valid_json(analysis->output.text);
}

static void check_memory_timeline(void *context, const struct analysis *analysis)
{
    const struct fuzzed *input = context;
    if (analysis->failed)
        require_cause(analysis->error.text, input->data, input->size);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const unsigned formats[8] = {FORMAT_DB, FORMAT_PERFETTO};
    struct path in = bundle_write(data, size), out = scratch_path("out");
    struct error error;
    uint32_t choice = fuzz_choice(data, size);
    struct analyse_options options = {.output = out.text, formats[choice % COUNT_OF(formats)]};
    options.load = (struct load_options){.jobs = 1, 1ull << 32};
    analyse_all(in.text, &options, check_analysis, &(struct fuzzed){data, size}, &error);

    static const char *const timelines[] = {"timeline/a.json", "timeline/a.raw.json.gz", "timeline/a.html"};
    struct path timeline = scratch_path(timelines[choice % COUNT_OF(timelines)]);
    options = (struct analyse_options){.memory_timeline = timeline.text, .load = options.load};
    analyse_all(in.text, &options, check_memory_timeline, &(struct fuzzed){data, size}, &error);
    return 0;
}
