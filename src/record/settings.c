#include "record/settings.h"

#include <float.h>
#include <math.h>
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

static const struct sampling default_sampling = {.interval_ms = 100,
                                                 .min_change_ppm = 20000,
                                                 .cpu_budget_ppm = 10000,
                                                 .timeout_ms = 30000,
                                                 .gpu = true,
                                                 .longest_interval_ms = 1000,
                                                 .kill_after_ms = UNKNOWN};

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

int parse_problem_size(const char *text, int64_t *size, struct error *error)
{
    static const char *const suffixes[] = {"", "k", "M", "G", "T", NULL};
    char *end;
    long double number = strtold(text, &end);
    int thousands = choose(end, suffixes);

    if (end == text || end > text + strspn(text, " \t0123456789.eE+") || thousands < 0)
        return fail(
            error, "'%.60s' is not a problem's size; write a count, like 2000000, 2e6 or 2M", text);
    while (thousands-- > 0)
        number *= 1000;
    if (number == 0 || number > 1e15L)
        return fail(error, "'%.60s' is not from 1 to 1e15", text);
    *size = (int64_t)(number + 0.5L);
    if (fabsl(number - (long double)*size) > number * 4 * LDBL_EPSILON)
        return fail(error, "'%.60s' is not a whole number; count in a smaller unit", text);
    return 0;
}

/* The variables: one that is given, and unless that is to be `alone`, those of the environment. */
struct source {
    const char *given, *given_value;
    bool alone;
    const char *name, *value; /* of the one last looked at */
};

static bool has(struct source *from, const char *name)
{
    from->name = name;
    from->value = text_equal(name, from->given) ? from->given_value
                  : from->alone                 ? NULL
                                                : getenv(name);
    return from->value && (*from->value || from->alone);
}

static int read_sampling(struct sampling *sampling, struct source *from, struct error *error)
{
    if (has(from, "MEMPROFILE_INTERVAL")) {
        if (parse_duration(from->value, &sampling->interval_ms, error) < 0)
            return -1;
        if (sampling->interval_ms < 1 || sampling->interval_ms > 3600000)
            return fail(error, "it must be from 1ms to 1h");
        sampling->longest_interval_ms = sampling->interval_ms;
    }
    if (has(from, "MEMPROFILE_MIN_CHANGE") &&
        parse_percent(settings_is_off(from->value) ? "0" : from->value, &sampling->min_change_ppm,
                      error) < 0)
        return -1;
    if (sampling->min_change_ppm > 1000000)
        return fail(error, "it must be at most 100%%");
    if (has(from, "MEMPROFILE_CPU_BUDGET") &&
        parse_percent(from->value, &sampling->cpu_budget_ppm, error) < 0)
        return -1;
    if (sampling->cpu_budget_ppm == 0 || sampling->cpu_budget_ppm > 1000000)
        return fail(error, "it must be above 0%% and at most 100%%");
    if (has(from, "MEMPROFILE_TIMEOUT") &&
        parse_duration(from->value, &sampling->timeout_ms, error) < 0)
        return -1;
    if (sampling->timeout_ms == 0)
        return fail(error, "it must be above zero");
    if (has(from, "MEMPROFILE_KILL_AFTER") &&
        parse_duration(from->value, &sampling->kill_after_ms, error) < 0)
        return -1;
    if (has(from, "MEMPROFILE_GPU") && parse_yes_or_no(from->value, &sampling->gpu, error) < 0)
        return -1;
    sampling->gpu_required = sampling->gpu && has(from, "MEMPROFILE_GPU");
    if (!sampling->gpu && sampling->limits.gpu)
        return fail(error, "GPU memory is turned off, so the gpu limit could not be kept");
    return 0;
}

/* An error is of the variable last looked at. */
static int read_settings(struct settings *settings, struct source *from, struct error *error)
{
    bool quiet = settings_are_quiet();

    *settings = (struct settings){.abort = !quiet,
                                  .format = quiet ? LIVE_NONE : LIVE_TABLE,
                                  .size = UNKNOWN,
                                  .spool = settings_spool(),
                                  .quiet = quiet,
                                  .sampling = default_sampling};
    if (has(from, "MEMPROFILE_OUTPUT") && !settings_is_off(from->value))
        settings->output = from->value;
    if ((has(from, "MEMPROFILE") && set_when(settings, from->value, error) < 0) ||
        (has(from, "MEMPROFILE_ABORT") &&
         parse_yes_or_no(from->value, &settings->abort, error) < 0) ||
        (has(from, "MEMPROFILE_FORMAT") && set_format(settings, from->value, error) < 0) ||
        (has(from, "MEMPROFILE_DETAIL") && set_detail(settings, from->value, error) < 0) ||
        (has(from, "MEMPROFILE_SIZE") &&
         parse_problem_size(from->value, &settings->size, error) < 0) ||
        (has(from, "MEMPROFILE_LIMIT") && !settings_is_off(from->value) &&
         each_item(settings, from->value, add_limit, error) < 0))
        return -1;
    return read_sampling(&settings->sampling, from, error);
}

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
    struct source from = {"MEMPROFILE", when, .alone = false};

    if (read_settings(settings, &from, error) < 0)
        return fail(error, "%s: %.900s", from.name, error->text);
    return 0;
}

int settings_check(const char *variable, const char *value, struct error *error)
{
    struct settings scratch;

    return read_settings(&scratch, &(struct source){variable, value, .alone = true}, error);
}
