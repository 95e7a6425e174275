#include "record/settings.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "base/units.h"

/* Before a variable's name, it holds "=" and the value that a flag has hidden, or nothing. */
#define HIDDEN_PREFIX "MEMPROFILE_WAS_"

static const struct settings defaults = {
    .abort = true,
    .format = LIVE_TABLE,
    .size = UNKNOWN,
    .sampling = {.interval_ms = 100,
                 .min_change_ppm = 20000,
                 .cpu_budget_ppm = 10000,
                 .timeout_ms = 30000,
                 .gpu = true,
                 .longest_interval_ms = 1000,
                 .kill_after_ms = UNKNOWN},
};

/* The position of `value` among the words, ignoring case and blanks around it; -1 if absent. */
static int choose(const char *value, const char *const *words)
{
    value += strspn(value, " \t");
    for (int i = 0; words[i]; i++) {
        size_t length = strlen(words[i]);

        if (strncasecmp(value, words[i], length) == 0 &&
            !value[length + strspn(value + length, " \t\r\n")])
            return i;
    }
    return -1;
}

bool settings_is_off(const char *value)
{
    static const char *const words[] = {"", "0", "off", NULL};
    return !value || choose(value, words) >= 0;
}

static int each_item(struct settings *settings, const char *list,
                     int (*parse)(struct settings *, char *, struct error *), struct error *error)
{
    for (;;) {
        char item[64];
        size_t length = strcspn(list, ",");

        if (length >= sizeof item)
            return fail(error, "'%.20s...' is too long", list);
        memcpy(item, list, length);
        item[length] = '\0';
        if (parse(settings, item, error) < 0)
            return -1;
        if (!list[length])
            return 0;
        list += length + 1;
    }
}

static int add_time(struct settings *settings, char *item, struct error *error)
{
    int64_t time;

    if (parse_duration(item, &time, error) < 0)
        return fail(error, "%.200s%s", error->text,
                    *item >= '0' && *item <= '9' ? "" : ", or 'watch'");
    if (time == 0)
        return fail(error, "a snapshot's time must be above zero");
    for (size_t i = 0; i < settings->time_count; i++)
        if (settings->times_ms[i] == time)
            return 0;
    if (settings->time_count == MAX_SNAPSHOT_TIMES)
        return fail(error, "more than %d times; use 'watch' to follow a whole run",
                    MAX_SNAPSHOT_TIMES);
    settings->times_ms[settings->time_count++] = time;
    return 0;
}

static int set_when(struct settings *settings, const char *value, struct error *error)
{
    static const char *const watch[] = {"watch", NULL};

    if (choose(value, watch) == 0) {
        settings->sampling.watch = true;
        return 0;
    }
    if (each_item(settings, value, add_time, error) < 0)
        return -1;
    SORT(settings->times_ms, settings->time_count, compare64_at);
    return 0;
}

static int parse_yes_or_no(const char *value, bool *yes, struct error *error)
{
    static const char *const words[] = {"no", "yes", "false", "true", "0", "1", "off", "on", NULL};
    int choice = choose(value, words);

    if (choice < 0)
        return fail(error, "'%.60s' is neither yes nor no", value);
    *yes = choice % 2;
    return 0;
}

static int set_abort(struct settings *settings, const char *value, struct error *error)
{
    return parse_yes_or_no(value, &settings->abort, error);
}

static int set_gpu(struct settings *settings, const char *value, struct error *error)
{
    struct sampling *sampling = &settings->sampling;

    if (parse_yes_or_no(value, &sampling->gpu, error) < 0)
        return -1;
    sampling->gpu_required = sampling->gpu;
    if (!sampling->gpu && sampling->limits.gpu)
        return fail(error, "GPU memory is turned off, so the gpu limit could not be kept");
    return 0;
}

static int set_output(struct settings *settings, const char *value, struct error *error)
{
    (void)error;
    settings->output = settings_is_off(value) ? NULL : value;
    return 0;
}

static int set_spool(struct settings *settings, const char *value, struct error *error)
{
    (void)error;
    settings->spool = settings_is_off(value) ? NULL : value;
    settings->quiet = settings_are_quiet();
    if (settings->quiet) {
        settings->abort = false;
        settings->format = LIVE_NONE;
    }
    return 0;
}

static int set_format(struct settings *settings, const char *value, struct error *error)
{
    static const char *const words[] = {[LIVE_TABLE] = "table",
                                        [LIVE_LEGACY] = "legacy",
                                        [LIVE_JSON] = "json",
                                        [LIVE_NONE] = "none",
                                        NULL};
    int choice = settings_is_off(value) ? LIVE_NONE : choose(value, words);

    if (choice < 0)
        return fail(error, "'%.60s' is not one of table, legacy, json and none", value);
    settings->format = (enum live_format)choice;
    return 0;
}

static int set_detail(struct settings *settings, const char *value, struct error *error)
{
    static const char *const words[] = {"none", "mappings", "stacks", "daemons", NULL};
    int choice = choose(value, words);

    if (choice < 0 && !settings_is_off(value))
        return fail(error,
                    "'%.60s' is not a level of detail; use 'mappings', 'stacks' or 'daemons'",
                    value);
    settings->sampling.mappings = choice >= 1;
    settings->sampling.stacks = choice >= 2;
    settings->sampling.daemon_stacks = choice == 3;
    return 0;
}

static int set_interval(struct settings *settings, const char *value, struct error *error)
{
    int64_t *interval = &settings->sampling.interval_ms;

    if (parse_duration(value, interval, error) < 0)
        return -1;
    settings->sampling.longest_interval_ms = *interval;
    return *interval < 1 || *interval > 3600000 ? fail(error, "it must be from 1ms to 1h") : 0;
}

static int set_min_change(struct settings *settings, const char *value, struct error *error)
{
    int64_t *ppm = &settings->sampling.min_change_ppm;

    if (parse_percent(settings_is_off(value) ? "0" : value, ppm, error) < 0)
        return -1;
    return *ppm > 1000000 ? fail(error, "it must be at most 100%%") : 0;
}

static int set_cpu_budget(struct settings *settings, const char *value, struct error *error)
{
    int64_t *ppm = &settings->sampling.cpu_budget_ppm;

    if (parse_percent(value, ppm, error) < 0)
        return -1;
    return *ppm == 0 || *ppm > 1000000 ? fail(error, "it must be above 0%% and at most 100%%") : 0;
}

static int add_limit(struct settings *settings, char *item, struct error *error)
{
    static const char *const scopes[] = {"rank", "node", "job", "gpu", NULL};
    struct limits *limits = &settings->sampling.limits;
    int64_t *targets[] = {&limits->rank, &limits->node, &limits->job, &limits->gpu};
    char *size = strchr(item, '=');

    if (!size)
        return fail(error, "'%s' lacks a scope; write it like rank=2G,node=60G,job=1T", item);
    *size++ = '\0';
    int scope = choose(item, scopes);
    if (scope < 0)
        return fail(error, "'%s' is not one of rank, node, job and gpu", item);
    if (*targets[scope])
        return fail(error, "the %s limit is given twice", scopes[scope]);
    if (parse_size(settings_is_off(size) && *size ? "0" : size, targets[scope], error) < 0)
        return -1;
    /* "rank=2048" is far more likely a forgotten unit than a wish to end the job at once. */
    if (*targets[scope] > 0 && *targets[scope] < MIB)
        return fail(error, "'%s' is less than 1 MiB; add a unit, like 512M or 2G", size);
    settings->sampling.watch |= *targets[scope] > 0;
    return 0;
}

static int set_limit(struct settings *settings, const char *value, struct error *error)
{
    return settings_is_off(value) ? 0 : each_item(settings, value, add_limit, error);
}

static int set_timeout(struct settings *settings, const char *value, struct error *error)
{
    if (parse_duration(value, &settings->sampling.timeout_ms, error) < 0)
        return -1;
    return settings->sampling.timeout_ms == 0 ? fail(error, "it must be above zero") : 0;
}

static int set_kill_after(struct settings *settings, const char *value, struct error *error)
{
    return parse_duration(value, &settings->sampling.kill_after_ms, error);
}

/* The power of ten that follows a number's digits; -1 if it is malformed. */
static int power_of_ten(const char *suffix)
{
    static const char *const words[] = {"", "k", "M", "G", "T", NULL};
    int choice = choose(suffix, words);
    int64_t power;
    struct error ignored;

    if (choice >= 0)
        return 3 * choice;
    if (*suffix != 'e' && *suffix != 'E')
        return -1;
    return parse_count(suffix + 1 + (suffix[1] == '+'), 0, 99, &power, &ignored) < 0 ? -1
                                                                                     : (int)power;
}

int parse_problem_size(const char *text, int64_t *size, struct error *error)
{
    static const char digits[] = "0123456789";
    const int64_t largest = INT64_C(1000000000000000);
    const char *whole = text + strspn(text, " \t");
    int whole_length = (int)strspn(whole, digits);
    const char *fraction = whole + whole_length + (whole[whole_length] == '.');
    int fraction_length = (int)strspn(fraction, digits);
    int power = power_of_ten(fraction + fraction_length);

    if (whole_length + fraction_length == 0 || power < 0)
        return fail(
            error, "'%.60s' is not a problem's size; write a count, like 2000000, 2e6 or 2M", text);
    if (power + (fraction_length > power ? (int)strspn(fraction + power, "0") : 0) <
        fraction_length)
        return fail(error, "'%.60s' is not a whole number; count in a smaller unit", text);
    *size = 0;
    for (int i = -whole_length; i < power && *size <= largest; i++)
        *size = *size * 10 + (i < 0                 ? whole[whole_length + i] - '0'
                              : i < fraction_length ? fraction[i] - '0'
                                                    : 0);
    return *size < 1 || *size > largest ? fail(error, "'%.60s' is not from 1 to 1e15", text) : 0;
}

static int set_size(struct settings *settings, const char *value, struct error *error)
{
    return parse_problem_size(value, &settings->size, error);
}

static const struct variable {
    const char *name;
    int (*set)(struct settings *settings, const char *value, struct error *error);
} variables[] = {
    {"MEMPROFILE", set_when},
    {"MEMPROFILE_SPOOL", set_spool}, /* before those whose defaults it changes */
    {"MEMPROFILE_ABORT", set_abort},
    {"MEMPROFILE_OUTPUT", set_output},
    {"MEMPROFILE_FORMAT", set_format},
    {"MEMPROFILE_DETAIL", set_detail},
    {"MEMPROFILE_INTERVAL", set_interval},
    {"MEMPROFILE_MIN_CHANGE", set_min_change},
    {"MEMPROFILE_CPU_BUDGET", set_cpu_budget},
    {"MEMPROFILE_LIMIT", set_limit},
    {"MEMPROFILE_TIMEOUT", set_timeout},
    {"MEMPROFILE_KILL_AFTER", set_kill_after},
    {"MEMPROFILE_SIZE", set_size},
    {"MEMPROFILE_GPU", set_gpu},
};

const char *settings_spool(void)
{
    const char *folder = getenv("MEMPROFILE_SPOOL");

    return settings_is_off(folder) ? NULL : folder;
}

bool settings_are_quiet(void)
{
    return settings_spool() && !getenv(EXPLICIT_VARIABLE);
}

void settings_set(const char *name, const char *value)
{
    if (value)
        setenv(name, value, 1);
    else
        unsetenv(name);
}

void settings_override(const char *name, const char *value)
{
    const char *old = getenv(name);
    char *hidden_name = xasprintf(HIDDEN_PREFIX "%s", name);
    char *hidden = xasprintf("%s%s", old ? "=" : "", old ? old : "");

    setenv(hidden_name, hidden, 0);
    settings_set(name, value);
    free(hidden_name);
    free(hidden);
}

void settings_restore(void (*set)(const char *name, const char *value))
{
    for (size_t i = 0; environ[i];) {
        const char *setting = environ[i++];
        const char *value = strchr(setting, '=');
        char name[64];

        if (!value || !text_starts_with(setting, HIDDEN_PREFIX) ||
            snprintf(name, sizeof name, "%.*s", (int)(value - setting), setting) >=
                (int)sizeof name)
            continue;
        set(name + strlen(HIDDEN_PREFIX), value[1] ? value + 2 : NULL);
        set(name, NULL);
        i = 0; /* the others have moved */
    }
}

bool settings_serve_only_spool(const struct settings *settings)
{
    const struct limits *limits = &settings->sampling.limits;

    return settings->quiet && settings->format == LIVE_NONE && !settings->output &&
           !(settings->abort && settings->time_count > 0) &&
           !(limits->rank || limits->node || limits->job || limits->gpu);
}

int settings_load(struct settings *settings, const char *when, struct error *error)
{
    *settings = defaults;
    for (size_t i = 0; i < COUNT_OF(variables); i++) {
        const char *value = i == 0 ? when : getenv(variables[i].name);

        if (value && *value && variables[i].set(settings, value, error) < 0)
            return fail(error, "%s: %.900s", variables[i].name, error->text);
    }
    return 0;
}

int settings_check(const char *variable, const char *value, struct error *error)
{
    struct settings scratch = defaults;

    for (size_t i = 0; i < COUNT_OF(variables); i++)
        if (strcmp(variable, variables[i].name) == 0)
            return variables[i].set(&scratch, value, error);
    return 0;
}
