/* The layers of each step, or of the whole run if it has no steps, and the layer of each operator. */
#include "parser/model/structure.h"

struct layering {
    struct model *model;
    struct device *device;
    struct map kinds;         /* from a found layer's kind to the model's number for it */
    ARRAY(uint32_t) counts;   /* by that number: the layers of the step at hand */
    struct sequence sequence; /* the spine of the device */
    const uint32_t *rows;     /* by kernel of that */
    struct stretch searched;  /* the last step that was searched, */
    found_layer_array found;  /* and its layers, which the next will mostly have too */
};

/* How well the exact stacks explain a step. */
struct fit {
    uint32_t kernels, attention; /* in its main layers: those with attention, if the step has any */
    uint32_t layers, flaws;      /* a flaw is an odd layer, or a few kernels between two layers */
};

static struct fit fit_of(const struct sequence *step, const found_layer_array *found, bool has_attention)
{
    struct fit fit = {0};
    struct stretch previous = {0};
    array_each(layer, found) {
        uint32_t attention = stretch_count_with(step, layer->kernels, ROLE_BIT(ATTENTION));
        if (has_attention && !attention)
            continue;
        uint32_t between = layer->kernels.first - previous.end;
        fit.flaws += layer->is_odd || (between && between < stretch_length(previous));
        fit.layers++;
        fit.attention += attention;
        fit.kernels += layer->is_odd ? 0 : stretch_length(layer->kernels);
        previous = layer->kernels;
    }
    return fit;
}

/* Where layers differ in how many experts they run, exact stacks are only pieces of them, or the loops over experts. */
static int search(struct layering *layering, const struct sequence *step)
{
    enum { FEWEST_UNEVEN_KERNELS = 24 };
    layering->found.count = 0;
    if (find_stacks(step, &layering->found))
        return -1;
    uint32_t attention = stretch_count_with(step, (struct stretch){.end = step->count}, ROLE_BIT(ATTENTION));
    struct fit fit = fit_of(step, &layering->found, attention > 0);
    bool fits = 2 * fit.kernels >= step->count && 8 * fit.attention >= 7 * attention && 5 * fit.flaws <= fit.layers;
    if (fits || step->count < FEWEST_UNEVEN_KERNELS)
        return 0;
    found_layer_array uneven = {0};
    if (find_uneven_layers(step, &uneven))
        return -1;
    if (fit_of(step, &uneven, attention > 0).kernels > fit.kernels) {
        array_free(step->store, &layering->found);
        layering->found = uneven;
    } else {
        array_free(step->store, &uneven);
    }
    return 0;
}

static int add_layer(struct layering *layering, const struct found_layer *found, uint32_t offset, uint32_t step)
{
    struct store *store = layering->model->store;
    struct device *device = layering->device;
    uint32_t kind = map_intern(store, &layering->kinds, found->kind, &layering->counts, 0);
    if (kind == NO_INDEX)
        return -1;
    if (!device->operator_layers)
        device->operator_layers = store_indexes(store, device->operators.count);
    if (!device->operator_layers)
        return -1;
    /* Operators beside the spine go with the layer during which, or right after which, they start. */
    uint32_t first = layering->rows[offset + found->kernels.first];
    uint32_t end = layering->rows[offset + found->kernels.end - 1] + 1;
    if (found < array_last(&layering->found) && found[1].kernels.first == found->kernels.end)
        end = layering->rows[offset + found->kernels.end];
    struct layer layer = {.start_ns = operator_at(device, first).start_ns,
                          .step = step,
                          .kind = kind,
                          .number = layering->counts.at[kind]++};
    for (uint32_t row = first; row < end; row++) {
        if (operator_step(device, row) != step)
            continue;
        device->operator_layers[row] = (uint32_t)device->layers.count;
        layer.end_ns = MAX(layer.end_ns, operator_at(device, row).end_ns);
    }
    return array_add(store, &device->layers, layer);
}

static int add_layers_of_step(struct layering *layering, struct stretch kernels, uint32_t step)
{
    uint32_t length = stretch_length(kernels);
    bool is_as_before = length == stretch_length(layering->searched) &&
                        match_forward(&layering->sequence, layering->searched.first, kernels.first, length) == length;
    if (!is_as_before) {
        struct sequence part = sequence_part(&layering->sequence, kernels);
        layering->searched = kernels;
        if (search(layering, &part))
            return -1;
    }
    size_t first = layering->device->layers.count;
    array_each(found, &layering->found)
        if (add_layer(layering, found, kernels.first, step))
            return -1;
    for (size_t i = first; i < layering->device->layers.count; i++)
        layering->counts.at[layering->device->layers.at[i].kind] = 0;
    return 0;
}

static int layer_device(struct layering *layering, const struct alphabet *alphabet)
{
    const struct device *device = layering->device;
    struct spine spine;
    if (spine_make(&spine, layering->model, device, alphabet))
        return -1;
    layering->sequence = spine.sequence;
    layering->rows = spine.rows;
    layering->searched = (struct stretch){0};
    for (struct stretch kernels = {0}; kernels.end < spine.sequence.count; kernels.first = kernels.end) {
        uint32_t step = operator_step(device, spine.rows[kernels.first]);
        kernels.end = spine_end_of_step(&spine, device, kernels.first);
        if ((step != NO_INDEX || !device->steps.count) && add_layers_of_step(layering, kernels, step))
            return -1;
    }
    spine_free(&spine);
    return 0;
}

int find_layers(struct model *model, const struct alphabet *alphabet)
{
    struct layering layering = {.model = model};
    array_each(device, &model->devices) {
        layering.device = device;
        if (layer_device(&layering, alphabet))
            return -1;
    }
    model->layer_kinds = (uint32_t)layering.counts.count;
    map_free(model->store, &layering.kinds);
    array_free(model->store, &layering.counts);
    array_free(model->store, &layering.found);
    return 0;
}
