/* msprof's modes that collect. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/bytes.h"
#include "tools/cli/collect.h"
#include "tools/cli/msprof.h"

enum mode { RUN = 1, ATTACH = 2, SAMPLE = 4 };

/* The flags beside the option table's. */
static const struct own_flag {
    struct flag flag;
    unsigned modes;
} own_flags[] = {
    {{"application", 0, "COMMAND", "the program and its arguments, quoted as in a shell but run without one"}, RUN},
    {{"environment", 0, "K=V;K=V", "variables for the program"}, RUN},
    {{"pid", 0, "PID", "with --dynamic=on, the running job to control"}, ATTACH},
    {{"sys-devices", 0, "LIST", "sample these devices, or all, with no program"}, SAMPLE},
    {{"sys-period", 0, "SECONDS", "for how long"}, SAMPLE},
};

static void print_flag(FILE *out, const struct flag *flag)
{
    if (flag->help)
        fprintf(out, "  --%s=%s\n        %s\n", flag->name, flag->value, flag->help);
}

void msprof_collect_help(FILE *out)
{
    fputs("\ncollecting:\n", out);
    for (size_t i = 0; i < COUNT_OF(own_flags); i++)
        print_flag(out, &own_flags[i].flag);
    for (const struct flag *flag = program_flags(); flag->name; flag++)
        print_flag(out, flag);
    for (const struct flag *flag = system_flags(); flag->name; flag++)
        if (flag->help && option_find(flag->name, &(struct error){""})->scope == IN_SYSTEM)
            print_flag(out, flag);
}

static enum mode mode_of(const struct msprof_line *line)
{
    const char *dynamic = msprof_value(line, "dynamic");
    if (*line->program || msprof_value(line, "application"))
        return RUN;
    if (dynamic && strcmp(dynamic, "on") == 0)
        return ATTACH;
    return msprof_value(line, "sys-devices") || msprof_value(line, "host-sys") || msprof_value(line, "host-sys-usage")
               ? SAMPLE
               : 0;
}

bool msprof_collects(const struct msprof_line *line)
{
    return mode_of(line);
}

static int take_choice(const struct msprof_flag *flag, const char *usual, const char *other, bool *is_other,
                       struct error *error)
{
    *is_other = strcmp(flag->value, other) == 0;
    if (*is_other || strcmp(flag->value, usual) == 0)
        return 0;
    return error_set(error, "--%s is '%.100s', expected %s or %s", flag->name, flag->value, usual, other);
}

static int take_flag(struct given_options *given, enum mode mode, const struct msprof_flag *flag, struct error *error)
{
    struct suggestion nearest = {.typed = flag->name};
    for (size_t i = 0; i < COUNT_OF(own_flags); i++) {
        if (strcmp(own_flags[i].flag.name, flag->name) == 0)
            return own_flags[i].modes & mode ? 0
                                             : error_set(error, "--%s does not go with %s", flag->name,
                                                         mode == RUN      ? "a program"
                                                         : mode == ATTACH ? "--pid"
                                                                          : "sampling a system");
        suggestion_offer(&nearest, own_flags[i].flag.name);
    }
    if (option_find(flag->name, error) || *error->text)
        return given_set(given, flag->name, flag->value, error);
    if (strcmp(flag->name, "type") == 0)
        return take_choice(flag, "text", "db", &given->as_database, error);
    if (strcmp(flag->name, "summary-format") == 0)
        return take_choice(flag, "csv", "json", &given->tables_as_json, error);
    for (const struct option *option = option_table; option->name; option++)
        suggestion_offer(&nearest, option->name);
    return error_set(error, "--%s=%.100s is not supported while collecting%s%s%s", flag->name, flag->value,
                     nearest.best ? "; did you mean --" : "", nearest.best ? nearest.best : "",
                     nearest.best ? "?" : "");
}

/* Ends the word at *cursor in place, without its quotes, and moves past it. Nothing is expanded. */
static int cut_word(char **cursor, struct error *error)
{
    char *in = *cursor, *out = in, quote = 0;
    for (; *in && (quote || !isspace((unsigned char)*in)); in++) {
        if (*in == '\\' && in[1] && (!quote || (quote == '"' && strchr("\"\\$`", in[1]))))
            *out++ = *++in;
        else if (quote ? *in == quote : *in == '"' || *in == '\'')
            quote = quote ? 0 : *in;
        else
            *out++ = *in;
    }
    *cursor = in + (*in != '\0');
    *out = '\0';
    return quote ? error_set(error, "--application has an unmatched %c", quote) : 0;
}

/* One allocation holds the pointers and the words. */
static char **split_command(const char *command, struct error *error)
{
    size_t length = strlen(command), most = length / 2 + 2, count = 0;
    char **words = calloc(1, most * sizeof *words + length + 1);
    if (!words)
        return error_no_memory(error), NULL;
    for (char *cursor = memcpy(words + most, command, length + 1); *(cursor += strspn(cursor, " \t\n\v\f\r"));) {
        words[count++] = cursor;
        if (cut_word(&cursor, error))
            return free(words), NULL;
    }
    if (!count)
        return free(words), error_set(error, "--application is empty"), NULL;
    return words;
}

static int set_variables(const char *list, struct error *error)
{
    char *copy = strdup(list ? list : "");
    int result = copy ? 0 : error_no_memory(error);
    for (char *rest = copy; rest && !result;) {
        char *value = strsep(&rest, ";"), *name = strsep(&value, "=");
        if ((*name || value) && (!value || setenv(name, value, 1)))
            result = error_set(error, "--environment has '%.100s', expected NAME=VALUE", name);
    }
    free(copy);
    return result;
}

/* Reads start, stop and quit from stdin. What is left running is stopped. */
static void prompt(uint64_t pid, const char *settings)
{
    struct error error;
    bool started = false;
    char line[256], word[16];
    while (fputs("(msprof) ", stdout), fflush(stdout), fgets(line, sizeof line, stdin)) {
        if (sscanf(line, "%15s", word) != 1)
            continue;
        bool start = strcmp(word, "start") == 0;
        if (strcmp(word, "quit") == 0 || strcmp(word, "q") == 0)
            break;
        if (!start && strcmp(word, "stop") != 0)
            puts("expected start, stop or quit");
        else if (ctl_send(pid, start ? CTL_START : CTL_STOP, settings, &error))
            puts(error.text);
        else
            started = start;
    }
    if (started && ctl_send(pid, CTL_STOP, settings, &error))
        puts(error.text);
}

static int finish_captures(const struct given_options *given, struct error *error)
{
    struct listing captures;
    if (launch_captures(given, &captures, error))
        return -1;
    bool any = false;
    for (size_t i = 0; i < captures.count; i++)
        any |= finish_capture(given, captures.names[i], true) == EXIT_COMPLETE;
    error_write(error, 0, "%s",
                captures.count ? "nothing was exported"
                               : "no capture: the program never initialised CANN, or its window never began");
    listing_free(&captures);
    return any ? 0 : -1;
}

static int run_program(const struct msprof_line *line, struct given_options *given, char **argv, struct error *error)
{
    pid_t child;
    if (set_variables(msprof_value(line, "environment"), error) || given_prepare_output(given, error) ||
        launch_program(given, argv, &child, error))
        return -1;
    if (given->options.dynamic)
        prompt(child, "{\"npuprof\":{}}");
    int status = launch_wait(child);
    if (WIFSIGNALED(status))
        printf("Warning: %s was ended by signal %d.\n", argv[0], WTERMSIG(status));
    else if (WEXITSTATUS(status))
        printf("Warning: %s exited with status %d.\n", argv[0], WEXITSTATUS(status));
    return finish_captures(given, error);
}

static int run(const struct msprof_line *line, struct given_options *given, struct error *error)
{
    const char *command = msprof_value(line, "application");
    if (command && *line->program)
        return error_set(error, "%.100s follows --application; put the program's arguments inside its quotes",
                         *line->program);
    char **words = command ? split_command(command, error) : NULL;
    int result = command && !words ? -1 : run_program(line, given, words ? words : line->program, error);
    free(words);
    return result;
}

static int attach(const struct msprof_line *line, struct given_options *given, struct error *error)
{
    const char *text = msprof_value(line, "pid");
    uint64_t pid;
    if (!text || !parse_u64(text, &pid) || !pid)
        return error_set(error, "--dynamic needs a program, or --pid and a process id");
    if (given_prepare_output(given, error))
        return -1;
    char *settings = given_settings(given, true);
    int result =
        settings ? ctl_send(pid, CTL_STATUS, settings, error) : error_set(error, "an option is not valid UTF-8");
    if (result == 0)
        prompt(pid, settings);
    free(settings);
    return result ? -1 : finish_captures(given, error);
}

static int sample(const struct msprof_line *line, struct given_options *given, struct error *error)
{
    enum { LONGEST_PERIOD_S = 30 * 24 * 3600 };
    const char *list = msprof_value(line, "sys-devices"), *period = msprof_value(line, "sys-period");
    uint64_t devices, *seconds = &given->options.duration_s;
    struct path capture;
    if (!period || !parse_u64(period, seconds) || !*seconds || *seconds > LONGEST_PERIOD_S)
        return error_set(error, "sampling a system needs --sys-period, from 1 to %d seconds", LONGEST_PERIOD_S);
    if (parse_devices(list ? list : "none", &devices, error) || sample_system(given, devices, &capture, error))
        return -1;
    return finish_capture(given, capture.text, true) ? error_set(error, "nothing was exported") : 0;
}

int msprof_collect(const struct msprof_line *line)
{
    enum mode mode = mode_of(line);
    struct given_options given;
    struct error error;
    given_init(&given, mode == SAMPLE ? IN_SYSTEM : IN_PROGRAM);
    for (int i = 0; i < line->flag_count; i++)
        if (take_flag(&given, mode, &line->flags[i], &error))
            return msprof_failure(&error);
    if (options_check(&given.options, &error) || (mode == RUN      ? run
                                                  : mode == ATTACH ? attach
                                                                   : sample)(line, &given, &error))
        return msprof_failure(&error);
    return 0;
}
