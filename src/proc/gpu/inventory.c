#include "proc/gpu/inventory.h"

#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "proc/process.h"

/* The kernel gives the first pid namespace this number on every machine. */
#define HOST_PID_NAMESPACE "pid:[4026531836]"

/* A set-uid wrapper that is this small has loaded no GPU's runtime. */
#define WRAPPER_RSS (16 * MIB)

struct inventory *inventory_create(struct procfs *fs, const struct gpu_process *processes,
                                   size_t count, struct arena *arena)
{
    struct inventory *inventory = must(arena_alloc(arena, 1, sizeof *inventory));

    inventory->fs = fs;
    inventory->arena = arena;
    inventory->processes = processes;
    inventory->process_count = count;
    inventory->leaders = must(arena_alloc(arena, count, sizeof *inventory->leaders));
    inventory->files = must(arena_alloc(arena, count, sizeof *inventory->files));
    for (size_t i = 1; i < count; i++) {
        bool same = processes[i].rank == processes[i - 1].rank &&
                    text_equal(processes[i].step, processes[i - 1].step);

        inventory->leaders[i] = same ? inventory->leaders[i - 1] : i;
    }
    return inventory;
}

static const char *keep(struct inventory *inventory, const char *text)
{
    return text ? must((void *)arena_text(inventory->arena, text)) : NULL;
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
    device->holdings =
        must(arena_alloc(inventory->arena, inventory->process_count + 1, sizeof *device->holdings));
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
            *INVENTORY_APPEND(inventory, files->all, files->count) =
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

    if (files->is_read)
        return files;
    list_files(inventory, pid, files);
    /* A process on its way out refuses too. */
    if (files->is_refused)
        files->is_refused = process_count(inventory->fs, pid, &counters, NULL) < 0
                                ? errno != ESRCH
                                : !has_company || counters.rss > WRAPPER_RSS;
    return files;
}

bool device_files_include(const struct device_files *files, const char *path)
{
    for (size_t i = 0; i < files->count; i++)
        if (strcmp(files->all[i].path, path) == 0)
            return true;
    return false;
}

bool inventory_is_contained(struct inventory *inventory)
{
    char path[PATH_MAX];
    char name[32] = "";

    snprintf(path, sizeof path, "%s/proc/self/ns/pid",
             inventory->fs->root ? inventory->fs->root : "");
    return readlink(path, name, sizeof name - 1) > 0 && strcmp(name, HOST_PID_NAMESPACE) != 0;
}

bool inventory_can_be_user(struct inventory *inventory, pid_t pid, const char *device_file)
{
    struct identity identity;
    struct device_files files = {0};

    if (process_identify(inventory->fs, pid, &identity) < 0 || identity.is_thread)
        return false;
    /* As under WSL, where the driver is reached in another way. */
    if (!procfs_allows(inventory->fs, device_file, F_OK))
        return true;
    list_files(inventory, pid, &files);
    return device_files_include(&files, device_file);
}

static int64_t bytes_of(const struct holding *holding)
{
    return holding->is_listed ? holding->listed : sum_known(holding->listed, holding->clients);
}

/* A driver does not list a rank that has just ended, which is not to say that it held nothing. */
static bool has_gone(struct inventory *inventory, size_t leader)
{
    for (size_t i = leader; i < inventory->process_count && inventory->leaders[i] == leader; i++)
        if (!process_has_gone(inventory->fs, inventory->processes[i].pid))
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
        *INVENTORY_APPEND(inventory, use->shares, use->share_count) =
            (struct gpu_share){process->step, process->rank, device->device.id, bytes};
        device->is_denied = false;
        device->device.job = sum_known(device->device.job, bytes);
        if (bytes == UNKNOWN)
            device->device.problem = device->holdings[leader].problem;
    }
    if (use->share_count == before && has_gone(inventory, leader))
        *INVENTORY_APPEND(inventory, use->shares, use->share_count) =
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
    for (size_t i = 0; i < inventory->device_count; i++)
        if (!inventory->devices[i].is_denied)
            *INVENTORY_APPEND(inventory, use.devices, use.device_count) =
                inventory->devices[i].device;
    return use.device_count > 0 ? use : (struct gpu_use){0};
}
