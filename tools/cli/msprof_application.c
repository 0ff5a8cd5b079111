/* The program that msprof runs: its words, its variables, and where it is found. */
#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "tools/cli/msprof_collect.h"

#define SPACES " \t\n\v\f\r"

/* As in a shell, a backslash escapes anything outside quotes, four characters in double quotes, and none in single. */
static bool is_escape(const char *text, char quote)
{
    if (text[0] != '\\' || !text[1])
        return false;
    return !quote || (quote == '"' && strchr("\"\\$`", text[1]));
}

/* A quote without a partner is an apostrophe. */
static bool opens_quote(const char *text)
{
    return (*text == '"' || *text == '\'') && strchr(text + 1, *text);
}

/*
 * Ends the word at *cursor in place, without its quotes, and moves past it. Nothing is expanded. The vendor only splits
 * at spaces, so its scripts pass JSON such as {"level":0} bare: after a bare bracket, the word stays as it is.
 */
static int cut_word(char **cursor, struct error *error)
{
    char *in = *cursor, *out = in;
    char quote = 0;
    bool is_verbatim = false;
    for (; *in && (quote || !isspace((unsigned char)*in)); in++) {
        is_verbatim |= !quote && (*in == '{' || *in == '[');
        if (!is_verbatim && is_escape(in, quote))
            *out++ = *++in;
        else if (*in == quote)
            quote = 0;
        else if (!is_verbatim && !quote && opens_quote(in))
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
        command += strspn(command, SPACES);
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

static void set_variable(char *setting)
{
    char *value = setting;
    const char *name = strsep(&value, "=");
    if (!value || setenv(name, value, true))
        msprof_warn("--environment has '%.100s', which is not NAME=VALUE and is ignored.", name);
}

static int set_variables(const char *list, struct error *error)
{
    if (!list)
        return 0;
    char *copy = strdup(list);
    if (!copy)
        return error_no_memory(error);
    for (char *rest = copy; rest;) {
        char *setting = strsep(&rest, ";");
        setting += strspn(setting, SPACES);
        if (*setting)
            set_variable(setting);
    }
    free(copy);
    return 0;
}

/* The programs that the vendor takes from PATH, and expects a script after. */
static bool is_interpreter(const char *program)
{
    const char *name = path_name(program);
    return strcmp(name, "bash") == 0 || strcmp(name, "sh") == 0 || starts_with(name, "python");
}

static bool is_program(const char *path)
{
    return is_file(path) && access(path, X_OK) == 0;
}

static bool is_on_path(const char *name)
{
    for (const char *rest = text_or(getenv("PATH"), ""); *rest;) {
        struct path path;
        struct error ignored;
        int length = (int)strcspn(rest, ":");
        if (path_format(&path, &ignored, "%.*s/%s", length, rest, name) == 0 && is_program(path.text))
            return true;
        rest += length + (rest[length] == ':');
    }
    return false;
}

/* A bare name in --application is one in the current folder first. A trailing program is one on PATH first. */
static int find_in_current_folder(struct application *application, struct error *error)
{
    const char *name = application->argv[0];
    if (strchr(name, '/') || !is_program(name))
        return 0;
    bool prefers_path = !application->command || is_interpreter(name);
    if (prefers_path && is_on_path(name))
        return 0;
    application->argv[0] = application->program.text;
    return path_format(&application->program, error, "./%s", name);
}

static void find_folder(struct application *application)
{
    char *folder = application->folder, **argv = application->argv;
    bool has_script = is_interpreter(argv[0]);
    const char *file = has_script ? argv[1] : argv[0];
    if (file && (has_script || strchr(file, '/')) && is_file(file) && realpath(file, folder))
        *strrchr(folder, '/') = '\0';
    else
        *folder = '\0';
}

static int take_command(struct application *application, const char *command, const char *trailing, struct error *error)
{
    /* Every word but the last takes at least two characters, and a NULL ends the list. */
    char **words = calloc(strlen(command) / 2 + 2, sizeof *words);
    application->argv = application->words = words;
    application->command = strdup(command);
    if (!words || !application->command)
        return error_no_memory(error);
    if (split_command(application->command, words, error))
        return -1;
    if (trailing && is_interpreter(words[0]) && !words[1])
        return error_set(error, "%.100s follows --application; put the program's arguments inside its quotes",
                         trailing);
    if (trailing)
        msprof_warn("%.100s and all after it are ignored: the program's arguments go inside --application.", trailing);
    return 0;
}

int application_open(struct application *application, const struct msprof_line *line, struct error *error)
{
    const char *command = msprof_value(line, "application");
    *application = (struct application){.argv = line->program};
    if (command && take_command(application, command, *line->program, error))
        return -1;
    if (set_variables(msprof_value(line, "environment"), error) || find_in_current_folder(application, error))
        return -1;
    if (command)
        find_folder(application);
    return 0;
}

void application_close(struct application *application)
{
    free(application->command);
    free(application->words);
}
