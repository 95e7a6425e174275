/* The program behind `memprofile load`: a known memory curve, to check any monitor against. */
#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <inttypes.h>
#include <limits.h>
#include <locale.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/text.h"
#include "base/units.h"
#include "cli/commands.h"

enum {
    MAX_MIB = 1 << 26,
    MAX_TASKS = 4096, /* threads, or children */
    MAX_SHARED_NAME = 64,
    LABEL_SIZE = 200,
    LOCK_PATIENCE_MS = 60000,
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

static const struct cli_flag flags[] = {
    {"time-mem-valley", 0, "S", "after each peak, hold the valley this long"},
    {"mem-valley", 0, "MIB", "the size of the valley (0)"},
    {"iterations", 0, "N", "the number of peaks (1)"},
    {"prefix", 0, "TEXT", "start each line of output with this"},
    {"ramp", 0, "RATE", "grow to the peak at this many MiB a second"},
    {"delay", 0, "S", "wait this long before allocating anything"},
    {"shared", 0, "MIB", "also hold this much shared memory, throughout"},
    {"shared-name", 0, "NAME", "share it only with loads of this name"},
    {"threads", 0, "N", "start this many idle threads"},
    {"children", 0, "N", "fork children that hold each peak, copy-on-write"},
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

static struct plan read_plan(int argc, char **argv)
{
    cli_read_flags(&command, argc, argv);
    struct plan plan = {.valley_mib = cli_number("--mem-valley", 0, MAX_MIB, 0),
                        .valley_ms =
                            cli_time("--time-mem-valley", cli_value("--time-mem-valley"), 0),
                        .iterations = cli_number("--iterations", 1, INT32_MAX, 1),
                        .shared_mib = cli_number("--shared", 1, MAX_MIB, 0),
                        .threads = cli_number("--threads", 0, MAX_TASKS, 0),
                        .children = cli_number("--children", 0, MAX_TASKS, 0),
                        .ramp_mib_per_s = cli_number("--ramp", 1, MAX_MIB, 0),
                        .delay_ms = cli_time("--delay", cli_value("--delay"), 0),
                        .prefix = cli_value("--prefix"),
                        .shared_name = cli_value("--shared-name")};

    if (optind == argc)
        cli_usage_error(&command, "give the size of the peak, in MiB");
    if (argc - optind > 2)
        cli_usage_error(&command, "unexpected argument '%.60s'", argv[optind + 2]);
    if (plan.shared_name && plan.shared_mib == 0)
        cli_usage_error(&command, "--shared-name needs --shared");
    plan.peak_mib = cli_count(&command, "MIB_PEAK", argv[optind], 0, MAX_MIB);
    plan.peak_ms = cli_time("SECONDS", argv[optind + 1], DEFAULT_HOLD_MS);
    return plan;
}

/* Memory of an exact size. Zeroed, it is empty. */
struct region {
    char *start;
    int64_t size;
};

static void sleep_until(int64_t deadline_ms)
{
    while (now_ms() < deadline_ms)
        poll(NULL, 0, ms_until(deadline_ms));
}

/* Map the shared file `fd`, or private memory if that is -1. Nothing is resident yet. */
static struct region region_map(int64_t size, int fd)
{
    if (size == 0)
        return (struct region){0};
    void *start = mmap(NULL, (size_t)size, PROT_READ | PROT_WRITE,
                       fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        cli_die("cannot map %s: %s", format_size(size).text, strerror(errno));
    /* Huge pages would make a ramp jump. A kernel without them refuses, which is as good. */
    madvise(start, (size_t)size, MADV_NOHUGEPAGE);
    return (struct region){start, size};
}

/* Write to every page, at `bytes_per_second`, or at once if that is 0. */
static void region_fill(const struct region *region, int64_t bytes_per_second)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t started_ms = now_ms();

    for (int64_t offset = 0; offset < region->size; offset += page) {
        if (bytes_per_second > 0)
            sleep_until(started_ms + (offset + page) * 1000 / bytes_per_second);
        /* No two pages are alike, so the kernel cannot merge them. */
        *(volatile int64_t *)(void *)(region->start + offset) = offset + 1;
    }
}

static void region_release(struct region *region)
{
    if (region->start)
        munmap(region->start, (size_t)region->size);
    *region = (struct region){0};
}

/* An abstract socket's name is a lock that the kernel releases when its holder ends. */
static int take_lock(const char *name)
{
    struct sockaddr_un address = {.sun_family = AF_UNIX};
    int64_t deadline_ms = now_ms() + LOCK_PATIENCE_MS;
    int lock = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);

    if (lock < 0)
        cli_die("cannot make a socket: %s", strerror(errno));
    snprintf(address.sun_path + 1, sizeof address.sun_path - 1, "memprofile-load/%u/%s", geteuid(),
             name);
    while (bind(lock, (struct sockaddr *)&address, sizeof address) < 0) {
        if (errno != EADDRINUSE || now_ms() > deadline_ms)
            cli_die("cannot lock the shared memory '%s': %s", name, strerror(errno));
        poll(NULL, 0, 2);
    }
    return lock;
}

static bool links_to(const char *path, const char *wanted)
{
    char target[PATH_MAX];
    ssize_t length = readlink(path, target, sizeof target);

    return length == (ssize_t)strlen(wanted) && memcmp(target, wanted, (size_t)length) == 0;
}

static int find_segment(const char *label)
{
    char wanted[LABEL_SIZE + 32];
    glob_t paths = {0};
    struct stat link;
    int fd = -1;

    snprintf(wanted, sizeof wanted, "/memfd:%s (deleted)", label);
    if (glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &paths) == 0)
        for (size_t i = 0; i < paths.gl_pathc && fd < 0; i++)
            if (links_to(paths.gl_pathv[i], wanted) && lstat(paths.gl_pathv[i], &link) == 0 &&
                link.st_uid == geteuid())
                fd = open(paths.gl_pathv[i], O_RDWR | O_CLOEXEC);
    globfree(&paths);
    return fd;
}

/* A descriptor for memory that the loads of one user and host find by its name and size, for as
 * long as one has it open. It is in no file system, so it ends with its last holder, even a killed
 * one. */
static int shared_open(const char *name, int64_t size)
{
    char host[HOST_NAME_MAX + 1] = "";
    char label[LABEL_SIZE];

    if (strlen(name) > MAX_SHARED_NAME)
        cli_die("the shared memory's name is longer than %d bytes", MAX_SHARED_NAME);
    /* A machine sees the processes of its containers, which count as other hosts. */
    gethostname(host, sizeof host - 1);
    snprintf(label, sizeof label, "load-%s-%" PRId64 "M@%s", name, size / MIB, host);
    int lock = take_lock(name);
    int fd = find_segment(label);
    if (fd < 0 && ((fd = memfd_create(label, MFD_CLOEXEC)) < 0 || ftruncate(fd, size) < 0))
        cli_die("cannot make shared memory: %s", strerror(errno));
    close(lock);
    return fd;
}

static void *idle(void *unused)
{
    sleep_until(NEVER);
    return unused;
}

static void start_idle_threads(int64_t count)
{
    pthread_attr_t attributes;
    pthread_t thread;
    int code = 0;

    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    /* Too small for a huge page, which would add megabytes for each thread. */
    pthread_attr_setstacksize(&attributes, 256 * KIB);
    for (int64_t i = 0; i < count && code == 0; i++)
        code = pthread_create(&thread, &attributes, idle, NULL);
    pthread_attr_destroy(&attributes);
    if (code)
        cli_die("cannot start a thread: %s", strerror(code));
}

/* Hold the memory for a time, with children that hold the private pages too, copy-on-write, and all
 * of `shared`. They end when a pipe closes, so also when this process is killed. */
static void hold(int64_t time_ms, int64_t children, const struct region *shared)
{
    int ends[2];
    char byte;

    if (pipe2(ends, O_CLOEXEC) < 0)
        cli_die("cannot make a pipe: %s", strerror(errno));
    for (int64_t i = 0; i < children; i++) {
        pid_t pid = fork();

        if (pid < 0)
            cli_die("cannot fork: %s", strerror(errno));
        if (pid > 0)
            continue;
        close(ends[1]);
        /* fork does not copy the page tables of shared memory. */
        region_fill(shared, 0);
        _exit(TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) != 0);
    }
    sleep_until(now_ms() + time_ms);
    close(ends[0]);
    close(ends[1]);
    while (children-- > 0)
        TEMP_FAILURE_RETRY(wait(NULL));
}

static struct region allocate(int64_t mib, int64_t mib_per_s)
{
    struct region region = region_map(mib * MIB, -1);

    fprintf(stderr, "Allocating %" PRId64 " MiB...\n", mib);
    region_fill(&region, mib_per_s * MIB);
    return region;
}

/* The descriptor stays open, as it is how later processes find the memory. */
static struct region join_shared(const struct plan *plan)
{
    int64_t size = plan->shared_mib * MIB;

    if (size == 0)
        return (struct region){0};
    /* The kernel would accept any size here, and run out of memory later. */
    if (size / sysconf(_SC_PAGESIZE) > sysconf(_SC_PHYS_PAGES))
        cli_die("cannot share %s: this host has less memory", format_size(size).text);
    struct region region =
        region_map(size, shared_open(plan->shared_name ? plan->shared_name : "shared", size));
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

    hold(plan->peak_ms, plan->children, shared);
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

    sleep_until(now_ms() + plan.delay_ms);
    start_idle_threads(plan.threads);
    struct region shared = join_shared(&plan);
    for (int64_t i = 0; i < plan.iterations; i++)
        iterate(&plan, &shared);
    region_release(&shared);
    fputs("Done.\n", stderr);
    return STATUS_OK;
}
