/* A made-up /proc and /sys in a temporary folder, for what a real kernel cannot be made to show.
 * Use machine_setup and machine_teardown around each test. */
#ifndef TEST_MACHINE_H
#define TEST_MACHINE_H

#include "unit.h"

#include <ftw.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/common.h"

static char machine_root[PATH_MAX / 2];

/* Sizes are KiB. */
struct fake_process {
    int pid, parent;
    long anon, file, shmem, hwm, pss, faults, start;
    bool forked;
    int group;
    const char *cpus;                             /* that it may run on; NULL for one */
    long swap, swap_pss, hugetlb, shared_hugetlb; /* the last is a part of the one before */
};

static inline int machine_setup(void **state UNUSED)
{
    snprintf(machine_root, sizeof machine_root, "%s/machine.XXXXXX",
             getenv("TMPDIR") ? getenv("TMPDIR") : "/tmp");
    return mkdtemp(machine_root) ? 0 : -1;
}

static inline int machine_unlink(const char *path, const struct stat *status UNUSED,
                                 int type UNUSED, struct FTW *where UNUSED)
{
    return remove(path);
}

static inline int machine_remove(const char *name)
{
    char path[PATH_MAX];

    snprintf(path, sizeof path, "%s%s", machine_root, name);
    return nftw(path, machine_unlink, 8, FTW_DEPTH | FTW_PHYS);
}

static inline int machine_teardown(void **state UNUSED)
{
    return machine_remove("");
}

#define machine_test(name) cmocka_unit_test_setup_teardown(name, machine_setup, machine_teardown)

PRINTF_LIKE(2, 3) static inline void machine_write(const char *name, const char *format, ...)
{
    char path[PATH_MAX];
    va_list arguments;

    snprintf(path, sizeof path, "%s%s", machine_root, name);
    for (char *slash = path + strlen(machine_root); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, 0700);
        *slash = '/';
    }
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fclose(file);
}

static inline const char *machine_file(int pid, const char *name)
{
    static char path[64];

    snprintf(path, sizeof path, "/proc/%d/%s", pid, name);
    return path;
}

static inline void machine_stat(const struct fake_process *p, const char *name, int flags,
                                int status)
{
    machine_write(
        machine_file(p->pid, "stat"),
        "%d (%s) %c %d %d 1 0 -1 %d %ld 0 0 0 0 0 0 0 20 0 1 0 %ld 1 %ld 1 0 0 0 0 0 0 0 0 "
        "0 0 0 0 17 "
        "0 0 0 0 0 0 0 0 0 0 0 0 0 %d\n",
        p->pid, name, flags & 0x4 ? 'Z' : 'S', p->parent, p->group, flags, p->faults, p->start,
        p->anon + p->shmem + p->hwm, status);
}

static inline void machine_memory(const struct fake_process *p)
{
    long rss = p->anon + p->file + p->shmem;

    machine_write(
        machine_file(p->pid, "status"),
        "Name:\tapp\nVmPeak:\t%ld kB\nVmSize:\t%ld kB\nVmHWM:\t%ld kB\nVmRSS:\t%ld "
        "kB\nRssAnon:\t%ld kB\n"
        "RssFile:\t%ld kB\nRssShmem:\t%ld kB\nVmSwap:\t%ld kB\nHugetlbPages:\t%ld kB\nThreads:\t1\n"
        "Cpus_allowed_list:\t%s\n",
        2 * rss, 2 * rss, p->hwm ? p->hwm : rss, rss, p->anon, p->file, p->shmem, p->swap,
        p->hugetlb, p->cpus ? p->cpus : "0");
    machine_write(
        machine_file(p->pid, "smaps_rollup"),
        "1000-2000 ---p 00000000 00:00 0 [rollup]\nRss: %ld kB\nPss: %ld kB\nPss_Dirty: %ld kB\n"
        "Pss_Anon: %ld kB\nPss_File: 0 kB\nPss_Shmem: 0 kB\nAnonymous: %ld kB\nSwapPss: %ld kB\n"
        "Shared_Hugetlb: %ld kB\nPrivate_Hugetlb: %ld kB\n",
        rss, p->pss, p->pss, p->pss, p->anon, p->swap_pss, p->shared_hugetlb,
        p->hugetlb - p->shared_hugetlb);
}

static inline void machine_process(const struct fake_process *p)
{
    machine_stat(p, "app", p->forked ? 0x40 : 0, 0);
    machine_memory(p);
}

/* The variables are separated by spaces. */
static inline void machine_environment(int pid, const char *variables)
{
    char path[PATH_MAX];

    machine_write(machine_file(pid, "environ"), "%s", "");
    snprintf(path, sizeof path, "%s%s", machine_root, machine_file(pid, "environ"));
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    for (; *variables; variables++)
        putc(*variables == ' ' ? '\0' : *variables, file);
    fclose(file);
}

/* Its page tables cannot be read, even by root: a folder stands in for the file. */
static inline void machine_refuse(int pid)
{
    machine_remove(machine_file(pid, "smaps_rollup"));
    machine_write(machine_file(pid, "smaps_rollup/none"), "%s", "");
}

/* Leave a zombie with this wait status. */
static inline void machine_exit(const struct fake_process *p, int status)
{
    machine_stat(p, "app", 0x4, status);
    machine_write(machine_file(p->pid, "status"), "Name:\tapp\nState:\tZ (zombie)\nThreads:\t1\n");
    machine_write(machine_file(p->pid, "smaps_rollup"), "%s", "");
}

#endif
