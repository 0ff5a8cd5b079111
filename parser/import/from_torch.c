/* A torch_npu folder as a profile: its capture, with PyTorch's operators, steps and allocator laid over it. */
#include "parser/frameworks/pytorch/memory.h"
#include "parser/import/input.h"

static int lay_operators(struct profile *profile, const struct torch_profile *torch)
{
    struct host_calls *host = &profile->host[LAYER_FRAMEWORK];
    struct set index = {0};
    string_id level = intern(profile->strings, FRAMEWORK_LEVEL);
    array_each(op, &torch->ops) {
        struct site site = {op->name, level, torch->threads.at[op->thread].tid};
        uint32_t place = set_intern(profile->store, &index, &host->sites, &site);
        if (place == NO_INDEX ||
            array_add(profile->store, &host->calls, (struct call){op->start_ns, op->end_ns, place, false}))
            return -1;
    }
    array_each(run, &profile->runs) {
        uint32_t launch = run->calls[LAYER_API] == NO_INDEX ? NO_INDEX : torch->call_launches[run->calls[LAYER_API]];
        run->calls[LAYER_FRAMEWORK] = launch == NO_INDEX ? NO_INDEX : torch->launches.at[launch].op;
    }
    return 0;
}

static int lay_steps(struct profile *profile, const struct torch_profile *torch)
{
    if (!torch->steps_have_ranges)
        return 0;
    struct map index = {0};
    profile->steps.count = 0;
    struct run *run = profile->runs.at; /* they are still in the model's order */
    array_each(device, &torch->model->devices) {
        for (size_t row = 0; row < device->operators.count; row++, run++) {
            uint32_t step = torch_step_of(torch, operator_at(device, row));
            uint64_t id;
            if (step == NO_INDEX)
                continue;
            if (!parse_u64(torch_text(torch, torch->steps.at[step].id), &id) || id > UINT32_MAX)
                id = step;
            if (profile_widen_step(profile, &index, (int64_t)id, run))
                return -1;
        }
    }
    return 0;
}

static int lay_memory(struct profile *profile, const struct torch_profile *torch)
{
    if (!torch->memory_events.count)
        return 0;
    array_each(curve, &profile->curves)
        if (curve->kind <= PEAK_RESERVED)
            curve->points.count = curve->blocks.count = 0;
    for (size_t i = 0; i < torch_memory_line_count(torch); i++) {
        struct memory_line line;
        if (torch_memory_line(torch, i, &line) && line.component == COMPONENT_BOTH &&
            profile_add_totals(profile, (uint16_t)line.device,
                               (struct memory_point){line.ns, line.ns, line.usage.allocated_bytes},
                               line.usage.reserved_bytes))
            return -1;
    }
    for (size_t i = 0; i < torch_allocation_line_count(torch); i++) {
        struct allocation_line line = torch_allocation_line(torch, i);
        int64_t end_ns = line.ns[MEMORY_FREE];
        string_id owner =
            line.of_engine ? intern_printf(profile->strings, "cann::%s", torch_text(torch, line.name)) : line.name;
        struct memory_block block = {line.ns[MEMORY_ALLOCATE], end_ns == NO_TIME ? INT64_MAX : end_ns, line.bytes,
                                     owner};
        if (profile_add_block(profile, (uint16_t)line.device, block))
            return -1;
    }
    return 0;
}

struct profile *load_torch(const char *path, const struct load_options *options, struct error *error)
{
    struct torch_profile torch;
    struct text notes = {0};
    bool failed = torch_profile_load(&torch, path, options, &notes, error);
    if (!failed && !torch.has_capture)
        failed = error_set(error, "%s has no PROF_* folder of its own; name the capture in it", path);
    struct profile *profile = failed ? NULL : profile_of_model(path, torch.model);
    if (!profile || lay_operators(profile, &torch) || lay_steps(profile, &torch) || lay_memory(profile, &torch)) {
        if (!failed)
            error_no_memory(error);
        torch_profile_free(&torch);
        text_free(&notes);
        return NULL;
    }
    for (const char *line = text_string(&notes); *line; line += strspn(line, "\n")) {
        text_printf(&profile->notes, " %.*s.", (int)strcspn(line, "\n"), line);
        line += strcspn(line, "\n");
    }
    text_free(&notes);
    profile->rank = torch.settings.rank >= 0 ? torch.settings.rank : profile->rank;
    profile->owned_model = torch.model;
    json_decref(torch.settings.metadata);
    return profile;
}
