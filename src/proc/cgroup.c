#include "proc/cgroup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/mounts.h"
#include "base/text.h"
#include "proc/process.h"

static bool lists_memory(const char *list, size_t length)
{
    for (size_t at = 0; at < length; at += strcspn(list + at, ",") + 1)
        if (length - at >= 6 && strncmp(list + at, "memory", 6) == 0 &&
            (at + 6 == length || list[at + 6] == ','))
            return true;
    return false;
}

/* A hybrid system has both versions, and then version 1 holds the memory files. */
static void visit_mount(void *context, const struct mount *seen)
{
    struct cgroup_mount *mount = context;
    const char *options = seen->type_options;
    int version = text_equal(seen->type, "cgroup2")
                      ? 2
                      : text_equal(seen->type, "cgroup") && lists_memory(options, strlen(options));

    if (version == 0 || version == mount->version || mount->version == 1)
        return;
    free(mount->point);
    free(mount->root);
    *mount = (struct cgroup_mount){version, strdup(seen->point), strdup(seen->root),
                                   strstr(options, "memory_hugetlb_accounting") != NULL};
}

/* From a line of /proc/PID/cgroup, if it is of this mount. */
static void take_folder(const struct cgroup_mount *mount, const char *line, char *folder)
{
    const char *controllers = strchr(line, ':');
    const char *path = controllers ? strchr(++controllers, ':') : NULL;
    const char *root = strcmp(mount->root, "/") == 0 ? "" : mount->root;

    if (!path || !(mount->version == 2 ? path == controllers
                                       : lists_memory(controllers, (size_t)(path - controllers))))
        return;
    path++;
    if (!path_is_within(path, root) || text_starts_with(path, "/.."))
        return;
    path += strlen(root);
    if (snprintf(folder, PATH_MAX, "%s%s", mount->point, strcmp(path, "/") ? path : "") >= PATH_MAX)
        *folder = '\0';
}

bool cgroup_find(struct procfs *fs, pid_t pid, char folder[static PATH_MAX])
{
    struct identity process;

    if (fs->cgroups.version == 0) {
        fs->cgroups.version = UNKNOWN;
        mounts_each(fs->root, visit_mount, &fs->cgroups);
    }
    *folder = '\0';
    FOR_EACH_LINE (line, fs, "/proc/%d/cgroup", pid)
        if (!*folder && fs->cgroups.point && fs->cgroups.root)
            take_folder(&fs->cgroups, line.text, folder);
    /* A process that is exiting claims to be in the root cgroup. */
    return process_identify(fs, pid, &process) == 0 && process.wait_status == UNKNOWN;
}

/* The length of the folder above the one in the first `length` characters; 0 at the mount point. */
static size_t parent_of(const struct procfs *fs, const char *folder, size_t length)
{
    if (length <= strlen(fs->cgroups.point))
        return 0;
    return (size_t)((const char *)memrchr(folder, '/', length) - folder);
}

/* "max", and version 1's number near 2^63, both come back as UNKNOWN. */
static int64_t read_number(struct procfs *fs, const char *folder, size_t length, const char *name)
{
    return procfs_number(procfs_read(fs, "%.*s/%s", (int)length, folder, name));
}

/* Not "file" or "cache": those include shared memory, which cannot be dropped. */
static int64_t reclaimable_cache(const char *stat, bool v2)
{
    return sum_known(procfs_value(stat, v2 ? "active_file " : "total_active_file "),
                     procfs_value(stat, v2 ? "inactive_file " : "total_inactive_file "));
}

static int64_t reclaimable_slab(const char *stat)
{
    return max64(procfs_value(stat, "slab_reclaimable "), 0);
}

static const char *usage_name(const struct procfs *fs)
{
    return fs->cgroups.version == 2 ? "memory.current" : "memory.usage_in_bytes";
}

struct cgroup_use cgroup_read_use(struct procfs *fs, const char *folder)
{
    struct cgroup_use use = CGROUP_UNKNOWN;
    bool v2 = fs->cgroups.version == 2;
    size_t tightest = 0;

    for (size_t length = strlen(folder); length > 0; length = parent_of(fs, folder, length)) {
        int64_t limit =
            read_number(fs, folder, length, v2 ? "memory.max" : "memory.limit_in_bytes");

        /* Of equal limits the outer is reached first, as it covers more. */
        if (limit != UNKNOWN && (use.limit == UNKNOWN || limit <= use.limit)) {
            use.limit = limit;
            tightest = length;
        }
    }
    if (use.limit == UNKNOWN)
        return use;
    int64_t usage = read_number(fs, folder, tightest, usage_name(fs));
    const char *stat = procfs_read(fs, "%.*s/memory.stat", (int)tightest, folder);
    use.cache = reclaimable_cache(stat, v2);
    if (usage != UNKNOWN && use.cache != UNKNOWN)
        use.used = max64(max64(usage - use.cache, 0) - reclaimable_slab(stat), 0);
    return use;
}

int64_t cgroup_oom_kills(struct procfs *fs, const char *folder)
{
    const char *name = fs->cgroups.version == 2 ? "memory.events" : "memory.oom_control";
    const char *text = NULL;

    /* In version 2 a cgroup without the controller is counted in the nearest ancestor with it. */
    for (size_t length = strlen(folder); length && !text; length = parent_of(fs, folder, length))
        text = procfs_read(fs, "%.*s/%s", (int)length, folder, name);
    int64_t kills = procfs_value(text, "oom_kill ");
    return kills != UNKNOWN ? kills : procfs_value(procfs_read(fs, "/proc/vmstat"), "oom_kill ");
}

bool cgroup_cut_to_charged(struct procfs *fs, char *folder)
{
    while (*folder && read_number(fs, folder, strlen(folder), usage_name(fs)) == UNKNOWN)
        folder[parent_of(fs, folder, strlen(folder))] = '\0';
    /* Only version 1's root has this file, and a container cannot see all that is in it. */
    return *folder && !procfs_read(fs, "%s/release_agent", folder);
}

int64_t cgroup_usage(struct procfs *fs, const char *folder, int *kept)
{
    return procfs_number(procfs_reread(fs, kept, "%s/%s", folder, usage_name(fs)));
}

/* Linux 5.18 is the first to add up the parts. Sockets are apart from either. */
static int64_t kernel_of_v2(const char *stat)
{
    static const char *const parts[] = {"kernel_stack ", "pagetables ", "percpu ", "slab "};
    int64_t kernel = procfs_value(stat, "kernel ");
    int64_t sum = 0;

    for (size_t i = 0; i < COUNT_OF(parts); i++)
        sum += max64(procfs_value(stat, parts[i]), 0);
    return max64(kernel, sum) + max64(procfs_value(stat, "sock "), 0);
}

struct cgroup_charge cgroup_read_charge(struct procfs *fs, const char *folder, int64_t usage)
{
    bool v2 = fs->cgroups.version == 2;
    const char *stat = procfs_read(fs, "%s/memory.stat", folder);
    int64_t cache = reclaimable_cache(stat, v2);

    if (cache == UNKNOWN)
        return CGROUP_CHARGE_UNKNOWN;
    int64_t slab = reclaimable_slab(stat);
    int64_t swap = procfs_value(stat, "total_swap ");
    /* These pages are in swap and in memory at once. */
    int64_t swap_cache = max64(procfs_value(stat, v2 ? "swapcached " : "total_swapcached "), 0);
    struct cgroup_charge charge = {
        .shmem = procfs_value(stat, v2 ? "shmem " : "total_shmem "),
        .mapped = procfs_value(stat, v2 ? "file_mapped " : "total_mapped_file ")};
    charge.kernel = v2 ? max64(kernel_of_v2(stat) - slab, 0)
                       : read_number(fs, folder, strlen(folder), "memory.kmem.usage_in_bytes");
    if (v2)
        swap = read_number(fs, folder, strlen(folder), "memory.swap.current");
    charge.swap = max64(swap - swap_cache, 0);
    /* Cache that was dropped between the reads must not pass for other memory. */
    usage = min64(usage, read_number(fs, folder, strlen(folder), usage_name(fs)));
    charge.used = sum_known(max64(usage - cache - slab, 0), charge.swap);
    return usage == UNKNOWN ? CGROUP_CHARGE_UNKNOWN : charge;
}

bool cgroup_all_processes(struct procfs *fs, const char *folder, procfs_pid_visitor *accepts,
                          void *context)
{
    FOR_EACH_LINE (line, fs, "%s/cgroup.procs", folder)
        if (!accepts(context, (pid_t)clamp64(procfs_number(line.text), 0, INT_MAX)))
            return false;
    bool accepted = errno == 0;
    FOR_EACH_NAME (entry, fs, "%s", folder) {
        char *child;

        if (!entry.is_folder)
            continue;
        if (!accepted || asprintf(&child, "%s/%s", folder, entry.name) < 0)
            return false;
        accepted = cgroup_all_processes(fs, child, accepts, context);
        free(child);
    }
    return accepted && errno == 0;
}
