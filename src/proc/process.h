/* One process, as /proc shows it. Functions return -1 with errno, which is ESRCH if the process
 * has exited, is a zombie, or has let go of its memory on the way there. */
#ifndef PROC_PROCESS_H
#define PROC_PROCESS_H

#include "proc/procfs.h"

/* From `stat`, which a zombie still has. */
struct identity {
    pid_t pid;
    pid_t parent;
    pid_t group;
    pid_t session;
    int64_t start_ticks; /* with the pid, this names one process for good */
    int64_t faults;
    int32_t wait_status; /* UNKNOWN unless it is exiting */
    bool is_thread;
    bool is_zombie; /* or only its first thread is */
    bool forked;    /* and has not called exec since */
    char name[16];
};

/* From `status`: cheap, but the kernel keeps them only approximately. Bytes. */
struct counters {
    int64_t rss;
    int64_t anon;
    int64_t file;
    int64_t shmem;
    int64_t hwm;
    int64_t vsize;
    int64_t vsize_peak;
    int64_t swap;
    int64_t hugetlb;
    int64_t page_tables;
    int64_t noise; /* how far two readings of a resident size can differ when nothing changed */
};

/* A difference between two counters, or 0 if it may be only their noise. */
static inline int64_t beyond_noise(int64_t difference, int64_t noise)
{
    return distance64(difference, 0) > noise ? difference : 0;
}

/* From a walk of the page tables: exact, and about 12 ms for each GiB. Bytes. */
struct walk {
    int64_t pss;
    int64_t pss_anon; /* the three parts are UNKNOWN before Linux 5.3 */
    int64_t pss_file;
    int64_t pss_shmem;
    int64_t rss;
    int64_t anon;
    int64_t pss_dirty; /* UNKNOWN before Linux 6.0 */
    int64_t private_clean;
    int64_t lazy_free;
    int64_t locked;
    int64_t swap_pss;
    int64_t private_hugetlb;
    int64_t shared_hugetlb; /* not divided among its users */
};

int process_identify(struct procfs *fs, pid_t pid, struct identity *identity);

/* Identify it again. False if it has gone, even where its pid is by now another's. */
bool process_find_again(struct procfs *fs, const struct identity *known, struct identity *now);

/* Whether a list has this very process. */
bool process_is_listed(const struct identity *list, size_t count, const struct identity *process);

/* How long ago it was forked. */
int64_t process_age_ms(const struct identity *identity);

/* The cheapest look at a process. Start it zeroed, and end it with procfs_forget(&pulse->kept). */
struct pulse {
    int kept;
    bool keeps_status; /* and not `stat` */
    pid_t pid;
    int64_t values[5];
    int64_t faults;    /* with those of the children that it has reaped */
    int64_t faulted;   /* a page's bytes for each of those between the last two reads */
    int64_t asleep_ms; /* when it was last read, if it slept then; else 0 */
    int64_t cpu_us;    /* its CPU time from just before that, if it had slept before too; else 0 */
};

/* Whether it has faulted, mapped, freed, called exec or begun to exit since the last call. If not,
 * its counters are as they were, and so is its high-water mark. */
bool process_has_stirred(struct procfs *fs, pid_t pid, struct pulse *pulse);

/* Have the pulse keep `stat`, as that call does; or, for a process that is sure to have stirred,
 * the file that process_count reads, which uses it while it is among fs->pulses. */
void pulse_aim(struct pulse *pulse, pid_t pid, bool at_status);

/* Cheaper still: whether it has not run since that call, so that another can wait. The kernel
 * counts CPU time late and may take a sleeper's pages, so this holds for half a second at most. */
bool process_sleeps_on(const struct procfs *fs, pid_t pid, struct pulse *pulse);

/* `task` gets the id under which the memory can be read: the pid, or a thread's id if the main
 * thread has exited and others run on. It may be NULL. */
int process_count(struct procfs *fs, pid_t pid, struct counters *counters, pid_t *task);

/* Whether it has ended, or has let go of its memory on the way there. */
bool process_has_gone(struct procfs *fs, pid_t pid);

/* Read smaps_rollup, or smaps on a kernel without it. EACCES if the process forbids it. */
int process_walk(struct procfs *fs, pid_t task, struct walk *walk);

/* The part of its PSS that the kernel could drop: clean pages of files, and lazily freed ones. */
int64_t walk_reclaimable(const struct walk *walk);

/* Whether two processes use one address space, as between vfork and exec. */
bool process_shares_memory(struct procfs *fs, pid_t a, pid_t b);

/* Whether a signal waits for it, as one does while it is stopped. */
bool process_has_pending(struct procfs *fs, pid_t pid, int signal_number);

/* A process's arguments or environment, as it was started with them. Start it zeroed. */
struct process_words {
    struct buffer text;
    char **list;
};

/* `file` is "cmdline" or "environ". Returns a NULL-terminated list, valid until the next read or
 * the release; or NULL if the file cannot be read. */
char *const *process_words_read(struct process_words *words, struct procfs *fs, pid_t pid,
                                const char *file);
void process_words_release(struct process_words *words);

#endif
