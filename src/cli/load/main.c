/* The program behind `memprofile load`: a known memory curve, to check any monitor against. */
#include <errno.h>
#include <inttypes.h>
#include <locale.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"
#include "cli/load/company.h"
#include "cli/load/shared.h"

enum {
    MAX_MIB = 1 << 26,
    MAX_COMPANY = 4096,
    DEFAULT_HOLD_MS = 5000
};

struct plan {
    int64_t peak_mib;
    int64_t peak_ms;
    int64_t valley_mib;
    int64_t valley_ms;
    int64_t iterations;
    int64_t shared_mib;
    int64_t threads;
    int64_t children;
    int64_t ramp_mib_per_s;
    int64_t delay_ms;
    const char *prefix;
    const char *shared_name;
};

enum flag {
    FLAG_VALLEY_TIME,
    FLAG_VALLEY,
    FLAG_ITERATIONS,
    FLAG_PREFIX,
    FLAG_RAMP,
    FLAG_DELAY,
    FLAG_SHARED,
    FLAG_SHARED_NAME,
    FLAG_THREADS,
    FLAG_CHILDREN
};

static const struct cli_flag flags[] = {
    [FLAG_VALLEY_TIME] = {"time-mem-valley", 0, "S", "after each peak, hold the valley this long"},
    [FLAG_VALLEY] = {"mem-valley", 0, "MIB", "the size of the valley (0)"},
    [FLAG_ITERATIONS] = {"iterations", 0, "N", "the number of peaks (1)"},
    [FLAG_PREFIX] = {"prefix", 0, "TEXT", "start each line of output with this"},
    [FLAG_RAMP] = {"ramp", 0, "RATE", "grow to the peak at this many MiB a second"},
    [FLAG_DELAY] = {"delay", 0, "S", "wait this long before allocating anything"},
    [FLAG_SHARED] = {"shared", 0, "MIB", "also hold this much shared memory, throughout"},
    [FLAG_SHARED_NAME] = {"shared-name", 0, "NAME", "share it only with loads of this name"},
    [FLAG_THREADS] = {"threads", 0, "N", "start this many idle threads"},
    [FLAG_CHILDREN] = {"children", 0, "N", "fork children that hold each peak, copy-on-write"},
    {0},
};

static const struct command command = {
    .name = "load",
    .arguments = "MIB_PEAK [SECONDS] [FLAGS]",
    .summary = LOAD_SUMMARY,
    .details = "Each iteration touches MIB_PEAK MiB, holds them for SECONDS (5), frees them, and\n"
               "holds the valley if that has a time. With both freed, it prints '[TEXT] VmHWM\n"
               "VmRSS', in kB. Times may have a fraction or a unit: 0.05, 500ms, 2m.\n\n"
               "A user's loads on one host that have the same --shared and --shared-name map the\n"
               "same memory. It leaves no file behind.\n",
    .flags = flags,
};

static int64_t time_of(const char *what, const char *text)
{
    struct error error;
    int64_t milliseconds;

    if (parse_duration(text, &milliseconds, &error) < 0)
        cli_usage_error(&command, "%s: %s", what, error.text);
    return milliseconds;
}

static void read_flag(struct plan *plan, enum flag flag, const char *value)
{
    switch (flag) {
    case FLAG_VALLEY_TIME:
        plan->valley_ms = time_of("--time-mem-valley", value);
        break;
    case FLAG_VALLEY:
        plan->valley_mib = cli_count(&command, "--mem-valley", value, 0, MAX_MIB);
        break;
    case FLAG_ITERATIONS:
        plan->iterations = cli_count(&command, "--iterations", value, 1, INT32_MAX);
        break;
    case FLAG_PREFIX:
        plan->prefix = value;
        break;
    case FLAG_RAMP:
        plan->ramp_mib_per_s = cli_count(&command, "--ramp", value, 1, MAX_MIB);
        break;
    case FLAG_DELAY:
        plan->delay_ms = time_of("--delay", value);
        break;
    case FLAG_SHARED:
        plan->shared_mib = cli_count(&command, "--shared", value, 1, MAX_MIB);
        break;
    case FLAG_SHARED_NAME:
        plan->shared_name = value;
        break;
    case FLAG_THREADS:
        plan->threads = cli_count(&command, "--threads", value, 0, MAX_COMPANY);
        break;
    case FLAG_CHILDREN:
        plan->children = cli_count(&command, "--children", value, 0, MAX_COMPANY);
        break;
    }
}

static struct plan read_plan(int argc, char **argv)
{
    struct plan plan = {.peak_ms = DEFAULT_HOLD_MS, .iterations = 1};

    for (int flag; (flag = cli_next_flag(&command, argc, argv)) >= 0;)
        read_flag(&plan, (enum flag)flag, optarg);
    if (optind == argc)
        cli_usage_error(&command, "give the size of the peak, in MiB");
    if (argc - optind > 2)
        cli_usage_error(&command, "unexpected argument '%.60s'", argv[optind + 2]);
    if (plan.shared_name && plan.shared_mib == 0)
        cli_usage_error(&command, "--shared-name needs --shared");
    plan.peak_mib = cli_count(&command, "MIB_PEAK", argv[optind], 0, MAX_MIB);
    if (optind + 1 < argc)
        plan.peak_ms = time_of("SECONDS", argv[optind + 1]);
    return plan;
}

static struct region allocate(int64_t mib, int64_t mib_per_s)
{
    struct region region;
    struct error error;

    if (region_map(&region, mib * MIB, -1, &error) < 0)
        cli_die("%s", error.text);
    fprintf(stderr, "Allocating %" PRId64 " MiB...\n", mib);
    region_fill(&region, mib_per_s * MIB);
    return region;
}

/* The descriptor stays open, as it is how later processes find the memory. */
static struct region join_shared(const struct plan *plan)
{
    struct region region = {0};
    struct error error;
    int64_t size = plan->shared_mib * MIB;

    if (size == 0)
        return region;
    /* The kernel would accept any size here, and run out of memory later. */
    if (size / sysconf(_SC_PAGESIZE) > sysconf(_SC_PHYS_PAGES))
        cli_die("cannot share %s: this host has less memory", format_size(size).text);
    int fd = shared_open(plan->shared_name ? plan->shared_name : "shared", size, &error);
    if (fd < 0 || region_map(&region, size, fd, &error) < 0)
        cli_die("%s", error.text);
    region_fill(&region, 0);
    return region;
}

/* Read here, and not through src/proc, so that these figures can check that reader. */
static void print_status(const char *prefix)
{
    FILE *status = fopen("/proc/self/status", "re");
    char line[1024];
    long long hwm = UNKNOWN;
    long long rss = UNKNOWN;

    if (!status)
        cli_die("cannot read /proc/self/status: %s", strerror(errno));
    while (fgets(line, sizeof line, status)) {
        if (text_starts_with(line, "VmHWM:"))
            hwm = strtoll(line + strlen("VmHWM:"), NULL, 10);
        if (text_starts_with(line, "VmRSS:"))
            rss = strtoll(line + strlen("VmRSS:"), NULL, 10);
    }
    fclose(status);
    if (hwm < 0 || rss < 0)
        cli_die("/proc/self/status lacks VmHWM or VmRSS");
    if (prefix && *prefix)
        printf("%s ", text_clean(prefix, line, sizeof line));
    printf("%lld %lld\n", hwm, rss);
    cli_finish_stdout();
}

static void iterate(const struct plan *plan, const struct region *shared)
{
    struct region region = allocate(plan->peak_mib, plan->ramp_mib_per_s);
    struct children children;
    struct error error;

    if (company_fork(&children, plan->children, shared, &error) < 0)
        cli_die("%s", error.text);
    sleep_until(now_ms() + plan->peak_ms);
    company_dismiss(&children);
    region_release(&region);
    if (plan->valley_ms > 0) {
        region = allocate(plan->valley_mib, 0);
        sleep_until(now_ms() + plan->valley_ms);
    }
    region_release(&region);
    print_status(plan->prefix);
}

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    struct plan plan = read_plan(argc - 1, argv + 1);
    struct error error;

    sleep_until(now_ms() + plan.delay_ms);
    if (company_start_threads(plan.threads, &error) < 0)
        cli_die("%s", error.text);
    struct region shared = join_shared(&plan);
    for (int64_t i = 0; i < plan.iterations; i++)
        iterate(&plan, &shared);
    region_release(&shared);
    fputs("Done.\n", stderr);
    return STATUS_OK;
}
