/* Lines of NAME=VALUE, as the environment: our settings, the launchers', and the run's credentials.
 * Each value also goes to every parser of a flag's value, and as words to every launcher. The
 * lines are also the scheduler's settings, and its description of job 7. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/compare/comparison.h"
#include "base/alloc.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "fuzz.h"
#include "launchers/launch.h"
#include "launchers/openmpi_inside.h"
#include "launchers/program_name.h"
#include "launchers/variables.h"
#include "record/wire.h"
#include "transport/pmix/workarounds/workaround.h"
#include "transport/tcp/credentials.h"

static bool count_host(void *left, const char *host)
{
    REQUIRE(host_short_length(host) <= strlen(host));
    return --*(int *)left > 0;
}

static void parse_value(const char *value)
{
    struct gate gate = gate_default;
    struct sampling sampling;
    struct error error;
    int64_t number;
    int hosts = 2000;
    char clean[40];

    if (parse_size(value, &number, &error) == 0)
        REQUIRE(number >= 0 && format_size(number).text[0] != '-');
    if (parse_duration(value, &number, &error) == 0)
        REQUIRE(number >= 0 && format_duration(number).text[0] != '-');
    if (parse_percent(value, &number, &error) == 0)
        REQUIRE(number >= 0);
    if (parse_count(value, 3, 1000, &number, &error) == 0)
        REQUIRE(number >= 3 && number <= 1000);
    hostlist_each(value, count_host, &hosts);
    openmpi_pmix_age(value);
    openmpi_path_without(value);
    sampling_parse(value, &sampling);
    gate_parse_threshold(&gate, value, &error);
    gate_parse_figures(&gate, value, &error);
    REQUIRE(!strpbrk(text_clean(value, clean, sizeof clean), "\a\b\r\033"));
}

/* With no credentials' file, no launcher is probed. */
static void give_launchers(const char *value)
{
    char **words = xcalloc(strlen(value) + 2, sizeof *words);
    char *text = xstrdup(value);
    size_t count = 0;

    for (char *rest = text; rest;)
        words[count++] = strsep(&rest, " ");
    REQUIRE(!strchr(program_name(words), '/'));
    for (const struct launcher *const *row = launcher_table; *row; row++) {
        struct launch launch = {.launcher = *row,
                                .role = ROLE_LAUNCH,
                                .name = "launcher",
                                .program = "/bin/launcher",
                                .arguments = words,
                                .environment = environ,
                                .preload = "/lib/" PRELOAD_FILE};
        struct buffer settings = {0};

        launch_starts_anything(&launch);
        launch_prepare(&launch, 1, &settings);
        if ((*row)->flags) {
            REQUIRE(launch_size(&launch) == UNKNOWN || launch_size(&launch) > 0);
            launch_keep_preload(&launch, &settings);
        }
        for (size_t at = 0; at < settings.length; at += strlen(settings.data + at) + 1)
            REQUIRE(strchr(settings.data + at, '='));
        buffer_release(&settings);
    }
    free(text);
    free(words);
}

static void identify_rank(void)
{
    struct rank_identity rank;
    char key[STEP_KEY_SIZE];

    for (const struct launcher *const *row = launcher_table; *row; row++)
        if (launcher_identify(*row, environ, &rank, key))
            REQUIRE(rank.rank >= 0 && rank.size >= UNKNOWN &&
                    strlen(rank.step) < sizeof rank.step && !strchr(rank.step, ' '));
    launcher_of_rank(environ, &rank);
    launcher_scheduler_job(environ);
    launcher_in_side_script();
}

/* What the user may set must reach the nodes. */
static void load_settings(void)
{
    const char *when = getenv("MEMPROFILE");
    struct settings settings;
    struct sampling received;
    struct buffer word = {0};
    struct error error;

    if (settings_is_off(when) || settings_load(&settings, when, &error) < 0)
        return;
    for (size_t i = 1; i < settings.time_count; i++)
        REQUIRE(settings.times_ms[i - 1] < settings.times_ms[i]);
    sampling_format(&settings.sampling, &word);
    REQUIRE(sampling_parse(buffer_text(&word), &received) == 0);
    REQUIRE(received.interval_ms == settings.sampling.interval_ms);
    buffer_release(&word);
}

static void read_job(const char *data)
{
    struct scheduler_verdict verdict = {0};
    struct arena arena = {0};
    char *text = xstrdup(data);

    launcher_scheduler()->read_job(text, "7", &arena, &verdict);
    for (size_t i = 0; i < verdict.reservation_count; i++)
        REQUIRE(verdict.reservations[i].host && verdict.reservations[i].bytes >= UNKNOWN);
    free(verdict.reservations);
    arena_release(&arena);
    free(text);
}

void fuzz_settings(const char *data, size_t size)
{
    char **original = environ;
    char **variables = xcalloc(size + 1, sizeof *variables);
    char *text = xstrdup(data);
    struct credentials credentials;
    struct error error;
    size_t count = 0;

    for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
        const char *equals = strchr(line, '=');

        parse_value(equals ? equals + 1 : line);
        /* An input must not choose a file of this machine to read. */
        if (equals && !text_starts_with(line, CREDENTIALS_FILE_VARIABLE))
            variables[count++] = line;
    }
    launcher_scheduler()->enforcement(data);
    environ = variables;
    load_settings();
    workarounds_load(&error);
    identify_rank();
    for (size_t i = 0; i < count; i++)
        give_launchers(strchr(variables[i], '=') + 1);
    read_job(data);
    if (credentials_load(&credentials, &error) == 0)
        REQUIRE(credentials.address_count <= MAX_ADDRESSES && credentials.sampling.interval_ms > 0);
    else if (getenv(CREDENTIALS_VARIABLE))
        say("%s", error.text);
    environ = original;
    free(text);
    free(variables);
}
