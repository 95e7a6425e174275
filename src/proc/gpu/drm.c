/* AMD's and Intel's GPUs, from sysfs and the fdinfo of each descriptor: see the kernel's
 * gpu/drm-usage-stats.rst. */
#include "proc/gpu/inventory.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"
#include "proc/gpu/presence.h"

enum {
    MAX_CLIENTS = 16384
};

struct fdinfo {
    char address[24];
    int64_t client;
    int64_t resident; /* these two are sums over the device's own regions */
    int64_t older;    /* under the key that amdgpu had first, and still repeats */
    bool has_resident;
    bool has_older;
};

static int64_t read_size(struct inventory *inventory, const char *name, const char *file)
{
    return procfs_number(procfs_read(inventory->fs, "/sys/class/drm/%s/device/%s", name, file));
}

static void enter_card(struct inventory *inventory, const char *name)
{
    struct drm_card card;
    char text[96];

    if (!text_starts_with(name, "renderD") || !drm_card_read(inventory->fs, name, &card))
        return;
    const char *product = procfs_read(inventory->fs, "/sys/class/drm/%s/device/product_name", name);
    if (product && strcspn(product, "\n") > 0)
        snprintf(text, sizeof text, "%.*s", (int)strcspn(product, "\n"), product);
    else
        snprintf(text, sizeof text, "%s GPU", strcmp(card.driver, "amdgpu") ? "Intel" : "AMD");
    struct inventory_device *device = inventory_enter(inventory, card.address, text);
    if (!device)
        return;
    device->device.memory = read_size(inventory, name, "mem_info_vram_total");
    device->device.used = read_size(inventory, name, "mem_info_vram_used");
    if (device->device.memory == UNKNOWN)
        device->device.memory = read_size(inventory, name, "tile0/physical_vram_size_bytes");
    snprintf(text, sizeof text, "/dev/dri/%.32s", name);
    device->is_denied = !procfs_allows(inventory->fs, text, R_OK);
}

/* What follows the colon if the line is `key` and a region of the device's own memory, or NULL. */
static const char *own_region(const char *line, const char *key)
{
    if (!text_starts_with(line, key))
        return NULL;
    line += strlen(key);
    if (!text_starts_with(line, "vram") && !text_starts_with(line, "local"))
        return NULL;
    line += *line == 'v' ? strlen("vram") : strlen("local");
    line += strspn(line, "0123456789");
    return *line == ':' ? line + 1 : NULL;
}

static int64_t parse_amount(const char *text)
{
    int64_t number = procfs_number(text);
    const char *unit = text + strspn(text, " \t0123456789");
    int64_t scale = !*unit ? 1 : strcmp(unit, "KiB") == 0 ? KIB : strcmp(unit, "MiB") ? 0 : MIB;

    return number == UNKNOWN || !scale || number > KIB * TIB / scale ? UNKNOWN : number * scale;
}

static void take_line(struct fdinfo *info, const char *line)
{
    const char *value;

    if (text_starts_with(line, "drm-pdev:")) {
        value = line + strlen("drm-pdev:");
        snprintf(info->address, sizeof info->address, "%s", value + strspn(value, " \t"));
    } else if (text_starts_with(line, "drm-client-id:")) {
        info->client = procfs_number(line + strlen("drm-client-id:"));
    } else if ((value = own_region(line, "drm-resident-"))) {
        info->resident = sum_known(info->resident, parse_amount(value));
        info->has_resident = true;
    } else if ((value = own_region(line, "drm-memory-"))) {
        info->older = sum_known(info->older, parse_amount(value));
        info->has_older = true;
    }
}

/* One that several descriptors or processes share counts once. */
static bool is_new(struct inventory *inventory, struct inventory_device *device, int64_t client)
{
    for (size_t i = 0; i < device->client_count; i++)
        if (device->clients[i] == client)
            return false;
    *INVENTORY_APPEND(inventory, device->clients, device->client_count) = client;
    inventory->client_count++;
    return true;
}

static void add_client(struct holding *holding, int64_t bytes, const char *problem)
{
    holding->clients = sum_known(holding->clients, bytes);
    if (bytes == UNKNOWN)
        holding->problem = problem;
}

static void read_descriptor(struct inventory *inventory, size_t process,
                            const struct device_file *file)
{
    struct fdinfo info = {.client = UNKNOWN};
    struct drm_card card;

    FOR_EACH_LINE (line, inventory->fs, "/proc/%d/fdinfo/%d", inventory->processes[process].pid,
                   file->fd)
        take_line(&info, line.text);
    /* It may have been closed since it was listed. */
    if (errno)
        return;
    struct inventory_device *device = inventory_find(inventory, info.address);
    if (!device && drm_card_read(inventory->fs, text_basename(file->path), &card))
        device = inventory_find(inventory, card.address);
    if (!device)
        return;
    int64_t bytes = info.has_resident ? info.resident : info.has_older ? info.older : UNKNOWN;
    if (info.client == UNKNOWN)
        bytes = UNKNOWN;
    else if (inventory->client_count == MAX_CLIENTS)
        inventory->problem = "the ranks have more than 16,384 DRM clients";
    else if (!is_new(inventory, device, info.client))
        return;
    add_client(inventory_holding(inventory, device, process), bytes,
               "this kernel's driver does not give a process's GPU memory");
}

void drm_read(struct inventory *inventory)
{
    size_t first = inventory->device_count;

    FOR_EACH_NAME (card, inventory->fs, "/sys/class/drm")
        enter_card(inventory, card.name);
    for (size_t i = 0; i < inventory->process_count && inventory->device_count > first; i++) {
        const struct device_files *files = inventory_files(inventory, i);

        for (size_t j = first; j < inventory->device_count && files->is_refused; j++)
            if (!inventory->devices[j].is_denied)
                add_client(inventory_holding(inventory, &inventory->devices[j], i), UNKNOWN,
                           "permission denied to list a rank's descriptors");
        for (size_t j = 0; j < files->count && !inventory->problem; j++)
            if (text_starts_with(files->all[j].path, "/dev/dri/"))
                read_descriptor(inventory, i, &files->all[j]);
    }
}
