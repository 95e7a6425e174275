#include "proc/gpu/inventory.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/text.h"
#include "proc/process.h"

/* The kernel gives the first pid namespace this number on every machine. */
#define HOST_PID_NAMESPACE "pid:[4026531836]"

/* A set-uid wrapper that is this small has loaded no GPU's runtime. */
#define WRAPPER_RSS (16 * MIB)

struct inventory *inventory_create(struct procfs *fs, const struct gpu_process *processes,
                                   size_t count)
{
    struct inventory *inventory = xcalloc(1, sizeof *inventory);

    inventory->fs = fs;
    inventory->processes = processes;
    inventory->process_count = count;
    inventory->leaders = xcalloc(count + 1, sizeof *inventory->leaders);
    inventory->files = xcalloc(count + 1, sizeof *inventory->files);
    for (size_t i = 1; i < count; i++) {
        bool same = processes[i].rank == processes[i - 1].rank &&
                    text_equal(processes[i].step, processes[i - 1].step);

        inventory->leaders[i] = same ? inventory->leaders[i - 1] : i;
    }
    return inventory;
}

void inventory_destroy(struct inventory *inventory)
{
    for (size_t i = 0; i < inventory->process_count; i++)
        free(inventory->files[i].all);
    free(inventory->files);
    free(inventory->leaders);
    arena_release(&inventory->arena);
    free(inventory);
}

static const char *keep(struct inventory *inventory, const char *text)
{
    const char *kept = arena_text(&inventory->arena, text);

    if (text && !kept)
        out_of_memory();
    return kept;
}

struct inventory_device *inventory_find(struct inventory *inventory, const char *id)
{
    for (size_t i = 0; i < inventory->device_count; i++)
        if (strcmp(inventory->devices[i].device.id, id) == 0)
            return &inventory->devices[i];
    return NULL;
}

struct inventory_device *inventory_enter(struct inventory *inventory, const char *id,
                                         const char *name)
{
    struct inventory_device *device = inventory_find(inventory, id);

    if (device)
        return device;
    if (inventory->device_count == MAX_GPU_DEVICES) {
        inventory->problem = "the host has more than 256 GPUs";
        return NULL;
    }
    device = &inventory->devices[inventory->device_count++];
    device->device =
        (struct gpu_device){keep(inventory, id), keep(inventory, name), UNKNOWN, UNKNOWN, 0, NULL};
    device->holdings = must(
        arena_alloc(&inventory->arena, inventory->process_count + 1, sizeof *device->holdings));
    return device;
}

struct holding *inventory_holding(const struct inventory *inventory,
                                  const struct inventory_device *device, size_t process)
{
    return &device->holdings[inventory->leaders[process]];
}

void inventory_doubt(struct inventory *inventory, struct inventory_device *device, size_t process,
                     const char *why)
{
    struct holding *holding = inventory_holding(inventory, device, process);

    holding->listed = UNKNOWN;
    holding->problem = keep(inventory, why);
}

void inventory_doubt_all(struct inventory *inventory, struct inventory_device *device,
                         const char *why)
{
    for (size_t i = 0; i < inventory->process_count; i++)
        inventory_doubt(inventory, device, i, why);
}

static void list_files(struct inventory *inventory, pid_t pid, struct device_files *files)
{
    FOR_EACH_NAME (entry, inventory->fs, "/proc/%d/fd", pid) {
        char path[64] = "";

        if (readlinkat(entry.fd, entry.name, path, sizeof path - 1) < 0)
            files->is_refused |= errno == EACCES;
        else if (text_starts_with(path, "/dev/dri/") || text_starts_with(path, "/dev/nvidia") ||
                 strcmp(path, "/dev/kfd") == 0)
            *XAPPEND(files->all, files->count) =
                (struct device_file){text_take_number(&entry.name), keep(inventory, path)};
    }
    if (errno)
        files->is_refused = errno != ENOENT && errno != ESRCH;
    files->is_read = true;
}

const struct device_files *inventory_files(struct inventory *inventory, size_t process)
{
    struct device_files *files = &inventory->files[process];
    pid_t pid = inventory->processes[process].pid;
    bool has_company =
        inventory->leaders[process] != process ||
        (process + 1 < inventory->process_count && inventory->leaders[process + 1] == process);
    struct counters counters;
    pid_t task;

    if (files->is_read)
        return files;
    list_files(inventory, pid, files);
    /* A process on its way out refuses too. */
    if (files->is_refused)
        files->is_refused = process_count(inventory->fs, pid, &counters, &task) < 0
                                ? errno != ESRCH
                                : !has_company || counters.rss > WRAPPER_RSS;
    return files;
}

static const char *under_root(const struct inventory *inventory, const char *file,
                              char path[static PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s%s", inventory->fs->root ? inventory->fs->root : "", file);
    return path;
}

bool inventory_is_contained(struct inventory *inventory)
{
    char path[PATH_MAX];
    char name[32] = "";

    return readlink(under_root(inventory, "/proc/self/ns/pid", path), name, sizeof name - 1) > 0 &&
           strcmp(name, HOST_PID_NAMESPACE) != 0;
}

bool inventory_can_be_user(struct inventory *inventory, pid_t pid, const char *device_file)
{
    char path[PATH_MAX];
    struct identity identity;
    struct device_files files = {0};
    bool has_it = false;

    if (process_identify(inventory->fs, pid, &identity) < 0 || identity.is_thread)
        return false;
    /* As under WSL, where the driver is reached in another way. */
    if (access(under_root(inventory, device_file, path), F_OK) < 0)
        return true;
    list_files(inventory, pid, &files);
    for (size_t i = 0; i < files.count; i++)
        has_it |= strcmp(files.all[i].path, device_file) == 0;
    free(files.all);
    return has_it;
}

bool inventory_is_denied(const struct inventory *inventory, const char *device_file)
{
    char path[PATH_MAX];

    return access(under_root(inventory, device_file, path), R_OK) < 0;
}

static int64_t bytes_of(const struct holding *holding)
{
    return holding->is_listed ? holding->listed : sum_known(holding->listed, holding->clients);
}

/* A driver does not list a rank that has just ended, which is not to say that it held nothing. */
static bool has_gone(struct inventory *inventory, size_t leader)
{
    struct counters counters;
    pid_t task;

    for (size_t i = leader; i < inventory->process_count && inventory->leaders[i] == leader; i++)
        if (process_count(inventory->fs, inventory->processes[i].pid, &counters, &task) == 0 ||
            errno != ESRCH)
            return false;
    return true;
}

static void add_shares(struct inventory *inventory, size_t leader, struct gpu_use *use)
{
    const struct gpu_process *process = &inventory->processes[leader];
    size_t before = use->share_count;

    for (size_t i = 0; i < inventory->device_count; i++) {
        struct inventory_device *device = &inventory->devices[i];
        int64_t bytes = bytes_of(&device->holdings[leader]);

        if (bytes == 0)
            continue;
        *XAPPEND(use->shares, use->share_count) =
            (struct gpu_share){process->step, process->rank, device->device.id, bytes};
        device->is_denied = false;
        device->device.job = sum_known(device->device.job, bytes);
        if (bytes == UNKNOWN)
            device->device.problem = device->holdings[leader].problem;
    }
    if (use->share_count == before && has_gone(inventory, leader))
        *XAPPEND(use->shares, use->share_count) =
            (struct gpu_share){process->step, process->rank, NULL, UNKNOWN};
}

struct gpu_use inventory_conclude(struct inventory *inventory)
{
    struct gpu_use use = {.problem = inventory->problem};

    if (use.problem)
        return use;
    for (size_t i = 0; i < inventory->process_count; i++)
        if (inventory->leaders[i] == i)
            add_shares(inventory, i, &use);
    struct gpu_share *shares = use.shares;
    use.shares = must(arena_alloc(&inventory->arena, use.share_count + 1, sizeof *shares));
    if (shares)
        memcpy(use.shares, shares, use.share_count * sizeof *shares);
    free(shares);
    use.devices =
        must(arena_alloc(&inventory->arena, inventory->device_count + 1, sizeof *use.devices));
    for (size_t i = 0; i < inventory->device_count; i++)
        if (!inventory->devices[i].is_denied)
            use.devices[use.device_count++] = inventory->devices[i].device;
    return use.device_count > 0 ? use : (struct gpu_use){0};
}
