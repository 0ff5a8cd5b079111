#include "tools/cli/collect.h"

#include <jansson.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "collector/recording.h"
#include "collector/settings.h"
#include "common/bytes.h"
#include "tools/cli/export.h"
#include "tools/cli/prefix.h"

enum { FLAG_LIMIT = COUNT_OF((struct given_options){0}.texts), HELP_BYTES = 128 };

struct flag_list {
    struct flag flags[FLAG_LIMIT];
    char help[FLAG_LIMIT][HELP_BYTES];
};

static const char *initial_value(const struct option *option, enum option_scope scope)
{
    if (scope == IN_SYSTEM && strcmp(option->name, "aic-mode") == 0)
        return "sample-based";
    return scope == IN_SYSTEM && strcmp(option->name, "sys-hardware-mem") == 0 ? "on" : option->initial;
}

static const struct flag *list_flags(struct flag_list *list, enum option_scope scope)
{
    size_t count = 0;
    for (const struct option *option = option_table; option->name && !list->flags[count].name; option++) {
        if (!(option->scope & scope))
            continue;
        const char *initial = initial_value(option, scope);
        snprintf(list->help[count], HELP_BYTES, initial ? "%s [%s]" : "%s", option->help, initial);
        list->flags[count] =
            (struct flag){option->name, option == option_table ? 'o' : 0, option->values, list->help[count]};
        count++;
    }
    /* A refused flag is known, so that it gets its reason and not a guess at a misspelling. */
    for (const struct refusal *refusal = refused_options; count && refusal->name; refusal++)
        list->flags[count++] = (struct flag){refusal->name, 0, "VALUE", NULL};
    return list->flags;
}

const struct flag *program_flags(void)
{
    static struct flag_list list;
    return list_flags(&list, IN_PROGRAM);
}

const struct flag *system_flags(void)
{
    static struct flag_list list;
    return list_flags(&list, IN_SYSTEM);
}

void given_init(struct given_options *given, enum option_scope scope)
{
    *given = (struct given_options){0};
    options_init(&given->options);
    given->options.device.system_wide = scope == IN_SYSTEM;
    for (const struct option *option = option_table; option->name; option++)
        if (option->initial)
            options_put(&given->options, option->name, initial_value(option, scope));
}

int given_set(struct given_options *given, const char *flag, const char *text, struct error *error)
{
    const struct option *option = option_find(flag, error);
    if (!option)
        return error_wrap(error, "--%s", flag);
    if (!(option->scope & (given->options.device.system_wide ? IN_SYSTEM : IN_PROGRAM)))
        return error_set(error, "--%s %s", flag,
                         option->scope == IN_PROGRAM ? "needs a program" : "does not go with a program");
    if (option_set(&given->options, option, text, error))
        return error_wrap(error, "--%s is '%.100s'", flag, text);
    given->texts[option - option_table] = text;
    return 0;
}

int given_from_arguments(struct given_options *given, enum option_scope scope, const struct arguments *arguments)
{
    struct error error;
    given_init(given, scope);
    for (const struct given_flag *flag = arguments->flags; flag < arguments->flags + arguments->flag_count; flag++)
        if ((option_find(flag->flag->name, &error) || *error.text) &&
            given_set(given, flag->flag->name, flag->value, &error))
            return usage_error(arguments, "%s", error.text);
    return options_check(&given->options, &error) ? usage_error(arguments, "%s", error.text) : 0;
}

char *given_settings(const struct given_options *given, bool lists_captures)
{
    json_t *flags = json_object(), *root = json_pack("{so}", LAUNCHER_FLAGS_KEY, flags);
    int failed = !root;
    for (const struct option *option = option_table; option->name && !failed; option++) {
        const char *text = option == option_table && *given->options.output ? given->options.output
                                                                            : given->texts[option - option_table];
        failed = text && json_object_set_new(flags, option->name, json_string(text));
    }
    if (!failed && lists_captures)
        failed = json_object_set_new(root, LAUNCHER_PID_KEY, json_integer(getpid()));
    char *settings = failed ? NULL : json_dumps(root, JSON_COMPACT);
    json_decref(root);
    return settings;
}

int given_prepare_output(struct given_options *given, struct error *error)
{
    const char *output = given->options.output;
    if (output_resolve(&given->options, ".", error) || folder_make(output, error))
        return -1;
    return access(output, W_OK | X_OK) ? error_errno(error, "cannot write to %s", output) : 0;
}

int preload_value(struct text *value, struct error *error)
{
    struct path library;
    if (find_collector(&library, error))
        return -1;
    if (strpbrk(library.text, " :"))
        return error_set(error, "%s cannot be preloaded: LD_PRELOAD takes no path with a space or a colon",
                         library.text);
    text_add(value, library.text);
    const char *others = getenv("LD_PRELOAD");
    for (size_t length; others && *(others += strspn(others, " :")); others += length) {
        length = strcspn(others, " :");
        if (!memmem(others, length, "libnpuprof_collector.so", strlen("libnpuprof_collector.so")))
            text_printf(value, ":%.*s", (int)length, others);
    }
    return value->failed ? error_no_memory(error) : 0;
}

int finish_capture(const struct given_options *given, const char *capture, bool as_msprof)
{
    struct export_job job = {.show_top = true, .as_msprof = as_msprof};
    job.export.formats = given->as_database ? FORMAT_DB : FORMAT_CSV | FORMAT_JSON;
    job.export.dialect = given->tables_as_json ? TABLE_JSON : VENDOR_CSV;
    if (given->options.export)
        return export_captures(capture, &job);
    printf("Capture: %s\n", capture);
    return EXIT_COMPLETE;
}
