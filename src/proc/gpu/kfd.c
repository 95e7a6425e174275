/* What ROCm's processes have allocated on AMD's GPUs, from the compute driver's files in sysfs. */
#include "proc/gpu/inventory.h"

#include <inttypes.h>
#include <stdio.h>

#include "proc/gpu/presence.h"

#define KFD "/sys/class/kfd/kfd"

static bool lists_foreign_pids(struct inventory *inventory)
{
    FOR_EACH_PID (process, inventory->fs, KFD "/proc")
        if (!inventory_can_be_user(inventory, process.pid, "/dev/kfd"))
            return true;
    return false;
}

/* A partition has no PCI device of its own, and its number stands in the place of the function. */
static struct inventory_device *device_of_node(struct inventory *inventory, const char *node)
{
    const char *text = procfs_read(inventory->fs, KFD "/topology/nodes/%s/properties", node);
    int64_t minor = procfs_value(text, "drm_render_minor ");
    int64_t location = procfs_value(text, "location_id ");
    int64_t domain = max64(procfs_value(text, "domain "), 0);
    struct drm_card card;
    char name[64];

    snprintf(name, sizeof name, "renderD%" PRId64, minor);
    if (drm_card_read(inventory->fs, name, &card))
        return inventory_find(inventory, card.address);
    if (location == UNKNOWN)
        return NULL;
    snprintf(name, sizeof name, "%04x:%02x:%02x.0", (unsigned)domain,
             (unsigned)(location >> 8 & 0xff), (unsigned)(location >> 3 & 0x1f));
    return inventory_find(inventory, name);
}

static void read_node(struct inventory *inventory, const char *node)
{
    int64_t id = procfs_number(procfs_read(inventory->fs, KFD "/topology/nodes/%s/gpu_id", node));
    struct inventory_device *device = id > 0 ? device_of_node(inventory, node) : NULL;

    for (size_t i = 0; device && i < inventory->process_count; i++) {
        struct holding *holding = inventory_holding(inventory, device, i);
        int64_t bytes = procfs_number(procfs_read(inventory->fs, KFD "/proc/%d/vram_%" PRId64,
                                                  inventory->processes[i].pid, id));

        if (bytes != UNKNOWN) {
            holding->listed = sum_known(holding->listed, bytes);
            holding->is_listed = true;
        }
    }
}

/* Without KFD's figures, a buffer that is mapped to peers cannot be told from several. */
static void doubt_peers(struct inventory *inventory, size_t process)
{
    bool computes = device_files_include(inventory_files(inventory, process), "/dev/kfd");
    size_t held = 0;

    for (size_t i = 0; computes && i < inventory->device_count; i++) {
        const struct holding *holding =
            inventory_holding(inventory, &inventory->devices[i], process);

        held += !holding->is_listed && holding->clients > 0;
    }
    for (size_t i = 0; held > 1 && i < inventory->device_count; i++)
        if (inventory_holding(inventory, &inventory->devices[i], process)->clients > 0)
            inventory_doubt(inventory, &inventory->devices[i], process,
                            "AMD's driver does not say which of a rank's GPUs holds its memory");
}

void kfd_read(struct inventory *inventory)
{
    if (!inventory_is_contained(inventory) || !lists_foreign_pids(inventory))
        FOR_EACH_NAME (node, inventory->fs, KFD "/topology/nodes")
            read_node(inventory, node.name);
    for (size_t i = 0; i < inventory->process_count; i++)
        if (inventory->files[i].is_read)
            doubt_peers(inventory, i);
}
