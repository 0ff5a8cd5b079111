#include "tools/cli/command.h"

#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>

#include "common/text.h"

static const struct flag help_flag = {"help", 'h', NULL, "show this text"};

/* Runs through the command's own flags, the shared ones and --help; NULL after that. */
static const struct flag *flag_at(const struct command *command, size_t index)
{
    const struct flag *lists[] = {command->flags, command->more_flags ? command->more_flags() : NULL};
    for (size_t i = 0; i < 2; i++)
        for (const struct flag *flag = lists[i]; flag && flag->name; flag++)
            if (index-- == 0)
                return flag;
    return index == 0 ? &help_flag : NULL;
}

static const char *program_of(const struct command *command)
{
    return command->program ? command->program : "npuprof";
}

static void command_print_help(const struct command *command, FILE *out)
{
    enum { HELP_COLUMN = 32 };
    fprintf(out, "usage: %s %s [options] %s\n\n%s\n\noptions:\n", program_of(command), command->name, command->operands,
            command->summary);
    const struct flag *flag;
    for (size_t i = 0; (flag = flag_at(command, i)); i++) {
        if (!flag->help)
            continue;
        int width = flag->letter ? fprintf(out, "  -%c, ", flag->letter) : fprintf(out, "      ");
        width += fprintf(out, "--%s%s%s", flag->name, flag->value ? " " : "", flag->value ? flag->value : "");
        if (width + 2 > HELP_COLUMN) {
            fputc('\n', out);
            width = 0;
        }
        fprintf(out, "%*s%s\n", HELP_COLUMN - width, "", flag->help);
    }
}

int usage_error(const struct arguments *arguments, const char *format, ...)
{
    fprintf(stderr, "%s %s: ", program_of(arguments->command), arguments->command->name);
    va_list list;
    va_start(list, format);
    vfprintf(stderr, format, list);
    va_end(list);
    fprintf(stderr, " (see %s %s --help)\n", program_of(arguments->command), arguments->command->name);
    return EXIT_USAGE;
}

int failure(const struct error *error)
{
    fprintf(stderr, "%s: %s\n", program_invocation_short_name, error->text);
    return EXIT_FAILED;
}

/* Takes --name, --name=VALUE, --name VALUE, -n, -nVALUE or -n VALUE from argv[*index] on. */
static int take_flag(struct arguments *arguments, int argc, char **argv, int *index)
{
    const char *word = argv[*index];
    bool is_long = word[1] == '-';
    int length = is_long ? (int)strcspn(word + 2, "=") : 1;
    char name[64];
    snprintf(name, sizeof name, "%.*s", length, word + 1 + is_long);
    struct suggestion nearest = {.typed = name};
    const struct flag *flag;
    for (size_t i = 0; (flag = flag_at(arguments->command, i)); i++) {
        if (is_long ? strcmp(flag->name, name) == 0 : flag->letter == name[0])
            break;
        suggestion_offer(&nearest, flag->name);
    }
    if (!flag && is_long && nearest.best)
        return usage_error(arguments, "unknown option --%s; did you mean --%s?", name, nearest.best);
    if (!flag)
        return usage_error(arguments, "unknown option %s", word);

    const char *rest = word + 1 + is_long + length;
    const char *value = *rest ? rest + is_long : NULL;
    if (value && !flag->value)
        return usage_error(arguments, "--%s takes no value", flag->name);
    if (!value && flag->value && ++*index == argc)
        return usage_error(arguments, "--%s needs a value: %s", flag->name, flag->value);
    if (!value)
        value = flag->value ? argv[*index] : "";
    arguments->flags[arguments->flag_count++] = (struct given_flag){flag, value};
    return 0;
}

static int parse_and_run(struct arguments *arguments, int argc, char **argv)
{
    const struct command *command = arguments->command;
    bool flags_ended = false;
    for (int i = 0; i < argc; i++) {
        if (!flags_ended && strcmp(argv[i], "--") == 0) {
            flags_ended = true;
        } else if (!flags_ended && argv[i][0] == '-' && argv[i][1]) {
            if (take_flag(arguments, argc, argv, &i))
                return EXIT_USAGE;
        } else {
            arguments->operands[arguments->operand_count++] = argv[i];
            flags_ended |= command->runs_program;
        }
    }
    if (argument(arguments, "help")) {
        command_print_help(command, stdout);
        return EXIT_COMPLETE;
    }
    if (arguments->operand_count < command->least_operands)
        return usage_error(arguments, "expected %s", command->operands);
    if (command->most_operands != ANY_NUMBER && arguments->operand_count > command->most_operands)
        return usage_error(arguments, "unexpected argument %s", arguments->operands[command->most_operands]);
    return command->run(arguments);
}

int command_run(const struct command *command, int argc, char **argv)
{
    struct arguments arguments = {
        .command = command,
        .flags = calloc((size_t)argc + 1, sizeof *arguments.flags),
        .operands = calloc((size_t)argc + 1, sizeof *arguments.operands),
    };
    int status = arguments.flags && arguments.operands ? parse_and_run(&arguments, argc, argv)
                                                       : failure(&(struct error){"out of memory"});
    free(arguments.flags);
    free(arguments.operands);
    if ((fflush(stdout) || ferror(stdout)) && !command->runs_program)
        return failure(&(struct error){"cannot write to standard output"});
    return status;
}

const char *argument(const struct arguments *arguments, const char *name)
{
    for (int i = arguments->flag_count; i-- > 0;)
        if (strcmp(arguments->flags[i].flag->name, name) == 0)
            return arguments->flags[i].value;
    return NULL;
}

int argument_number(const struct arguments *arguments, const char *name, uint64_t least, uint64_t most, uint64_t *value)
{
    const char *text = argument(arguments, name);
    if (text && (!parse_u64(text, value) || *value < least || *value > most))
        return usage_error(arguments, "--%s is '%s', expected a whole number from %" PRIu64 " to %" PRIu64, name, text,
                           least, most);
    return 0;
}
