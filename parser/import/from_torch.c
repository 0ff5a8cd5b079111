/* A torch_npu folder as a profile: its capture, with PyTorch's operators, steps and allocator laid over it. */
#include "parser/import/framework.h"
#include "parser/import/input.h"

static int lay_operators(struct profile *profile, const struct model *torch)
{
    struct host_calls *host = &profile->host[LAYER_FRAMEWORK];
    struct set index = {0};
    string_id level = intern(profile->strings, FRAMEWORK_LEVEL);
    array_each(op, &torch->framework.ops) {
        struct site site = {op->name, level, torch->framework.threads.all.at[op->thread].tid};
        uint32_t place = set_intern(profile->store, &index, &host->sites, &site);
        if (place == NO_INDEX ||
            array_add(profile->store, &host->calls, (struct call){op->start_ns, op->end_ns, place, false}))
            return -1;
    }
    array_each(run, &profile->runs) {
        uint32_t launch =
            run->calls[LAYER_API] == NO_INDEX ? NO_INDEX : torch->framework.call_launches[run->calls[LAYER_API]];
        run->calls[LAYER_FRAMEWORK] = launch == NO_INDEX ? NO_INDEX : torch->framework.launches.at[launch].op;
    }
    return 0;
}

static int lay_steps(struct profile *profile, const struct model *torch)
{
    if (!torch->framework.steps_have_ranges)
        return 0;
    struct map index = {0};
    profile->steps.count = 0;
    struct run *run = profile->runs.at; /* they are still in the model's order */
    array_each(device, &torch->devices) {
        for (size_t row = 0; row < device->operators.count; row++, run++) {
            struct operator_run at = operator_at(device, row);
            uint32_t step = framework_step_of(torch, &at);
            uint64_t id;
            if (step == NO_INDEX)
                continue;
            if (!parse_u64(model_text(torch, torch->framework.steps.at[step].id), &id) || id > UINT32_MAX)
                id = step;
            if (profile_widen_step(profile, &index, (int64_t)id, run))
                return -1;
        }
    }
    return 0;
}

static int lay_memory(struct profile *profile, const struct model *torch)
{
    if (!torch->framework.allocator.events.count)
        return 0;
    array_each(curve, &profile->curves)
        if (curve->kind <= PEAK_RESERVED)
            curve->points.count = curve->blocks.count = 0;
    for (size_t i = 0; i < allocator_line_count(torch); i++) {
        struct allocator_line line;
        if (allocator_line_at(torch, i, &line) && line.component == COMPONENT_BOTH &&
            profile_add_totals(profile, (uint16_t)line.device,
                               (struct memory_point){line.ns, line.ns, line.usage.allocated_bytes},
                               line.usage.reserved_bytes))
            return -1;
    }
    for (size_t i = 0; i < allocation_line_count(torch); i++) {
        struct allocation_line line = allocation_line_at(torch, i);
        int64_t end_ns = line.ns[MEMORY_FREE];
        string_id owner =
            line.of_engine ? intern_printf(profile->strings, "cann::%s", model_text(torch, line.name)) : line.name;
        struct memory_block block = {line.ns[MEMORY_ALLOCATE], end_ns == NO_TIME ? INT64_MAX : end_ns, line.bytes,
                                     owner};
        if (profile_add_block(profile, (uint16_t)line.device, block))
            return -1;
    }
    return 0;
}

struct profile *load_torch(const char *path, const struct load_options *options, struct error *error)
{
    struct text notes = {0};
    struct model *torch = torch_load(path, options, &notes, error);
    bool failed = !torch;
    if (!failed && torch->framework.lacks_capture)
        failed = error_set(error, "%s has no PROF_* folder of its own; name the capture in it", path);
    struct profile *profile = failed ? NULL : profile_of_model(path, torch);
    if (!profile || lay_operators(profile, torch) || lay_steps(profile, torch) || lay_memory(profile, torch)) {
        if (!failed)
            error_no_memory(error);
        model_free(torch);
        text_free(&notes);
        return NULL;
    }
    for (const char *line = text_string(&notes); *line; line += strspn(line, "\n")) {
        text_printf(&profile->notes, " %.*s.", (int)strcspn(line, "\n"), line);
        line += strcspn(line, "\n");
    }
    text_free(&notes);
    profile->rank = torch->framework.settings.rank >= 0 ? torch->framework.settings.rank : profile->rank;
    profile->owned_model = torch;
    return profile;
}
