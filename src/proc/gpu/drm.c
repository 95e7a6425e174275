#include "proc/gpu/drm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "proc/gpu/presence.h"

enum {
    MAX_CLIENTS = 16384
};

struct client {
    const struct census_device *device;
    int64_t id;
};

struct fdinfo {
    char address[24];
    int64_t client;
    int64_t resident; /* these two are sums over the device's own regions */
    int64_t older;    /* under the key that amdgpu had first, and still repeats */
    bool has_resident;
    bool has_older;
};

static int64_t read_size(struct census *census, const char *name, const char *file)
{
    const char *text = procfs_read(census->fs, "/sys/class/drm/%s/device/%s", name, file);

    return text ? procfs_number(text) : UNKNOWN;
}

static bool enter_card(void *context, int folder, const char *name, bool is_folder)
{
    struct census *census = context;
    struct drm_card card;
    char text[96];

    (void)folder;
    (void)is_folder;
    if (!text_starts_with(name, "renderD") || !drm_card_read(census->fs, name, &card))
        return true;
    const char *product = procfs_read(census->fs, "/sys/class/drm/%s/device/product_name", name);
    if (product && strcspn(product, "\n") > 0)
        snprintf(text, sizeof text, "%.*s", (int)strcspn(product, "\n"), product);
    else
        snprintf(text, sizeof text, "%s GPU", strcmp(card.driver, "amdgpu") ? "Intel" : "AMD");
    struct census_device *device = census_enter(census, card.address, text);
    if (!device)
        return false;
    device->device.memory = read_size(census, name, "mem_info_vram_total");
    device->device.used = read_size(census, name, "mem_info_vram_used");
    if (device->device.memory == UNKNOWN)
        device->device.memory = read_size(census, name, "tile0/physical_vram_size_bytes");
    snprintf(text, sizeof text, "/dev/dri/%.32s", name);
    device->is_denied = census_is_denied(census, text);
    return true;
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

static void take_line(void *context, char *line)
{
    struct fdinfo *info = context;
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

struct clients {
    struct client *all;
    size_t count;
};

static bool is_new(struct clients *clients, struct client client)
{
    for (size_t i = 0; i < clients->count; i++)
        if (clients->all[i].device == client.device && clients->all[i].id == client.id)
            return false;
    *XAPPEND(clients->all, clients->count) = client;
    return true;
}

static void add_client(struct holding *holding, int64_t bytes, const char *problem)
{
    holding->clients = sum_known(holding->clients, bytes);
    if (bytes == UNKNOWN)
        holding->problem = problem;
}

static void read_descriptor(struct census *census, size_t process, const struct device_file *file,
                            struct clients *clients)
{
    struct fdinfo info = {.client = UNKNOWN};
    struct drm_card card;

    /* It may have been closed since it was listed. */
    if (procfs_each_line(census->fs, take_line, &info, "/proc/%d/fdinfo/%d",
                         census->processes[process].pid, file->fd) < 0)
        return;
    struct census_device *device = census_find(census, info.address);
    if (!device && drm_card_read(census->fs, text_basename(file->path), &card))
        device = census_find(census, card.address);
    if (!device)
        return;
    int64_t bytes = info.has_resident ? info.resident : info.has_older ? info.older : UNKNOWN;
    if (info.client == UNKNOWN)
        bytes = UNKNOWN;
    else if (clients->count == MAX_CLIENTS)
        census->problem = "the ranks have more than 16,384 DRM clients";
    else if (!is_new(clients, (struct client){device, info.client}))
        return;
    add_client(census_holding(census, device, process), bytes,
               "this kernel's driver does not give a process's GPU memory");
}

void drm_read(struct census *census)
{
    size_t first = census->device_count;
    struct clients clients = {0};

    procfs_each_name(census->fs, enter_card, census, "/sys/class/drm");
    for (size_t i = 0; i < census->process_count && census->device_count > first; i++) {
        const struct device_files *files = census_files(census, i);

        for (size_t j = first; j < census->device_count && files->is_refused; j++)
            if (!census->devices[j].is_denied)
                add_client(census_holding(census, &census->devices[j], i), UNKNOWN,
                           "permission denied to list a rank's descriptors");
        for (size_t j = 0; j < files->count && !census->problem; j++)
            if (text_starts_with(files->all[j].path, "/dev/dri/"))
                read_descriptor(census, i, &files->all[j], &clients);
    }
    free(clients.all);
}
