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

/* Without a program there are no tasks to count for, and memory is what users mostly want to see. */
static const char *initial_value(const struct option *option, enum option_scope scope)
{
    if (scope == IN_SYSTEM && strcmp(option->name, "aic-mode") == 0)
        return "sample-based";
    if (scope == IN_SYSTEM && strcmp(option->name, "sys-hardware-mem") == 0)
        return "on";
    return option->initial;
}

static bool is_output(const struct option *option)
{
    return strcmp(option->name, "output") == 0;
}

/* Fills the list at the first call. */
static const struct flag *list_flags(struct flag_list *list, enum option_scope scope)
{
    if (list->flags[0].name)
        return list->flags;
    size_t count = 0;
    for (const struct option *option = option_table; option->name; option++) {
        if (!(option->scope & scope))
            continue;
        const char *initial = initial_value(option, scope);
        if (initial)
            snprintf(list->help[count], HELP_BYTES, "%s [%s]", option->help, initial);
        else
            snprintf(list->help[count], HELP_BYTES, "%s", option->help);
        list->flags[count] = (struct flag){
            .name = option->name,
            .letter = is_output(option) ? 'o' : 0,
            .value = option->values,
            .help = list->help[count],
        };
        count++;
    }
    /* A refused flag is known, so that it gets its reason and not a guess at a misspelling. */
    for (const struct refusal *refusal = refused_options; refusal->name; refusal++)
        list->flags[count++] = (struct flag){.name = refusal->name, .value = "VALUE"};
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
    if (given->options.device.system_wide && !(option->scope & IN_SYSTEM))
        return error_set(error, "--%s needs a program", flag);
    if (!given->options.device.system_wide && !(option->scope & IN_PROGRAM))
        return error_set(error, "--%s does not go with a program", flag);
    if (option_set(&given->options, option, text, error))
        return error_wrap(error, "--%s is '%.100s'", flag, text);
    given->texts[option - option_table] = text;
    return 0;
}

int given_from_arguments(struct given_options *given, enum option_scope scope, const struct arguments *arguments)
{
    return given_from_other_arguments(given, scope, arguments, "");
}

int given_from_other_arguments(struct given_options *given, enum option_scope scope, const struct arguments *arguments,
                               const char *own_flag)
{
    struct error error;
    given_init(given, scope);
    for (const struct given_flag *flag = arguments->flags; flag < arguments->flags + arguments->flag_count; flag++) {
        if (strcmp(flag->flag->name, own_flag) == 0)
            continue;
        /* A command's own flags are neither in the table nor refused. */
        bool is_commands_own = !option_find(flag->flag->name, &error) && !*error.text;
        if (!is_commands_own && given_set(given, flag->flag->name, flag->value, &error))
            return usage_error(arguments, "%s", error.text);
    }
    if (options_check(&given->options, &error))
        return usage_error(arguments, "%s", error.text);
    return 0;
}

/* NULL if a text is not UTF-8, or without memory. */
static json_t *flags_json(const struct given_options *given)
{
    json_t *flags = json_object();
    for (const struct option *option = option_table; option->name; option++) {
        const char *text = given->texts[option - option_table];
        /* By now it is absolute, and the program may change its folder. */
        if (is_output(option) && *given->options.output)
            text = given->options.output;
        if (text && json_object_set_new(flags, option->name, json_string(text))) {
            json_decref(flags);
            return NULL;
        }
    }
    return flags;
}

char *given_settings(const struct given_options *given, bool lists_captures, const char *fault_socket,
                     struct error *error)
{
    json_t *pid = lists_captures ? json_integer(getpid()) : NULL;
    const char *uncollected = *given->options.uncollected ? given->options.uncollected : NULL;
    json_t *root = json_pack("{so so* ss* ss*}", LAUNCHER_FLAGS_KEY, flags_json(given), LAUNCHER_PID_KEY, pid,
                             LAUNCHER_SOCKET_KEY, fault_socket, LAUNCHER_UNCOLLECTED_KEY, uncollected);
    char *settings = json_dumps(root, JSON_COMPACT);
    json_decref(root);
    if (!settings)
        error_write(error, 0, "an option or the output folder's path is not valid UTF-8");
    return settings;
}

int given_prepare_output(struct given_options *given, struct error *error)
{
    const char *output = given->options.output;
    if (output_resolve(&given->options, ".", error) || folder_make(output, error))
        return -1;
    if (access(output, W_OK | X_OK))
        return error_errno(error, "cannot write to %s", output);
    return 0;
}

/* Adds the libraries of LD_PRELOAD, which spaces or colons separate, except any collector. */
static void add_other_preloads(struct text *value)
{
    static const char collector[] = "libnpuprof_collector.so";
    const char *others = getenv("LD_PRELOAD");
    while (others && *others) {
        size_t length = strcspn(others, " :");
        if (length && !memmem(others, length, collector, strlen(collector)))
            text_printf(value, ":%.*s", (int)length, others);
        others += length;
        others += strspn(others, " :");
    }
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
    add_other_preloads(value);
    if (value->failed)
        return error_no_memory(error);
    return 0;
}

int finish_capture(const struct given_options *given, const char *capture, const struct export_job *job)
{
    struct export_job usual = {.load = {.memory_limit = given->memory_limit},
                               .show_top = !given->is_later_pass,
                               .export = {.formats = FORMAT_CSV | FORMAT_JSON, .dialect = VENDOR_CSV}};
    if (given->options.export)
        return export_captures(capture, job ? job : &usual);
    printf("Capture: %s\n", capture);
    return EXIT_COMPLETE;
}
