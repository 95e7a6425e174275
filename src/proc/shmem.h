/* Shared memory that can exist with no process mapping it: files in tmpfs, and System V segments.
 * Nothing here touches a file system that could block. */
#ifndef PROC_SHMEM_H
#define PROC_SHMEM_H

#include "base/arena.h"
#include "proc/procfs.h"

struct shmem_id {
    uint64_t device; /* 0 for a segment */
    uint64_t number; /* the inode, or the segment's id */
};

struct shmem_object {
    struct shmem_id id;
    int64_t bytes;
    int64_t made_unix_ms; /* or last changed, where that is all that the kernel keeps */
    int64_t user;
    pid_t creator, last_user; /* of a segment; else 0 */
    bool attached;            /* a segment is, by some process */
};

struct mount_point {
    const char *path;
    bool searched; /* a tmpfs in which jobs may write */
    bool remote;
};

struct mount_table {
    struct arena *arena; /* holds the rest */
    struct mount_point *points;
    size_t count;
};

struct mount_table mount_table_read(struct procfs *fs, struct arena *arena);

/* All the machine's shared memory, or UNKNOWN. */
int64_t shmem_total(struct procfs *fs);

/* The most hugetlb memory that can be in use on the machine, or UNKNOWN before Linux 4.16. */
int64_t hugetlb_total(struct procfs *fs);

typedef void shmem_visitor(void *context, const struct shmem_object *object);

/* False if there were too many files to visit them all. */
bool shmem_each_file(struct procfs *fs, const struct mount_table *mounts, shmem_visitor *visit,
                     void *context);
void shmem_each_segment(struct procfs *fs, shmem_visitor *visit, void *context);

/* The tmpfs files that a process has open, with or without a name. */
void shmem_each_open(struct procfs *fs, const struct mount_table *mounts, pid_t pid,
                     shmem_visitor *visit, void *context);

/* What a process maps that may be a tmpfs file. Only the `id` is set. */
void shmem_each_mapped(struct procfs *fs, pid_t pid, shmem_visitor *visit, void *context);

#endif
