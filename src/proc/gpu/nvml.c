/* NVIDIA's GPUs, through NVML. Any call may take seconds, or never return. */
#include "proc/gpu/inventory.h"

#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/text.h"
#include "proc/gpu/nvml_abi.h"

#define CONTROL_FILE "/dev/nvidiactl"
#define DENIED "permission denied by NVIDIA's driver"
#define FOREIGN "NVIDIA's driver lists processes of another pid namespace"

/* More than an idle device uses. */
#define BUSY_BYTES (128 * MIB)

enum {
    RETRY_MS = 5000,
    FIRST_ENTRIES = 64,
    MAX_ENTRIES = 65536,
    LIST_ATTEMPTS = 8,
    LISTS = 3,
    VERSIONS = 3,
};

struct list_function {
    nvml_abi_processes *call;
    size_t entry_size;
};

static struct {
    void *library;
    bool started;
    int64_t retry_ms;
    struct error problem;
    nvml_abi_error_text *error_text;
    nvml_abi_count *count;
    nvml_abi_handle *handle;
    nvml_abi_text *name, *uuid;
    nvml_abi_memory_info *memory;
    nvml_abi_memory_info_v2 *memory_v2;
    nvml_abi_number *minor, *most_instances;
    nvml_abi_mig_mode *mig_mode;
    nvml_abi_mig_handle *instance;
    struct list_function lists[LISTS][VERSIONS]; /* the compute list first, and the newest first */
    pid_t *believed; /* at the last reading: a process is listed for a moment after its end */
    size_t believed_count;
} nvml;

/* One process on one device. */
struct user {
    struct inventory_device *device;
    pid_t pid;
    int64_t bytes;
};

struct look {
    struct inventory *inventory;
    struct user *users;
    size_t user_count;
    size_t answered; /* devices */
    bool has_denial;
    bool has_mig;
};

#define BIND(member, symbol) (nvml.member = (__typeof__(nvml.member))dlsym(nvml.library, symbol))

static void bind_lists(void)
{
    static const char *const kinds[LISTS] = {"Compute", "Graphics", "MPSCompute"};
    static const char *const suffixes[VERSIONS] = {"_v3", "_v2", ""};
    bool is_early_r535 = dlsym(nvml.library, "nvmlDeviceGetConfComputeMemSizeInfo") &&
                         !dlsym(nvml.library, "nvmlDeviceGetRunningProcessDetailList");
    const size_t sizes[VERSIONS] = {
        is_early_r535 ? sizeof(struct nvml_abi_process_r535) : sizeof(struct nvml_abi_process_v2),
        sizeof(struct nvml_abi_process_v2), sizeof(struct nvml_abi_process_v1)};

    for (size_t i = 0; i < LISTS; i++) {
        for (size_t j = 0; j < VERSIONS; j++) {
            char name[64];

            snprintf(name, sizeof name, "nvmlDeviceGet%sRunningProcesses%s", kinds[i], suffixes[j]);
            BIND(lists[i][j].call, name);
            nvml.lists[i][j].entry_size = sizes[j];
        }
    }
}

/* Valid until the next call. */
static const char *explain(int status)
{
    static char text[160];
    const char *words = nvml.error_text ? nvml.error_text(status) : NULL;

    if (status == NVML_ABI_NO_PERMISSION)
        return DENIED;
    snprintf(text, sizeof text, "NVIDIA's driver fails: %.100s (NVML error %d)",
             words ? words : "no reason given", status);
    return text;
}

static int load(struct error *error)
{
    if (!nvml.library && !(nvml.library = dlopen(NVML_ABI_LIBRARY, RTLD_LAZY)))
        return fail(error, "cannot load NVIDIA's library: %.200s", dlerror());
    nvml_abi_init *init = (nvml_abi_init *)dlsym(nvml.library, "nvmlInit_v2");
    if (!init || !BIND(count, "nvmlDeviceGetCount_v2") ||
        !BIND(handle, "nvmlDeviceGetHandleByIndex_v2"))
        return fail(error, "NVIDIA's library %s is too old", NVML_ABI_LIBRARY);
    BIND(error_text, "nvmlErrorString");
    BIND(name, "nvmlDeviceGetName");
    BIND(uuid, "nvmlDeviceGetUUID");
    BIND(memory, "nvmlDeviceGetMemoryInfo");
    BIND(memory_v2, "nvmlDeviceGetMemoryInfo_v2");
    BIND(minor, "nvmlDeviceGetMinorNumber");
    BIND(most_instances, "nvmlDeviceGetMaxMigDeviceCount");
    BIND(mig_mode, "nvmlDeviceGetMigMode");
    BIND(instance, "nvmlDeviceGetMigDeviceHandleByIndex");
    bind_lists();
    int status = init();
    return status ? fail(error, "%s", explain(status)) : 0;
}

const char *nvml_start(void)
{
    if (!nvml.started && now_ms() >= nvml.retry_ms) {
        nvml.started = load(&nvml.problem) == 0;
        nvml.retry_ms = now_ms() + RETRY_MS;
    }
    return nvml.started ? NULL : nvml.problem.text;
}

static int64_t to_size(unsigned long long value)
{
    return value > (unsigned long long)(KIB * TIB) ? UNKNOWN : (int64_t)value;
}

/* Each list that has a process gives all that it holds on the device. */
static void merge(struct look *look, size_t first, struct user user)
{
    for (size_t i = first; i < look->user_count; i++) {
        if (look->users[i].pid == user.pid) {
            look->users[i].bytes = max64(look->users[i].bytes, user.bytes);
            return;
        }
    }
    *INVENTORY_APPEND(look->inventory, look->users, look->user_count) = user;
}

static int read_list(struct look *look, struct inventory_device *device, nvml_abi_device handle,
                     const struct list_function *function, size_t first)
{
    unsigned int room = FIRST_ENTRIES;
    int status = NVML_ABI_INSUFFICIENT_SIZE;

    for (int i = 0; i < LIST_ATTEMPTS && status == NVML_ABI_INSUFFICIENT_SIZE; i++) {
        /* Room for the largest kind of entry, in case we have the size wrong. */
        char *entries = xcalloc(room, sizeof(struct nvml_abi_process_r535));
        unsigned int count = room;

        status = function->call(handle, &count, entries);
        if (status == NVML_ABI_SUCCESS && count > room)
            status = NVML_ABI_INSUFFICIENT_SIZE;
        for (size_t j = 0; status == NVML_ABI_SUCCESS && j < count; j++) {
            struct nvml_abi_process_v1 entry;

            memcpy(&entry, entries + j * function->entry_size, sizeof entry);
            merge(look, first, (struct user){device, (pid_t)entry.pid, to_size(entry.used)});
        }
        free(entries);
        room = (unsigned int)min64(2 * max64(count, room), MAX_ENTRIES);
    }
    return status;
}

static int read_lists(struct look *look, struct inventory_device *device, nvml_abi_device handle)
{
    size_t first = look->user_count;

    for (size_t i = 0; i < LISTS; i++) {
        int status = NVML_ABI_FUNCTION_NOT_FOUND;

        for (size_t j = 0; j < VERSIONS && status == NVML_ABI_FUNCTION_NOT_FOUND; j++)
            if (nvml.lists[i][j].call)
                status = read_list(look, device, handle, &nvml.lists[i][j], first);
        bool is_absent = status == NVML_ABI_FUNCTION_NOT_FOUND || status == NVML_ABI_NOT_SUPPORTED;
        if (status && (i == 0 || !is_absent)) {
            look->user_count = first;
            return status;
        }
    }
    return NVML_ABI_SUCCESS;
}

int32_t nvml_minor_of_file(const char *path)
{
    if (!text_starts_with(path, "/dev/nvidia"))
        return UNKNOWN;
    path += strlen("/dev/nvidia");
    return text_take_number(&path);
}

/* `minor` is UNKNOWN for any device. */
static bool may_have_open(struct inventory *inventory, size_t process, int64_t minor)
{
    const struct device_files *files = inventory_files(inventory, process);

    for (size_t i = 0; i < files->count; i++) {
        int32_t own = nvml_minor_of_file(files->all[i].path);

        if (own != UNKNOWN && (own == minor || minor == UNKNOWN))
            return true;
    }
    return files->is_refused;
}

bool nvml_may_be_in_use(struct inventory *inventory)
{
    /* Under WSL there are no such files to go by. */
    bool may_be = access(CONTROL_FILE, F_OK) < 0;

    for (size_t i = 0; i < inventory->process_count && !may_be; i++)
        may_be = may_have_open(inventory, i, UNKNOWN);
    return may_be;
}

/* A job is denied the GPUs that it did not ask for. A rank that has not opened one has nothing
 * there. */
static void deny(struct look *look, struct inventory_device *device, nvml_abi_device parent)
{
    unsigned int minor;
    bool has_minor = nvml.minor && nvml.minor(parent, &minor) == NVML_ABI_SUCCESS;

    look->has_denial = device->is_denied = true;
    for (size_t i = 0; i < look->inventory->process_count; i++)
        if (may_have_open(look->inventory, i, has_minor ? (int64_t)minor : UNKNOWN))
            inventory_doubt(look->inventory, device, i, DENIED);
}

/* `place` is the id of one without a UUID. */
static struct inventory_device *enter(struct look *look, nvml_abi_device handle, const char *place)
{
    char uuid[NVML_ABI_TEXT_SIZE + 1] = "";
    char name[NVML_ABI_TEXT_SIZE + 1] = "";
    bool has_uuid = nvml.uuid && nvml.uuid(handle, uuid, NVML_ABI_TEXT_SIZE) == 0 && *uuid &&
                    !inventory_find(look->inventory, uuid);
    bool has_name = nvml.name && nvml.name(handle, name, NVML_ABI_TEXT_SIZE) == 0;

    return inventory_enter(look->inventory, has_uuid ? uuid : place, has_name ? name : NULL);
}

static void read_device(struct look *look, nvml_abi_device handle, nvml_abi_device parent,
                        const char *place)
{
    struct inventory_device *device = enter(look, handle, place);
    struct nvml_abi_memory_v2 newer = {.version = NVML_ABI_MEMORY_V2};
    struct nvml_abi_memory memory;
    size_t users = look->user_count;

    if (!device)
        return;
    /* The older call counts the driver's reserve as used, as headroom must. */
    if (nvml.memory && nvml.memory(handle, &memory) == NVML_ABI_SUCCESS) {
        device->device.memory = to_size(memory.total);
        device->device.used = to_size(memory.used);
    }
    int status = read_lists(look, device, handle);
    if (status == NVML_ABI_NO_PERMISSION) {
        deny(look, device, parent);
        return;
    }
    look->answered++;
    if (status)
        inventory_doubt_all(look->inventory, device, explain(status));
    else if (look->user_count == users && inventory_is_contained(look->inventory) &&
             nvml.memory_v2 && nvml.memory_v2(handle, &newer) == NVML_ABI_SUCCESS &&
             to_size(newer.used) > BUSY_BYTES)
        device->is_busy = true;
}

static void fail_device(struct look *look, const char *place, int status)
{
    struct inventory_device *device = inventory_enter(look->inventory, place, NULL);

    look->answered++;
    if (device)
        inventory_doubt_all(look->inventory, device, explain(status));
}

/* The whole device answers only root. */
static void read_instances(struct look *look, nvml_abi_device parent, const char *place)
{
    unsigned int most = 0;
    size_t found = 0;

    look->has_mig = true;
    if (!nvml.instance || !nvml.most_instances || nvml.most_instances(parent, &most))
        most = 0;
    for (unsigned int i = 0; i < most && i < MAX_GPU_DEVICES; i++) {
        nvml_abi_device handle;
        char own_place[32];
        int status = nvml.instance(parent, i, &handle);

        if (status == NVML_ABI_NOT_FOUND || status == NVML_ABI_NO_PERMISSION)
            continue;
        found++;
        snprintf(own_place, sizeof own_place, "%s:%u", place, i);
        if (status)
            fail_device(look, own_place, status);
        else
            read_device(look, handle, parent, own_place);
    }
    struct inventory_device *device = found ? NULL : enter(look, parent, place);
    if (device)
        deny(look, device, parent);
}

static void read_gpu(struct look *look, unsigned int index)
{
    nvml_abi_device handle;
    unsigned int mode;
    unsigned int pending;
    char place[16];
    int status = nvml.handle(index, &handle);

    snprintf(place, sizeof place, "%u", index);
    if (status == NVML_ABI_NO_PERMISSION)
        look->has_denial = true;
    else if (status)
        fail_device(look, place, status);
    else if (nvml.mig_mode && nvml.mig_mode(handle, &mode, &pending) == NVML_ABI_SUCCESS &&
             mode == NVML_ABI_MIG_ENABLED)
        read_instances(look, handle, place);
    else
        read_device(look, handle, handle, place);
}

static bool was_believed(pid_t pid)
{
    for (size_t i = 0; i < nvml.believed_count; i++)
        if (nvml.believed[i] == pid)
            return true;
    return false;
}

/* In a namespace, if one pid is not ours then the others may match only by chance. Elsewhere a
 * driver may list a process that has ended, and is doubted only if it lists no other, as in a
 * sandbox that passes for a host. */
static bool has_foreign_pids(const struct look *look, bool is_contained)
{
    size_t strangers = 0;

    for (size_t i = 0; i < look->user_count; i++) {
        pid_t pid = look->users[i].pid;

        if (!was_believed(pid))
            strangers += is_contained ? !inventory_can_be_user(look->inventory, pid, CONTROL_FILE)
                                      : pid <= 0 || (kill(pid, 0) < 0 && errno == ESRCH);
    }
    bool is_foreign = strangers > 0 && (is_contained || strangers == look->user_count);
    nvml.believed_count = 0;
    for (size_t i = 0; i < look->user_count && !is_foreign; i++)
        *XAPPEND(nvml.believed, nvml.believed_count) = look->users[i].pid;
    return is_foreign;
}

static void attribute(const struct look *look)
{
    struct inventory *inventory = look->inventory;
    bool is_contained = inventory_is_contained(inventory);
    bool is_foreign = has_foreign_pids(look, is_contained);

    for (size_t i = 0; i < look->user_count; i++) {
        const struct user *user = &look->users[i];

        if (is_foreign && (i == 0 || user->device != user[-1].device))
            inventory_doubt_all(inventory, user->device, FOREIGN);
        for (size_t j = 0; j < inventory->process_count && !is_foreign; j++) {
            struct holding *holding = inventory_holding(inventory, user->device, j);

            if (inventory->processes[j].pid != user->pid)
                continue;
            if (user->bytes == UNKNOWN)
                inventory_doubt(inventory, user->device, j,
                                "NVIDIA's driver gives no size for a process");
            else if (user->bytes == 0 && is_contained)
                inventory_doubt(inventory, user->device, j,
                                "NVIDIA's driver gives no sizes in a pid namespace");
            else
                holding->listed = sum_known(holding->listed, user->bytes);
        }
    }
    /* Some drivers list nobody in a namespace. */
    for (size_t i = 0; i < inventory->device_count && look->user_count == 0; i++)
        for (size_t j = 0; inventory->devices[i].is_busy && j < inventory->process_count; j++)
            if (may_have_open(inventory, j, UNKNOWN))
                inventory_doubt(inventory, &inventory->devices[i], j,
                                "NVIDIA's driver lists no processes in this pid namespace");
}

bool nvml_read(struct inventory *inventory)
{
    struct look look = {.inventory = inventory};
    unsigned int count = 0;
    size_t installed = 0;
    int status = nvml.count(&count);

    if (status) {
        inventory->problem = explain(status);
        return false;
    }
    for (unsigned int i = 0; i < count && i <= MAX_GPU_DEVICES; i++)
        read_gpu(&look, i);
    attribute(&look);
    FOR_EACH_NAME (card, inventory->fs, "/proc/driver/nvidia/gpus")
        installed++;
    if (look.has_denial && look.answered == 0)
        inventory->problem = DENIED;
    return look.has_denial || look.has_mig || installed != count;
}
