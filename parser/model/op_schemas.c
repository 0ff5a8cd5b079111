#include "parser/model/op_schemas.h"

#include <ctype.h>

#include "common/text.h"
#include "parser/decode/torch_tensors.h"

#define USUAL_NAMESPACE "aten::"

/*
 * The overloads that the convention does not cover, mostly those with `out=`. A pattern has a letter for each argument:
 * T for a tensor and L for a list of them, W and X for the same if they are written to, each in lower case if it may be
 * None, and a dot for anything else. Names have a blank on both sides, and lack the usual namespace.
 */
static const struct overloads {
    const char *pattern, *names;
} writing_overloads[] = {
#include "parser/model/op_schemas.inc"
};

static size_t identifier_length(const char *text)
{
    size_t length = 0;
    while (text[length] == '_' || isalnum((unsigned char)text[length]))
        length++;
    return length;
}

bool is_operator_name(const char *name)
{
    size_t length = identifier_length(name);
    if (!length || !starts_with(name + length, "::"))
        return false;
    name += length + strlen("::");
    return *name && !name[identifier_length(name)];
}

/* PyTorch declares no writes for the collectives of c10d, although their names end so. */
static bool works_in_place(const char *name)
{
    static const char *const augmented[] = {"__iand__", "__ior__", "__ixor__", "__ilshift__", "__irshift__"};
    for (size_t i = 0; i < COUNT_OF(augmented); i++)
        if (ends_with(name, augmented[i]))
            return true;
    return ends_with(name, "_") && !ends_with(name, "__") && !starts_with(name, "c10d::");
}

static bool has_name(const char *names, const char *name)
{
    size_t length = strlen(name);
    for (const char *found = names; length && (found = strstr(found + 1, name));)
        if (found[-1] == ' ' && found[length] == ' ')
            return true;
    return false;
}

static bool argument_fits(char declared, char given)
{
    if (islower(declared) && given == ARGUMENT_NONE)
        return true;
    if (strchr("TWtw", declared))
        return given == ARGUMENT_TENSOR;
    if (strchr("LXlx", declared))
        return given == ARGUMENT_TENSOR_LIST;
    return given == ARGUMENT_NONE || given == ARGUMENT_OTHER;
}

/* 0 if the signature does not fit the pattern. */
static uint64_t written_by_pattern(const char *pattern, const char *signature)
{
    uint64_t written = 0;
    if (strlen(pattern) != strlen(signature))
        return 0;
    for (size_t i = 0; pattern[i]; i++) {
        if (!argument_fits(pattern[i], signature[i]))
            return 0;
        if (strchr("WXwx", pattern[i]))
            written |= UINT64_C(1) << i;
    }
    return written;
}

/* Where several overloads fit, as max(a, b) and max(a, out=b) do, an argument counts as written if any writes to it. */
uint64_t written_arguments(const char *name, const char *signature)
{
    uint64_t written = works_in_place(name);
    if (starts_with(name, USUAL_NAMESPACE))
        name += strlen(USUAL_NAMESPACE);
    for (const struct overloads *each = writing_overloads; each < writing_overloads + COUNT_OF(writing_overloads);
         each++) {
        uint64_t by_these = written_by_pattern(each->pattern, signature);
        if (by_these && has_name(each->names, name))
            written |= by_these;
    }
    return written;
}
