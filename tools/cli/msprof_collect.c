/* msprof's modes that collect. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "common/bytes.h"
#include "tools/cli/collect.h"
#include "tools/cli/msprof.h"

/* Running a program, controlling a job that runs already, or sampling a system. */
enum mode { NO_COLLECTION, RUN, ATTACH, SAMPLE };

/* The flags beside the option table's. Each belongs to one mode. */
static const struct own_flag {
    struct flag flag;
    enum mode mode;
} own_flags[] = {
    {.flag = {.name = "application",
              .value = "COMMAND",
              .help = "the program and its arguments, quoted as in a shell but run without one"},
     .mode = RUN},
    {.flag = {.name = "environment", .value = "K=V;K=V", .help = "variables for the program"}, .mode = RUN},
    {.flag = {.name = "pid", .value = "PID", .help = "with --dynamic=on, the running job to control"}, .mode = ATTACH},
    {.flag = {.name = "sys-devices", .value = "LIST", .help = "sample these devices, or all, with no program"},
     .mode = SAMPLE},
    {.flag = {.name = "sys-period", .value = "SECONDS", .help = "for how long"}, .mode = SAMPLE},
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

/* The vendor takes the first mode that applies, in this order. */
static enum mode mode_of(const struct msprof_line *line)
{
    const char *dynamic = msprof_value(line, "dynamic");
    if (*line->program || msprof_value(line, "application"))
        return RUN;
    if (dynamic && strcmp(dynamic, "on") == 0)
        return ATTACH;
    if (msprof_value(line, "sys-devices") || msprof_value(line, "host-sys") || msprof_value(line, "host-sys-usage"))
        return SAMPLE;
    return NO_COLLECTION;
}

bool msprof_collects(const struct msprof_line *line)
{
    return mode_of(line) != NO_COLLECTION;
}

static int take_choice(const struct msprof_flag *flag, const char *usual, const char *other, bool *is_other,
                       struct error *error)
{
    *is_other = strcmp(flag->value, other) == 0;
    if (*is_other || strcmp(flag->value, usual) == 0)
        return 0;
    return error_set(error, "--%s is '%.100s', expected %s or %s", flag->name, flag->value, usual, other);
}

static int refuse_unknown_flag(const struct msprof_flag *flag, struct error *error)
{
    struct suggestion nearest = {.typed = flag->name};
    for (size_t i = 0; i < COUNT_OF(own_flags); i++)
        suggestion_offer(&nearest, own_flags[i].flag.name);
    for (const struct option *option = option_table; option->name; option++)
        suggestion_offer(&nearest, option->name);
    if (nearest.best)
        return error_set(error, "--%s=%.100s is not supported while collecting; did you mean --%s?", flag->name,
                         flag->value, nearest.best);
    return error_set(error, "--%s=%.100s is not supported while collecting", flag->name, flag->value);
}

static int take_flag(struct given_options *given, enum mode mode, const struct msprof_flag *flag, struct error *error)
{
    static const char *const mode_names[] = {[RUN] = "a program", [ATTACH] = "--pid", [SAMPLE] = "sampling a system"};
    for (size_t i = 0; i < COUNT_OF(own_flags); i++) {
        if (strcmp(own_flags[i].flag.name, flag->name) != 0)
            continue;
        if (own_flags[i].mode != mode)
            return error_set(error, "--%s does not go with %s", flag->name, mode_names[mode]);
        return 0;
    }
    if (option_find(flag->name, error) || *error->text)
        return given_set(given, flag->name, flag->value, error);
    if (strcmp(flag->name, "type") == 0)
        return take_choice(flag, "text", "db", &given->as_database, error);
    if (strcmp(flag->name, "summary-format") == 0)
        return take_choice(flag, "csv", "json", &given->tables_as_json, error);
    return refuse_unknown_flag(flag, error);
}

/* As in a shell, a backslash escapes anything outside quotes, four characters in double quotes, and none in single. */
static bool is_escape(const char *text, char quote)
{
    if (text[0] != '\\' || !text[1])
        return false;
    return !quote || (quote == '"' && strchr("\"\\$`", text[1]));
}

/* Ends the word at *cursor in place, without its quotes, and moves past it. Nothing is expanded. */
static int cut_word(char **cursor, struct error *error)
{
    char *in = *cursor, *out = in;
    char quote = 0;
    for (; *in && (quote || !isspace((unsigned char)*in)); in++) {
        if (is_escape(in, quote))
            *out++ = *++in;
        else if (*in == quote)
            quote = 0;
        else if (!quote && (*in == '"' || *in == '\''))
            quote = *in;
        else
            *out++ = *in;
    }
    if (quote)
        return error_set(error, "--application has an unmatched %c", quote);
    *cursor = *in ? in + 1 : in;
    *out = '\0';
    return 0;
}

/* Cuts `command` up in place. `words` has room for all, and is zeroed. */
static int split_command(char *command, char **words, struct error *error)
{
    size_t count = 0;
    for (;;) {
        command += strspn(command, " \t\n\v\f\r");
        if (!*command)
            break;
        words[count++] = command;
        if (cut_word(&command, error))
            return -1;
    }
    if (count == 0)
        return error_set(error, "--application is empty");
    return 0;
}

static int set_variable(char *setting, struct error *error)
{
    char *value = setting;
    const char *name = strsep(&value, "=");
    if (!value || setenv(name, value, true))
        return error_set(error, "--environment has '%.100s', expected NAME=VALUE", name);
    return 0;
}

static int set_variables(const char *list, struct error *error)
{
    if (!list)
        return 0;
    char *copy = strdup(list);
    if (!copy)
        return error_no_memory(error);
    int result = 0;
    for (char *rest = copy; rest && result == 0;) {
        char *setting = strsep(&rest, ";");
        if (*setting)
            result = set_variable(setting, error);
    }
    free(copy);
    return result;
}

enum { WORD_BYTES = 16 };

/* Asks until a line has a word, and gives the first. Returns false at the end of stdin. */
static bool ask_for_word(char word[WORD_BYTES])
{
    char line[256];
    do {
        fputs("(msprof) ", stdout);
        fflush(stdout);
        if (!fgets(line, sizeof line, stdin))
            return false;
    } while (sscanf(line, "%15s", word) != 1);
    return true;
}

/* Reads start, stop and quit from stdin. What is left running is stopped. */
static void prompt(uint64_t pid, const char *settings)
{
    struct error error;
    bool started = false;
    char word[WORD_BYTES];
    while (ask_for_word(word) && strcmp(word, "quit") != 0 && strcmp(word, "q") != 0) {
        bool start = strcmp(word, "start") == 0;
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

/* Like the vendor's, it succeeds if it exported anything. */
static int finish_captures(const struct given_options *given, struct error *error)
{
    struct listing captures;
    if (launch_captures(given, &captures, error))
        return -1;
    bool any = false;
    for (size_t i = 0; i < captures.count; i++)
        any |= finish_capture(given, captures.names[i], true) == EXIT_COMPLETE;
    if (captures.count == 0)
        launch_explain_no_capture(given, "the program", error);
    else
        error_write(error, 0, "nothing was exported");
    listing_free(&captures);
    return any ? 0 : -1;
}

static int run_program(const struct msprof_line *line, struct given_options *given, char **argv, struct error *error)
{
    pid_t child;
    if (set_variables(msprof_value(line, "environment"), error) || given_prepare_output(given, error) ||
        launch_program(given, argv, &child, error))
        return -1;
    if (given->options.dynamic) {
        /* The program has its options already, so a window changes none. */
        struct given_options none = {0};
        char *settings = given_settings(&none, false, NULL, error);
        if (settings)
            prompt(child, settings);
        free(settings);
    }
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
    if (!command)
        return run_program(line, given, line->program, error);
    if (*line->program)
        return error_set(error, "%.100s follows --application; put the program's arguments inside its quotes",
                         *line->program);
    /* Every word but the last takes at least two characters, and a NULL ends the list. */
    char **words = calloc(strlen(command) / 2 + 2, sizeof *words);
    char *copy = strdup(command);
    int result = -1;
    if (!words || !copy)
        error_no_memory(error);
    else if (split_command(copy, words, error) == 0)
        result = run_program(line, given, words, error);
    free(copy);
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
    char *settings = given_settings(given, true, NULL, error);
    if (!settings)
        return -1;
    int result = ctl_send(pid, CTL_STATUS, settings, error);
    if (result == 0)
        prompt(pid, settings);
    free(settings);
    if (result)
        return -1;
    return finish_captures(given, error);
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
    if (finish_capture(given, capture.text, true) != EXIT_COMPLETE)
        return error_set(error, "nothing was exported");
    return 0;
}

static int collect(enum mode mode, const struct msprof_line *line, struct given_options *given, struct error *error)
{
    if (mode == RUN)
        return run(line, given, error);
    if (mode == ATTACH)
        return attach(line, given, error);
    return sample(line, given, error);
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
    if (options_check(&given.options, &error) || collect(mode, line, &given, &error))
        return msprof_failure(&error);
    return 0;
}
