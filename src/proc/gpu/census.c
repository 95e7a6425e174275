#include "proc/gpu/census.h"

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

struct census *census_create(struct procfs *fs, const struct gpu_process *processes, size_t count)
{
    struct census *census = xcalloc(1, sizeof *census);

    census->fs = fs;
    census->processes = processes;
    census->process_count = count;
    census->leaders = xcalloc(count + 1, sizeof *census->leaders);
    census->files = xcalloc(count + 1, sizeof *census->files);
    for (size_t i = 1; i < count; i++) {
        bool same = processes[i].rank == processes[i - 1].rank &&
                    text_equal(processes[i].step, processes[i - 1].step);

        census->leaders[i] = same ? census->leaders[i - 1] : i;
    }
    return census;
}

void census_destroy(struct census *census)
{
    for (size_t i = 0; i < census->process_count; i++)
        free(census->files[i].all);
    free(census->files);
    free(census->leaders);
    arena_release(&census->arena);
    free(census);
}

static const char *keep(struct census *census, const char *text)
{
    const char *kept = arena_text(&census->arena, text);

    if (text && !kept)
        out_of_memory();
    return kept;
}

struct census_device *census_find(struct census *census, const char *id)
{
    for (size_t i = 0; i < census->device_count; i++)
        if (strcmp(census->devices[i].device.id, id) == 0)
            return &census->devices[i];
    return NULL;
}

struct census_device *census_enter(struct census *census, const char *id, const char *name)
{
    struct census_device *device = census_find(census, id);

    if (device)
        return device;
    if (census->device_count == MAX_GPU_DEVICES) {
        census->problem = "the host has more than 256 GPUs";
        return NULL;
    }
    device = &census->devices[census->device_count++];
    device->device =
        (struct gpu_device){keep(census, id), keep(census, name), UNKNOWN, UNKNOWN, 0, NULL};
    device->holdings =
        must(arena_alloc(&census->arena, census->process_count + 1, sizeof *device->holdings));
    return device;
}

struct holding *census_holding(const struct census *census, const struct census_device *device,
                               size_t process)
{
    return &device->holdings[census->leaders[process]];
}

void census_doubt(struct census *census, struct census_device *device, size_t process,
                  const char *why)
{
    struct holding *holding = census_holding(census, device, process);

    holding->listed = UNKNOWN;
    holding->problem = keep(census, why);
}

void census_doubt_all(struct census *census, struct census_device *device, const char *why)
{
    for (size_t i = 0; i < census->process_count; i++)
        census_doubt(census, device, i, why);
}

struct listing {
    struct census *census;
    struct device_files *files;
};

static bool note_file(void *context, int folder, const char *name, bool is_folder)
{
    struct listing *listing = context;
    char path[64] = "";

    (void)is_folder;
    if (readlinkat(folder, name, path, sizeof path - 1) < 0)
        listing->files->is_refused |= errno == EACCES;
    else if (text_starts_with(path, "/dev/dri/") || text_starts_with(path, "/dev/nvidia") ||
             strcmp(path, "/dev/kfd") == 0)
        *XAPPEND(listing->files->all, listing->files->count) =
            (struct device_file){text_take_number(&name), keep(listing->census, path)};
    return true;
}

static void list_files(struct census *census, pid_t pid, struct device_files *files)
{
    if (procfs_each_name(census->fs, note_file, &(struct listing){census, files}, "/proc/%d/fd",
                         pid) < 0)
        files->is_refused = errno != ENOENT && errno != ESRCH;
    files->is_read = true;
}

const struct device_files *census_files(struct census *census, size_t process)
{
    struct device_files *files = &census->files[process];
    pid_t pid = census->processes[process].pid;
    bool has_company =
        census->leaders[process] != process ||
        (process + 1 < census->process_count && census->leaders[process + 1] == process);
    struct counters counters;
    pid_t task;

    if (files->is_read)
        return files;
    list_files(census, pid, files);
    /* A process on its way out refuses too. */
    if (files->is_refused)
        files->is_refused = process_count(census->fs, pid, &counters, &task) < 0
                                ? errno != ESRCH
                                : !has_company || counters.rss > WRAPPER_RSS;
    return files;
}

static const char *under_root(const struct census *census, const char *file,
                              char path[static PATH_MAX])
{
    snprintf(path, PATH_MAX, "%s%s", census->fs->root ? census->fs->root : "", file);
    return path;
}

bool census_is_contained(struct census *census)
{
    char path[PATH_MAX];
    char name[32] = "";

    return readlink(under_root(census, "/proc/self/ns/pid", path), name, sizeof name - 1) > 0 &&
           strcmp(name, HOST_PID_NAMESPACE) != 0;
}

bool census_can_be_user(struct census *census, pid_t pid, const char *device_file)
{
    char path[PATH_MAX];
    struct identity identity;
    struct device_files files = {0};
    bool has_it = false;

    if (process_identify(census->fs, pid, &identity) < 0 || identity.is_thread)
        return false;
    /* As under WSL, where the driver is reached in another way. */
    if (access(under_root(census, device_file, path), F_OK) < 0)
        return true;
    list_files(census, pid, &files);
    for (size_t i = 0; i < files.count; i++)
        has_it |= strcmp(files.all[i].path, device_file) == 0;
    free(files.all);
    return has_it;
}

bool census_is_denied(const struct census *census, const char *device_file)
{
    char path[PATH_MAX];

    return access(under_root(census, device_file, path), R_OK) < 0;
}

static int64_t bytes_of(const struct holding *holding)
{
    return holding->is_listed ? holding->listed : sum_known(holding->listed, holding->clients);
}

/* A driver does not list a rank that has just ended, which is not to say that it held nothing. */
static bool has_gone(struct census *census, size_t leader)
{
    struct counters counters;
    pid_t task;

    for (size_t i = leader; i < census->process_count && census->leaders[i] == leader; i++)
        if (process_count(census->fs, census->processes[i].pid, &counters, &task) == 0 ||
            errno != ESRCH)
            return false;
    return true;
}

static void add_shares(struct census *census, size_t leader, struct gpu_use *use)
{
    const struct gpu_process *process = &census->processes[leader];
    size_t before = use->share_count;

    for (size_t i = 0; i < census->device_count; i++) {
        struct census_device *device = &census->devices[i];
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
    if (use->share_count == before && has_gone(census, leader))
        *XAPPEND(use->shares, use->share_count) =
            (struct gpu_share){process->step, process->rank, NULL, UNKNOWN};
}

struct gpu_use census_conclude(struct census *census)
{
    struct gpu_use use = {.problem = census->problem};

    if (use.problem)
        return use;
    for (size_t i = 0; i < census->process_count; i++)
        if (census->leaders[i] == i)
            add_shares(census, i, &use);
    struct gpu_share *shares = use.shares;
    use.shares = must(arena_alloc(&census->arena, use.share_count + 1, sizeof *shares));
    if (shares)
        memcpy(use.shares, shares, use.share_count * sizeof *shares);
    free(shares);
    use.devices = must(arena_alloc(&census->arena, census->device_count + 1, sizeof *use.devices));
    for (size_t i = 0; i < census->device_count; i++)
        if (!census->devices[i].is_denied)
            use.devices[use.device_count++] = census->devices[i].device;
    return use.device_count > 0 ? use : (struct gpu_use){0};
}
