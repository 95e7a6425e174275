/* One look at a host's GPUs, to which each driver adds what it knows. For memprofile-gpu alone: it
 * ends the process if memory runs out. */
#ifndef PROC_GPU_INVENTORY_H
#define PROC_GPU_INVENTORY_H

#include "base/alloc.h"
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

struct inventory_device {
    struct gpu_device device;
    bool is_denied; /* to us, so it is left out unless a rank may be using it */
    bool is_busy;   /* in use, though by nobody that its driver lists */
    struct holding *holdings;
    int64_t *clients; /* the ids of its DRM clients so far */
    size_t client_count;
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

struct inventory {
    struct procfs *fs;
    const struct gpu_process *processes;
    size_t process_count;
    size_t *leaders; /* for each process, the first of its rank */
    struct device_files *files;
    struct inventory_device devices[MAX_GPU_DEVICES];
    size_t device_count;
    size_t client_count; /* of all devices */
    const char *problem; /* why a driver says nothing */
    struct arena *arena; /* holds it, and all that it points to */
};

#define INVENTORY_APPEND(inventory, array, count)                                                  \
    ((__typeof__(array))must(ARENA_APPEND((inventory)->arena, array, count)))

/* The processes of one rank must be together. */
struct inventory *inventory_create(struct procfs *fs, const struct gpu_process *processes,
                                   size_t count, struct arena *arena);

/* The device with this id, or NULL. The second adds it if need be, with its sizes UNKNOWN; past the
 * limit it gives NULL, and the inventory has a problem. */
struct inventory_device *inventory_find(struct inventory *inventory, const char *id);
struct inventory_device *inventory_enter(struct inventory *inventory, const char *id,
                                         const char *name);

/* The holding of the rank to which a process belongs. */
struct holding *inventory_holding(const struct inventory *inventory,
                                  const struct inventory_device *device, size_t process);

/* Make that holding unknown, or those of all ranks. `why` is copied. */
void inventory_doubt(struct inventory *inventory, struct inventory_device *device, size_t process,
                     const char *why);
void inventory_doubt_all(struct inventory *inventory, struct inventory_device *device,
                         const char *why);

const struct device_files *inventory_files(struct inventory *inventory, size_t process);
bool device_files_include(const struct device_files *files, const char *path);

/* Drivers list processes by the host's pids. In a pid namespace such a number may be another
 * process's, so there it is believed only of one that has `device_file` open. */
bool inventory_is_contained(struct inventory *inventory);
bool inventory_can_be_user(struct inventory *inventory, pid_t pid, const char *device_file);

/* The result, which is in the arena. */
struct gpu_use inventory_conclude(struct inventory *inventory);

/* The drivers, each in the file of its name. */

/* Enter AMD's and Intel's devices, by PCI address, and what each rank's clients hold. A client that
 * several descriptors or processes share counts once, for the first. */
void drm_read(struct inventory *inventory);

/* After drm_read, add ROCm's processes. It adds nothing where its pids are of another
 * namespace, which leaves the DRM clients' figures. */
void kfd_read(struct inventory *inventory);

/* Load and start NVML, unless that is done. Returns why it cannot be, or NULL. A failure is
 * remembered for some seconds before the next try. */
const char *nvml_start(void);

/* After that: enter the devices by UUID, each MIG instance as one, and what each rank holds.
 * Returns whether NVML may have left out GPUs that we are denied, which it does without a word. */
bool nvml_read(struct inventory *inventory);

/* The N of /dev/nvidiaN, or UNKNOWN. */
int32_t nvml_minor_of_file(const char *path);

/* Without the library: whether any rank may have opened one of its devices. */
bool nvml_may_be_in_use(struct inventory *inventory);

#endif
