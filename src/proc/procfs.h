/* Reading the kernel's text files under a root that tests can replace. Descriptors are closed on
 * exec. */
#ifndef PROC_PROCFS_H
#define PROC_PROCFS_H

#include <errno.h>
#include <fcntl.h>
#include <sys/types.h>

#include "base/buffer.h"

/* Where the memory controller is mounted. */
struct cgroup_mount {
    int version; /* 1 or 2; UNKNOWN if there is no such mount; 0 until cgroup_find has looked */
    char *point;
    char *root; /* the cgroup that is mounted there */
    bool charges_hugetlb;
};

/* A zeroed struct reads the real machine. */
struct procfs {
    const char *root; /* put before every path; NULL for none */
    struct buffer text;
    int loadavg, meminfo; /* kept open, as for procfs_reread */
    struct pulse *pulses; /* lent to process_count for their descriptors; or NULL */
    size_t pulse_count;
    int64_t counter_batch; /* process_count's; 0 until it has looked at the kernel */
    struct cgroup_mount cgroups;
};

void procfs_release(struct procfs *fs);

/* A whole file, valid until the next call; its length is fs->text.length. NULL, with errno. */
const char *procfs_read(struct procfs *fs, const char *format, ...) PRINTF_LIKE(2, 3);

/* The same for a short file that is read often, and so is kept open: opening is most of the cost.
 * `kept` starts as 0 and belongs to that one path until procfs_forget. */
#define PROCFS_REREAD_SIZE 4000 /* what is past this is left out */
const char *procfs_reread(struct procfs *fs, int *kept, const char *format, ...) PRINTF_LIKE(3, 4);
void procfs_forget(int *kept);

/* A descriptor for reading, with further `flags` of open(). -1, with errno. */
int procfs_open(const struct procfs *fs, int flags, const char *format, ...) PRINTF_LIKE(3, 4);

/* Whether access() allows this. */
bool procfs_allows(const struct procfs *fs, const char *path, int mode);

/* Loops over the file or folder whose path is given as for printf. It is closed however the loop
 * ends. Unless it was left early, errno is then 0 if all was read, or else the reason. */
#define PROCFS_LOOP(type, item, flags, next, fs, ...)                                              \
    for (__attribute__((cleanup(procfs_close))) struct type item = {.fd = procfs_open(             \
                                                                        fs, flags, __VA_ARGS__)};  \
         next;)

/* Each line of a file of any size. The body must not read from the same `fs`. */
#define FOR_EACH_LINE(line, fs, ...)                                                               \
    PROCFS_LOOP(procfs_line, line, 0, procfs_next_line(fs, &(line)), fs, __VA_ARGS__)

/* Each name in a folder but "." and "..", and each that is a pid. */
#define FOR_EACH_NAME(entry, fs, ...)                                                              \
    PROCFS_LOOP(procfs_entry, entry, O_DIRECTORY, procfs_next_name(&(entry)), fs, __VA_ARGS__)
#define FOR_EACH_PID(entry, fs, ...)                                                               \
    PROCFS_LOOP(procfs_entry, entry, O_DIRECTORY, procfs_next_pid(&(entry)), fs, __VA_ARGS__)

struct procfs_line {
    int fd;
    char *text; /* without its newline */
    size_t next;
};

struct procfs_entry {
    int fd; /* of the folder that it is in */
    const char *name;
    bool is_folder;
    pid_t pid;
    ssize_t next, length;
    _Alignas(8) char batch[4096];
};

bool procfs_next_line(struct procfs *fs, struct procfs_line *line);
bool procfs_next_name(struct procfs_entry *entry);
bool procfs_next_pid(struct procfs_entry *entry);

/* Close a descriptor, or either of these structs, which start with one. It keeps errno. */
void procfs_close(const void *fd);

/* The decimal number at `text`, after blanks. UNKNOWN for NULL, for none, and past 2^50. */
int64_t procfs_number(const char *text);

/* The number after `key` on the line that starts with it. Include the key's ':' or ' ', as keys
 * share prefixes. UNKNOWN if absent. The second converts kB to bytes. */
int64_t procfs_value(const char *text, const char *key);
int64_t procfs_kib(const char *text, const char *key);

/* Whether a path is that folder, or below it. */
bool path_is_within(const char *path, const char *folder);

/* A search for new processes. It tries the pids that were given out since it last looked, which is
 * much cheaper than listing /proc. Each is tried at two looks: a pid is given out just before its
 * process can be seen, and for a moment its parent may be dying or its environment blank. Start it
 * zeroed. */
struct pid_scan {
    pid_t newest; /* at the last look, or UNKNOWN */
    pid_t tried;  /* twice, with all before it */
    int64_t listed_ms;
};

typedef bool procfs_pid_visitor(void *context, pid_t pid);

/* False, with none visited, if there are more than `most` or the kernel does not tell. */
bool pid_scan_new(struct pid_scan *scan, struct procfs *fs, int most, procfs_pid_visitor *visit,
                  void *context);

/* The same, but it lists /proc where that fails. It also does so every `period_ms`, which may be 0,
 * as some containers make up the newest pid; and 30 times as often if they hide it. */
void pid_scan_run(struct pid_scan *scan, struct procfs *fs, int most, int64_t period_ms,
                  procfs_pid_visitor *visit, void *context);

#endif
