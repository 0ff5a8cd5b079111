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
    return text_or(command->program, "npuprof");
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
        char letter[8] = "";
        if (flag->letter)
            snprintf(letter, sizeof letter, "-%c,", flag->letter);
        int width = fprintf(out, "  %-3s --%s", letter, flag->name);
        if (flag->value)
            width += fprintf(out, " %s", flag->value);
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

/* The flag that a word names, or NULL after saying that there is none. */
static const struct flag *find_flag(const struct arguments *arguments, const char *word)
{
    bool is_long = word[1] == '-';
    char name[64];
    snprintf(name, sizeof name, "%.*s", (int)strcspn(word + 2, "="), word + 2);
    struct suggestion nearest = {.typed = name};
    const struct flag *flag;
    for (size_t i = 0; (flag = flag_at(arguments->command, i)); i++) {
        if (is_long ? strcmp(flag->name, name) == 0 : flag->letter == word[1])
            return flag;
        suggestion_offer(&nearest, flag->name);
    }
    if (is_long && nearest.best)
        usage_error(arguments, "unknown option --%s; did you mean --%s?", name, nearest.best);
    else
        usage_error(arguments, "unknown option %s", word);
    return NULL;
}

/* The value in --name=VALUE or -nVALUE, or NULL. */
static const char *attached_value(const char *word)
{
    if (word[1] != '-')
        return word[2] ? word + 2 : NULL;
    const char *equals = strchr(word, '=');
    return equals ? equals + 1 : NULL;
}

/* Takes --name, --name=VALUE, --name VALUE, -n, -nVALUE or -n VALUE from argv[*index] on. */
static int take_flag(struct arguments *arguments, int argc, char **argv, int *index)
{
    const struct flag *flag = find_flag(arguments, argv[*index]);
    if (!flag)
        return EXIT_USAGE;
    const char *value = attached_value(argv[*index]);
    if (!flag->value) {
        if (value)
            return usage_error(arguments, "--%s takes no value", flag->name);
        value = "";
    } else if (!value) {
        if (++*index == argc)
            return usage_error(arguments, "--%s needs a value: %s", flag->name, flag->value);
        value = argv[*index];
    }
    arguments->flags[arguments->flag_count++] = (struct given_flag){.flag = flag, .value = value};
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
    int status = command->run(arguments);
    if (command->after_results && status != EXIT_USAGE && status != EXIT_FAILED)
        command->after_results(arguments);
    return status;
}

int command_run(const struct command *command, int argc, char **argv)
{
    struct arguments arguments = {
        .command = command,
        .flags = calloc((size_t)argc + 1, sizeof *arguments.flags),
        .operands = calloc((size_t)argc + 1, sizeof *arguments.operands),
    };
    int status;
    if (arguments.flags && arguments.operands)
        status = parse_and_run(&arguments, argc, argv);
    else
        status = failure(&(struct error){"out of memory"});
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
