/* The first byte picks a dialect of the settings, or an option. The rest is the JSON text, or that option's value. */
#include <stdlib.h>

#include "collector/settings.h"
#include "tests/fuzz/fuzz.h"
#include "tools/cli/collect.h"

enum { DIALECTS = DIALECT_LAUNCHER + 1 };

static void set_flag(size_t row, const char *text)
{
    static struct given_options given;
    static struct options handed_on;
    struct error error = {""};
    uint64_t devices;
    const struct option *option = option_table;
    while (option->name && row--)
        option++;
    if (!option->name) {
        REQUIRE(!parse_devices(text, &devices, &error) || *error.text, "a list of devices was refused quietly");
        return;
    }
    given_init(&given, option->scope & IN_PROGRAM ? IN_PROGRAM : IN_SYSTEM);
    if (given_set(&given, option->name, text, &error) || options_check(&given.options, &error)) {
        REQUIRE(*error.text, "--%s was refused quietly", option->name);
        return;
    }
    /* What the launcher accepts, the collector must too. */
    char *settings = option->scope & IN_PROGRAM ? given_settings(&given, false, NULL, &error) : NULL;
    options_init(&handed_on);
    REQUIRE(!settings || settings_read(&handed_on, DIALECT_LAUNCHER, "fuzz", settings, strlen(settings)) == 0,
            "the collector refused %s", settings);
    free(settings);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static struct options options;
    struct error error;
    if (!size)
        return 0;
    if (*data < DIALECTS) {
        options_init(&options);
        settings_read(&options, *data, "fuzz", (const char *)data + 1, size - 1);
        options_check(&options, &error);
        return 0;
    }
    char *text = strndup((const char *)data + 1, size - 1);
    REQUIRE(text, "out of memory");
    set_flag(*data - DIALECTS, text);
    free(text);
    return 0;
}
