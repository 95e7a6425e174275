#include "proc/cgroup.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/text.h"

void cgroup_mount_release(struct cgroup_mount *mount)
{
    free(mount->point);
    free(mount->root);
    *mount = (struct cgroup_mount){0};
}

static bool lists_memory(const char *list, size_t length)
{
    for (size_t at = 0; at < length; at += strcspn(list + at, ",") + 1)
        if (length - at >= 6 && strncmp(list + at, "memory", 6) == 0 &&
            (at + 6 == length || list[at + 6] == ','))
            return true;
    return false;
}

/* mountinfo writes a space as \040. */
static char *unescaped(const char *text)
{
    char *copy = strdup(text);
    char *out = copy;

    for (; copy && *text; text++) {
        bool octal = text[0] == '\\' && strspn(text + 1, "01234567") >= 3;

        *out++ =
            (char)(octal ? (text[1] - '0') << 6 | (text[2] - '0') << 3 | (text[3] - '0') : *text);
        text += octal ? 3 : 0;
    }
    if (copy)
        *out = '\0';
    return copy;
}

/* A hybrid system has both versions, and then version 1 holds the memory files. */
static void visit_mount(void *context, char *line)
{
    struct cgroup_mount *mount = context;
    char *tail = strstr(line, " - cgroup");
    const char *fields[5];

    if (!tail || mount->version == 1)
        return;
    const char *options = strrchr(tail, ' ') + 1;
    int version =
        text_starts_with(tail, " - cgroup2 ") ? 2 : lists_memory(options, strlen(options));
    if (version == 0 || version == mount->version)
        return;
    for (size_t i = 0; i < COUNT_OF(fields); i++)
        if (!(fields[i] = strsep(&line, " ")))
            return;
    cgroup_mount_release(mount);
    *mount = (struct cgroup_mount){version, unescaped(fields[4]), unescaped(fields[3])};
}

struct search {
    const struct cgroup_mount *mount;
    char *folder;
};

static void visit_membership(void *context, char *line)
{
    struct search *search = context;
    const struct cgroup_mount *mount = search->mount;
    const char *controllers = strchr(line, ':');
    const char *path = controllers ? strchr(++controllers, ':') : NULL;

    if (!path || search->folder ||
        !(mount->version == 2 ? path == controllers
                              : lists_memory(controllers, (size_t)(path - controllers))))
        return;
    path++;
    size_t prefix = strcmp(mount->root, "/") == 0 ? 0 : strlen(mount->root);
    if (strncmp(path, mount->root, prefix) != 0 || (path[prefix] && path[prefix] != '/') ||
        text_starts_with(path, "/.."))
        return;
    if (asprintf(&search->folder, "%s%s", mount->point,
                 strcmp(path + prefix, "/") == 0 ? "" : path + prefix) < 0)
        search->folder = NULL;
}

char *cgroup_find(struct procfs *fs, struct cgroup_mount *mount, pid_t pid)
{
    struct search search = {mount, NULL};

    if (mount->version == 0) {
        mount->version = UNKNOWN;
        procfs_each_line(fs, visit_mount, mount, "/proc/self/mountinfo");
    }
    if (mount->point && mount->root)
        procfs_each_line(fs, visit_membership, &search, "/proc/%d/cgroup", pid);
    return search.folder;
}

/* "max", and version 1's number near 2^63, both come back as UNKNOWN. */
static int64_t read_number(struct procfs *fs, const char *folder, size_t length, const char *name)
{
    const char *text = procfs_read(fs, "%.*s/%s", (int)length, folder, name);
    return text ? procfs_number(text) : UNKNOWN;
}

struct cgroup_use cgroup_read_use(struct procfs *fs, const struct cgroup_mount *mount,
                                  const char *folder)
{
    struct cgroup_use use = CGROUP_UNKNOWN;
    bool v2 = mount->version == 2;
    size_t tightest = 0;

    for (size_t length = folder ? strlen(folder) : 0; folder && length >= strlen(mount->point);
         length--) {
        if (folder[length] == '/' || !folder[length]) {
            int64_t limit =
                read_number(fs, folder, length, v2 ? "memory.max" : "memory.limit_in_bytes");

            /* Of equal limits the outer is reached first, as it covers more. */
            if (limit != UNKNOWN && (use.limit == UNKNOWN || limit <= use.limit)) {
                use.limit = limit;
                tightest = length;
            }
        }
        if (length == 0)
            break;
    }
    if (use.limit == UNKNOWN)
        return use;
    int64_t usage =
        read_number(fs, folder, tightest, v2 ? "memory.current" : "memory.usage_in_bytes");
    const char *stat = procfs_read(fs, "%.*s/memory.stat", (int)tightest, folder);
    /* Not "file" or "cache": those include shared memory, which cannot be dropped. */
    use.cache = sum_known(procfs_value(stat, v2 ? "active_file " : "total_active_file "),
                          procfs_value(stat, v2 ? "inactive_file " : "total_inactive_file "));
    if (usage != UNKNOWN && use.cache != UNKNOWN)
        use.used = max64(usage - use.cache, 0);
    return use;
}

int64_t cgroup_oom_kills(struct procfs *fs, const struct cgroup_mount *mount, const char *folder)
{
    const char *name = mount->version == 2 ? "memory.events" : "memory.oom_control";
    const char *text = NULL;

    /* In version 2 a cgroup without the controller is counted in the nearest ancestor with it. */
    for (size_t length = folder ? strlen(folder) : 0;
         folder && !text && length >= strlen(mount->point) && length > 0; length--)
        if (folder[length] == '/' || !folder[length])
            text = procfs_read(fs, "%.*s/%s", (int)length, folder, name);
    int64_t kills = procfs_value(text, "oom_kill ");
    return kills != UNKNOWN ? kills : procfs_value(procfs_read(fs, "/proc/vmstat"), "oom_kill ");
}
