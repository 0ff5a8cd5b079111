/* Settings that slow a run down. One that is merely unset is never named: the defaults suit most runs. */
#include "parser/analysis/settings.h"

#include <stdio.h>

#include "parser/analysis/report.h"

static const struct harmful_setting {
    const char *name;
    uint64_t least, most; /* the harmful values */
    const char *effect, *action;
} harmful_settings[] = {
    {"ASCEND_LAUNCH_BLOCKING", 1, 1, "every launch waits for its kernel", "Unset it; it is for debugging."},
    {"ASCEND_GLOBAL_LOG_LEVEL", 0, 1, "CANN writes log lines for every launch", "Set it to 3, which logs errors only."},
    {"TASK_QUEUE_ENABLE", 0, 0, "Python's thread makes every launch itself", "Set it to 1 or 2."},
    {"ACLNN_CACHE_LIMIT", 0, 9999, "operators fall out of aclnn's cache sooner, and are planned again",
     "Unset it, or raise it above 10000."},
};

bool saved_variable(const struct model *model, const char *name, char *value, size_t size)
{
    *value = '\0';
    array_each(entry, &model->framework.settings.metadata) {
        if (strcmp(entry->key, "ENV_VARIABLES") != 0)
            continue;
        json_t *variables = json_loads(entry->json, 0, NULL);
        const char *text = json_string_value(json_object_get(variables, name));
        if (text)
            snprintf(value, size, "%s", text);
        json_decref(variables);
    }
    return *value;
}

static bool was_named(struct report *report, const char *subject)
{
    const struct answer *findings = findings_answer(report);
    for (size_t i = 0; i < answer_rows(findings); i++) {
        const char *other = answer_at(findings, i)[FINDING_SUBJECT].text;
        if (other && strcmp(other, subject) == 0)
            return true;
    }
    return false;
}

int ask_settings(struct report *report)
{
    for (size_t i = 0; i < COUNT_OF(harmful_settings); i++) {
        const struct harmful_setting *setting = &harmful_settings[i];
        char text[32];
        uint64_t value;
        if (!saved_variable(report->model, setting->name, text, sizeof text) || !parse_u64(text, &value) ||
            value < setting->least || value > setting->most || was_named(report, setting->name))
            continue;
        struct report_finding finding = {.code = "harmful-setting",
                                         .rank = UNKNOWN,
                                         .device = UNKNOWN,
                                         .subject = setting->name,
                                         .action = setting->action,
                                         .evidence = {COUNT_EVIDENCE("value", value)}};
        report_finding(report, finding, "%s is %s, so %s. What that costs is part of the host's time.", setting->name,
                       text, setting->effect);
    }
    return 0;
}
