/* Lines of NAME=VALUE, as the environment: our settings, Slurm's, and the run's credentials. Each
 * value also goes to every parser of a flag's value. */
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "analysis/compare/gate.h"
#include "base/alloc.h"
#include "base/hostlist.h"
#include "base/text.h"
#include "base/units.h"
#include "fuzz.h"
#include "launchers/launcher.h"
#include "launchers/variables.h"
#include "record/wire.h"
#include "transport/tcp/credentials.h"

static bool count_host(void *left, const char *host)
{
    REQUIRE(host_short_length(host) <= strlen(host));
    return --*(int *)left > 0;
}

static void parse_value(const char *value)
{
    struct gate gate = GATE_DEFAULT;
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
    sampling_parse(value, &sampling);
    gate_parse_threshold(&gate, value, &error);
    gate_parse_figures(&gate, value, &error);
    REQUIRE(!strpbrk(text_clean(value, clean, sizeof clean), "\a\b\r\033"));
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
    environ = variables;
    load_settings();
    REQUIRE(launcher_reserved_bytes(environ) >= UNKNOWN);
    if (credentials_load(&credentials, &error) == 0)
        REQUIRE(credentials.address_count <= MAX_ADDRESSES && credentials.sampling.interval_ms > 0);
    environ = original;
    free(text);
    free(variables);
}
