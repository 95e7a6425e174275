/* One look at a host's GPUs, to which each driver adds what it knows. For memprofile-gpu alone: it
 * ends the process if memory runs out. */
#ifndef PROC_GPU_CENSUS_H
#define PROC_GPU_CENSUS_H

#include "base/arena.h"
#include "proc/procfs.h"
#include "record/entry.h"

enum {
    MAX_GPU_DEVICES = 256
};

/* What one rank holds on one device. The driver's list counts wherever it has the rank, as AMD's
 * descriptors also count each buffer that is mapped from a peer. */
struct holding {
    int64_t listed;  /* by the driver's list of processes */
    bool is_listed;  /* that list has one of the rank's */
    int64_t clients; /* by the rank's DRM descriptors */
    const char *problem;
};

struct census_device {
    struct gpu_device device;
    bool is_denied; /* to us, so it is left out unless a rank may be using it */
    struct holding *holdings;
};

struct device_file {
    int fd;
    const char *path;
};

/* A process's descriptors of /dev/dri, /dev/kfd and /dev/nvidia*. */
struct device_files {
    struct device_file *all;
    size_t count;
    bool is_read;
    bool is_refused; /* they cannot be listed, and it may have some */
};

struct census {
    struct procfs *fs;
    const struct gpu_process *processes;
    size_t process_count;
    size_t *leaders; /* for each process, the first of its rank */
    struct device_files *files;
    struct census_device devices[MAX_GPU_DEVICES];
    size_t device_count;
    const char *problem; /* why a driver says nothing */
    struct arena arena;
};

/* The processes of one rank must be together. */
struct census *census_create(struct procfs *fs, const struct gpu_process *processes, size_t count);
void census_destroy(struct census *census);

/* The device with this id, or NULL. The second adds it if need be, with its sizes UNKNOWN; past the
 * limit it gives NULL, and the census has a problem. */
struct census_device *census_find(struct census *census, const char *id);
struct census_device *census_enter(struct census *census, const char *id, const char *name);

/* The holding of the rank to which a process belongs. */
struct holding *census_holding(const struct census *census, const struct census_device *device,
                               size_t process);

/* Make that holding unknown, or those of all ranks. `why` is copied. */
void census_doubt(struct census *census, struct census_device *device, size_t process,
                  const char *why);
void census_doubt_all(struct census *census, struct census_device *device, const char *why);

const struct device_files *census_files(struct census *census, size_t process);

/* Drivers list processes by the host's pids. In a pid namespace such a number may be another
 * process's, so there it is believed only of one that has `device_file` open. */
bool census_is_contained(struct census *census);
bool census_can_be_user(struct census *census, pid_t pid, const char *device_file);

/* Whether we may not open a file of /dev, such as one that a cgroup keeps from us. */
bool census_is_denied(const struct census *census, const char *device_file);

/* The result, which lasts as long as the census. */
struct gpu_use census_conclude(struct census *census);

#endif
