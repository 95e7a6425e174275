#include "proc/gpu/presence.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

#include "base/text.h"

/* Intel's integrated GPUs are always here, and use the host's memory. */
#define INTEGRATED_ADDRESS "0000:00:02.0"

static void copy_value(const char *text, const char *key, char *out, size_t size)
{
    const char *at = strstr(text, key);
    const char *value = at ? at + strlen(key) : "";

    snprintf(out, size, "%.*s", (int)strcspn(value, "\n"), value);
}

bool drm_card_read(struct procfs *fs, const char *name, struct drm_card *card)
{
    const char *text = procfs_read(fs, "/sys/class/drm/%s/device/uevent", name);

    if (!text)
        return false;
    copy_value(text, "DRIVER=", card->driver, sizeof card->driver);
    copy_value(text, "PCI_SLOT_NAME=", card->address, sizeof card->address);
    bool is_intel = strcmp(card->driver, "xe") == 0 || strcmp(card->driver, "i915") == 0;
    return *card->address && (strcmp(card->driver, "amdgpu") == 0 ||
                              (is_intel && strcmp(card->address, INTEGRATED_ADDRESS) != 0));
}

bool gpu_has_nvidia_driver(const struct procfs *fs)
{
    return procfs_allows(fs, "/dev/nvidiactl", F_OK) ||
           procfs_allows(fs, "/usr/lib/wsl/lib/libnvidia-ml.so.1", F_OK);
}

bool gpu_is_present(struct procfs *fs)
{
    struct drm_card card;

    if (gpu_has_nvidia_driver(fs))
        return true;
    FOR_EACH_NAME (entry, fs, "/sys/class/drm")
        if (text_starts_with(entry.name, "renderD") && drm_card_read(fs, entry.name, &card))
            return true;
    return false;
}
