#include "proc/process.h"

#include <limits.h>
#include <linux/kcmp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/text.h"

/* Fields of `stat`, numbered as in proc(5), and two bits of its flags. */
enum {
    STAT_PARENT = 4,
    STAT_GROUP = 5,
    STAT_SESSION = 6,
    STAT_FLAGS = 9,
    STAT_FAULTS = 10,
    STAT_CHILD_FAULTS = 11,
    STAT_MAJOR_FAULTS = 12,
    STAT_START = 22,
    STAT_VSIZE = 23,
    STAT_RSS = 24,
    STAT_EXIT_SIGNAL = 38,
    STAT_EXIT_CODE = 52
};
enum {
    FLAG_EXITING = 0x4,
    FLAG_FORKED_NO_EXEC = 0x40
};

enum {
    LONGEST_UNREAD_SLEEP_MS = 500,
    MOST_CPUS = 8192
};

static int gone(void)
{
    errno = ESRCH;
    return -1;
}

static int failed_read(void)
{
    return errno == ENOENT ? gone() : -1;
}

/* Read the fields after the name, which may itself hold spaces, newlines and parentheses. Returns
 * the number of the first that is absent. */
static size_t split_stat(const char *text, int64_t *fields, size_t count)
{
    const char *at = strrchr(text, ')');
    size_t number = 3;

    for (; at && number < count && (at = strchr(at + 1, ' ')); number++)
        fields[number] = procfs_number(at);
    return number;
}

/* Of all its threads; 0 if it has gone. The clock's id is spelled out, as clock_getcpuclockid would
 * make a second system call to check it. */
static int64_t cpu_time_us(pid_t pid)
{
    return clock_us((clockid_t)(~(unsigned)pid << 3 | 2));
}

void pulse_aim(struct pulse *pulse, pid_t pid, bool at_status)
{
    if (pulse->pid != pid || pulse->keeps_status != at_status) {
        procfs_forget(&pulse->kept);
        *pulse = (struct pulse){.keeps_status = at_status, .pid = pid};
    }
}

bool process_has_stirred(struct procfs *fs, pid_t pid, struct pulse *pulse)
{
    int64_t fields[STAT_RSS + 1];

    pulse_aim(pulse, pid, false);
    const char *text = procfs_reread(fs, &pulse->kept, "/proc/%d/stat", pid);
    pulse->asleep_ms = pulse->faulted = 0;
    if (!text || split_stat(text, fields, COUNT_OF(fields)) <= STAT_RSS)
        return true;
    int64_t values[] = {fields[STAT_FLAGS], fields[STAT_FAULTS], fields[STAT_MAJOR_FAULTS],
                        fields[STAT_VSIZE], fields[STAT_RSS]};
    /* A leader that has exited shows no memory, whatever its threads do. */
    bool stirred = fields[STAT_VSIZE] <= 0 || memcmp(values, pulse->values, sizeof values) != 0;
    memcpy(pulse->values, values, sizeof values);
    int64_t faults = fields[STAT_FAULTS] + fields[STAT_CHILD_FAULTS];
    pulse->faulted = clamp64(faults - pulse->faults, 0, INT32_MAX) * sysconf(_SC_PAGESIZE);
    pulse->faults = faults;
    if (!stirred && text_starts_with(strrchr(text, ')'), ") S"))
        pulse->asleep_ms = now_ms();
    return stirred;
}

bool process_sleeps_on(const struct procfs *fs, pid_t pid, struct pulse *pulse)
{
    int64_t before_us = pulse->cpu_us;

    pulse->cpu_us = pulse->asleep_ms && pulse->pid == pid && !fs->root ? cpu_time_us(pid) : 0;
    return pulse->cpu_us && pulse->cpu_us == before_us &&
           now_ms() - pulse->asleep_ms < LONGEST_UNREAD_SLEEP_MS;
}

int process_identify(struct procfs *fs, pid_t pid, struct identity *identity)
{
    const char *text = procfs_read(fs, "/proc/%d/stat", pid);
    int64_t fields[STAT_EXIT_CODE + 1];

    if (!text)
        return failed_read();

    const char *name = strchr(text, '(');
    const char *at = strrchr(text, ')');
    if (!name || !at || at < name)
        return gone();
    *identity = (struct identity){.pid = pid, .wait_status = UNKNOWN};
    snprintf(identity->name, sizeof identity->name, "%.*s", (int)(at - name - 1), name + 1);
    size_t number = split_stat(text, fields, COUNT_OF(fields));
    if (number <= STAT_EXIT_SIGNAL || fields[STAT_FLAGS] < 0)
        return gone();
    identity->parent = (pid_t)clamp64(fields[STAT_PARENT], 0, INT_MAX);
    identity->group = (pid_t)clamp64(fields[STAT_GROUP], 0, INT_MAX);
    identity->session = (pid_t)clamp64(fields[STAT_SESSION], 0, INT_MAX);
    identity->is_zombie = text_starts_with(at, ") Z");
    identity->start_ticks = fields[STAT_START];
    identity->faults = fields[STAT_FAULTS];
    identity->is_thread = fields[STAT_EXIT_SIGNAL] < 0;
    identity->forked = fields[STAT_FLAGS] & FLAG_FORKED_NO_EXEC;
    if (number > STAT_EXIT_CODE && fields[STAT_FLAGS] & FLAG_EXITING)
        identity->wait_status = (int32_t)min64(fields[STAT_EXIT_CODE], INT_MAX);
    return 0;
}

bool process_find_again(struct procfs *fs, const struct identity *known, struct identity *now)
{
    return process_identify(fs, known->pid, now) == 0 && now->start_ticks == known->start_ticks;
}

bool process_is_listed(const struct identity *list, size_t count, const struct identity *process)
{
    for (size_t i = 0; i < count; i++)
        if (list[i].pid == process->pid && list[i].start_ticks == process->start_ticks)
            return true;
    return false;
}

int64_t process_age_ms(const struct identity *identity)
{
    return clock_us(CLOCK_BOOTTIME) / 1000 - identity->start_ticks * 1000 / sysconf(_SC_CLK_TCK);
}

/* The size of a list such as "0-3,8". */
static int64_t count_cpus(const char *list)
{
    int64_t count = 0;

    for (int64_t first; list && (first = procfs_number(list)) != UNKNOWN && count < MOST_CPUS;) {
        list += strcspn(list, "-,\n");
        count += *list == '-' ? max64(procfs_number(list + 1) - first, 0) + 1 : 1;
        list += strcspn(list, ",\n");
        list = *list == ',' ? list + 1 : NULL;
    }
    return clamp64(count, 1, MOST_CPUS);
}

/* From Linux 6.2 each CPU keeps back up to this many bytes of change to a counter, and until 6.16
 * `status` leaves them out. UNKNOWN on other kernels. */
static int64_t find_counter_batch(struct procfs *fs)
{
    const char *release = procfs_read(fs, "/proc/sys/kernel/osrelease");
    int64_t minor = release && text_starts_with(release, "6.") ? procfs_number(release + 2) : 0;

    if (minor < 2 || minor > 15)
        return UNKNOWN;
    int64_t online = count_cpus(procfs_read(fs, "/sys/devices/system/cpu/online"));
    return max64(32, 2 * online) * sysconf(_SC_PAGESIZE);
}

/* Each CPU that the process may run on can be a batch ahead, and then a batch behind. */
static int64_t noise_of(const struct procfs *fs, const char *status)
{
    if (fs->counter_batch == UNKNOWN)
        return 0;
    const char *allowed = strstr(status, "\nCpus_allowed_list:");
    return 2 * fs->counter_batch * count_cpus(allowed ? strchr(allowed, ':') + 1 : NULL);
}

static bool parse_status(const struct procfs *fs, const char *text, struct counters *counters)
{
    text = strstr(text, "\nVm");
    counters->rss = procfs_kib(text, "VmRSS:");
    if (counters->rss == UNKNOWN)
        return false;
    counters->anon = procfs_kib(text, "RssAnon:");
    if (counters->anon == UNKNOWN) /* before Linux 4.5 */
        counters->anon = counters->rss;
    counters->file = max64(procfs_kib(text, "RssFile:"), 0);
    counters->shmem = max64(procfs_kib(text, "RssShmem:"), 0);
    counters->hwm = max64(procfs_kib(text, "VmHWM:"), counters->rss);
    counters->vsize = procfs_kib(text, "VmSize:");
    counters->vsize_peak = procfs_kib(text, "VmPeak:");
    counters->swap = procfs_kib(text, "VmSwap:");
    counters->hugetlb = procfs_kib(text, "HugetlbPages:");
    counters->page_tables = max64(procfs_kib(text, "VmPTE:"), 0);
    counters->noise = noise_of(fs, text);
    return true;
}

static const char *read_status(struct procfs *fs, pid_t pid)
{
    for (size_t i = 0; i < fs->pulse_count; i++) {
        struct pulse *pulse = &fs->pulses[i];
        const char *text = pulse->pid == pid && pulse->keeps_status
                               ? procfs_reread(fs, &pulse->kept, "/proc/%d/status", pid)
                               : NULL;

        /* A long list of groups can fill the one read. */
        if (text && fs->text.length < PROCFS_REREAD_SIZE)
            return text;
    }
    return procfs_read(fs, "/proc/%d/status", pid);
}

int process_count(struct procfs *fs, pid_t pid, struct counters *counters, pid_t *task)
{
    if (!fs->counter_batch)
        fs->counter_batch = find_counter_batch(fs);
    const char *text = read_status(fs, pid);

    if (!text)
        return failed_read();
    pid_t found = parse_status(fs, text, counters) ? pid : 0;
    if (!found && procfs_value(text, "Threads:") > 1)
        FOR_EACH_PID (thread, fs, "/proc/%d/task", pid)
            if (!found && (text = procfs_read(fs, "/proc/%d/status", thread.pid)) &&
                parse_status(fs, text, counters))
                found = thread.pid;
    if (task)
        *task = found;
    return found ? 0 : gone();
}

bool process_has_gone(struct procfs *fs, pid_t pid)
{
    return process_count(fs, pid, &(struct counters){0}, NULL) < 0 && errno == ESRCH;
}

static int add_up_file(struct procfs *fs, pid_t task, const char *file, struct walk *walk)
{
    const struct {
        const char *key;
        int64_t *sum;
    } fields[] = {
        {"Pss:", &walk->pss},
        {"Pss_Anon:", &walk->pss_anon},
        {"Pss_File:", &walk->pss_file},
        {"Pss_Shmem:", &walk->pss_shmem},
        {"Pss_Dirty:", &walk->pss_dirty},
        {"Private_Clean:", &walk->private_clean},
        {"Private_Hugetlb:", &walk->private_hugetlb},
        {"SwapPss:", &walk->swap_pss},
        {"Shared_Hugetlb:", &walk->shared_hugetlb},
        {"LazyFree:", &walk->lazy_free},
        {"Locked:", &walk->locked},
        {"Rss:", &walk->rss},
        {"Anonymous:", &walk->anon},
    };

    FOR_EACH_LINE (line, fs, "/proc/%d/%s", task, file)
        for (size_t i = 0; i < COUNT_OF(fields); i++)
            if (*line.text == *fields[i].key && text_starts_with(line.text, fields[i].key))
                *fields[i].sum =
                    sum_known(max64(*fields[i].sum, 0), procfs_kib(line.text, fields[i].key));
    return errno ? -1 : 0;
}

int64_t walk_reclaimable(const struct walk *walk)
{
    int64_t clean = walk->pss_dirty == UNKNOWN ? walk->private_clean : walk->pss - walk->pss_dirty;
    int64_t files = walk->pss_file == UNKNOWN ? walk->pss - walk->anon : walk->pss_file;

    return max64(min64(clean, max64(files, 0) + walk->lazy_free) - walk->locked, 0);
}

int process_walk(struct procfs *fs, pid_t task, struct walk *walk)
{
    *walk = (struct walk){UNKNOWN, UNKNOWN, UNKNOWN, UNKNOWN,
                          UNKNOWN, UNKNOWN, UNKNOWN, .private_clean = 0};
    if (add_up_file(fs, task, "smaps_rollup", walk) < 0) {
        if (errno != ENOENT)
            return -1;
        if (add_up_file(fs, task, "smaps", walk) < 0)
            return failed_read();
        /* smaps just stops, with no error, when its process exits half-way. */
        if (process_count(fs, task, &(struct counters){0}, NULL) < 0)
            return -1;
    }
    return walk->pss == UNKNOWN ? gone() : 0;
}

bool process_shares_memory(struct procfs *fs, pid_t a, pid_t b)
{
    struct counters first;
    struct counters second;

    if (!fs->root) {
        long order = syscall(SYS_kcmp, a, b, KCMP_VM, 0, 0);

        if (order >= 0 || errno == ESRCH)
            return order == 0;
    }
    /* Without kcmp. A true fork does not copy the page tables of files, so its counters differ. */
    return process_count(fs, a, &first, NULL) == 0 && process_count(fs, b, &second, NULL) == 0 &&
           first.vsize == second.vsize && first.vsize_peak == second.vsize_peak &&
           first.file == second.file;
}

bool process_has_pending(struct procfs *fs, pid_t pid, int signal_number)
{
    const char *text = procfs_read(fs, "/proc/%d/status", pid);
    const char *mask = text ? strstr(text, "\nShdPnd:") : NULL;

    return mask && strtoull(strchr(mask, ':') + 1, NULL, 16) >> (signal_number - 1) & 1;
}

char *const *process_words_read(struct process_words *words, struct procfs *fs, pid_t pid,
                                const char *file)
{
    size_t count = 0;

    process_words_release(words);
    if (!procfs_read(fs, "/proc/%d/%s", pid, file))
        return NULL;
    buffer_add(&words->text, fs->text.data, fs->text.length);
    for (size_t at = 0; at < words->text.length; at += strlen(words->text.data + at) + 1) {
        char **slot = APPEND(words->list, count);

        if (!slot)
            return NULL;
        *slot = words->text.data + at;
    }
    return !words->text.failed && APPEND(words->list, count) ? words->list : NULL;
}

void process_words_release(struct process_words *words)
{
    buffer_release(&words->text);
    free(words->list);
    *words = (struct process_words){0};
}
