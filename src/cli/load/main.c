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
    LOCK_PATIENCE_MS = 60000,
    DEFAULT_HOLD_MS = 5000
};

static struct plan {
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
} plan;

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

static void read_plan(int argc, char **argv)
{
    cli_read_flags(&command, argc, argv);
    plan =
        (struct plan){.valley_mib = cli_number("--mem-valley", 0, MAX_MIB, 0),
                      .valley_ms = cli_time("--time-mem-valley", cli_value("--time-mem-valley"), 0),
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
}

static void sleep_until(int64_t deadline_ms)
{
    while (now_ms() < deadline_ms)
        poll(NULL, 0, ms_until(deadline_ms));
}

/* Write to every page, at `mib_per_s`, or at once if that is 0. */
static void fill(char *start, int64_t mib, int64_t mib_per_s)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    int64_t started_ms = now_ms();

    for (int64_t offset = 0; offset < mib * MIB; offset += page) {
        if (mib_per_s > 0)
            sleep_until(started_ms + (offset + page) * 1000 / (mib_per_s * MIB));
        /* No two pages are alike, so the kernel cannot merge them. */
        *(volatile int64_t *)(void *)(start + offset) = offset + 1;
    }
}

/* Map and fill the shared file `fd`, or private memory if that is -1. NULL for no size. */
static char *allocate(int64_t mib, int64_t mib_per_s, int fd)
{
    if (fd < 0)
        fprintf(stderr, "Allocating %" PRId64 " MiB...\n", mib);
    if (mib == 0)
        return NULL;
    char *start = mmap(NULL, (size_t)(mib * MIB), PROT_READ | PROT_WRITE,
                       fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED, fd, 0);
    if (start == MAP_FAILED)
        cli_die("cannot map %s: %s", format_size(mib * MIB).text, strerror(errno));
    /* Huge pages would make a ramp jump. A kernel without them refuses, which is as good. */
    madvise(start, (size_t)(mib * MIB), MADV_NOHUGEPAGE);
    fill(start, mib, mib_per_s);
    return start;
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

static int find_segment(const char *label)
{
    const char *wanted = lasting("/memfd:%s (deleted)", label);
    glob_t paths = {0};
    int fd = -1;

    glob("/proc/[0-9]*/fd/*", GLOB_NOSORT, NULL, &paths);
    for (size_t i = 0; i < paths.gl_pathc && fd < 0; i++) {
        char target[PATH_MAX] = "";
        struct stat link;

        if (readlink(paths.gl_pathv[i], target, sizeof target - 1) > 0 &&
            text_equal(target, wanted) && lstat(paths.gl_pathv[i], &link) == 0 &&
            link.st_uid == geteuid())
            fd = open(paths.gl_pathv[i], O_RDWR | O_CLOEXEC);
    }
    globfree(&paths);
    return fd;
}

/* A descriptor for memory that the loads of one user and host find by its name and size, for as
 * long as one has it open. It is in no file system, so it ends with its last holder, even a killed
 * one. */
static int shared_open(const char *name, int64_t size)
{
    char host[HOST_NAME_MAX + 1] = "";

    /* The kernel would accept any size here, and run out of memory later. */
    if (size / sysconf(_SC_PAGESIZE) > sysconf(_SC_PHYS_PAGES))
        cli_die("cannot share %s: this host has less memory", format_size(size).text);
    if (strlen(name) > MAX_SHARED_NAME)
        cli_die("the shared memory's name is longer than %d bytes", MAX_SHARED_NAME);
    /* A machine sees the processes of its containers, which count as other hosts. */
    gethostname(host, sizeof host - 1);
    const char *label = lasting("load-%s-%" PRId64 "M@%s", name, size / MIB, host);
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

/* Hold the peak, with children that hold the private pages too, copy-on-write, and all
 * of `shared`. They end when a pipe closes, so also when this process is killed. */
static void hold_peak(char *shared)
{
    int ends[2];
    char byte;

    if (pipe2(ends, O_CLOEXEC) < 0)
        cli_die("cannot make a pipe: %s", strerror(errno));
    for (int64_t i = 0; i < plan.children; i++) {
        pid_t pid = fork();

        if (pid < 0)
            cli_die("cannot fork: %s", strerror(errno));
        if (pid > 0)
            continue;
        close(ends[1]);
        /* fork does not copy the page tables of shared memory. */
        fill(shared, plan.shared_mib, 0);
        _exit(TEMP_FAILURE_RETRY(read(ends[0], &byte, 1)) != 0);
    }
    sleep_until(now_ms() + plan.peak_ms);
    close(ends[0]);
    close(ends[1]);
    for (int64_t i = 0; i < plan.children; i++)
        TEMP_FAILURE_RETRY(wait(NULL));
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

int main(int argc, char **argv)
{
    setlocale(LC_CTYPE, "");
    read_plan(argc - 1, argv + 1);
    sleep_until(now_ms() + plan.delay_ms);
    start_idle_threads(plan.threads);
    /* The descriptor stays open, as it is how later processes find the memory. */
    const char *name = plan.shared_name ? plan.shared_name : "shared";
    char *shared = plan.shared_mib
                       ? allocate(plan.shared_mib, 0, shared_open(name, plan.shared_mib * MIB))
                       : NULL;
    for (int64_t i = 0; i < plan.iterations; i++) {
        char *memory = allocate(plan.peak_mib, plan.ramp_mib_per_s, -1);

        hold_peak(shared);
        munmap(memory, (size_t)(plan.peak_mib * MIB));
        if (plan.valley_ms > 0) {
            memory = allocate(plan.valley_mib, 0, -1);
            sleep_until(now_ms() + plan.valley_ms);
            munmap(memory, (size_t)(plan.valley_mib * MIB));
        }
        print_status(plan.prefix);
    }
    munmap(shared, (size_t)(plan.shared_mib * MIB));
    fputs("Done.\n", stderr);
    return STATUS_OK;
}
