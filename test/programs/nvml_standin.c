/* A stand-in for libnvidia-ml.so.1. It shares no declaration with the product.
 *
 * -DDRIVER= chooses the functions that it exports, and the size of an entry in a list of processes:
 *
 *     418   no suffix, 16 bytes; no MPS list and no MIG
 *     470   also _v2, 24 bytes
 *     525   also _v3, 24 bytes; nvmlDeviceGetMemoryInfo_v2
 *     535   _v3 has 32 bytes; nvmlDeviceGetConfComputeMemSizeInfo
 *     550   _v3 has 24 bytes again; also nvmlDeviceGetRunningProcessDetailList
 *
 * Each call reads the file $NVML_STANDIN.HOST, or else $NVML_STANDIN. Its lines are:
 *
 *     device ID MIB NAME          a GPU, whose UUID is GPU-ID
 *     instance ID MIB NAME        a MIG instance of the device above it, MIG-ID
 *     compute ID PID MIB          a process on that device; also "graphics" and "mps". MIB may be
 *                                 "unknown" or "gone", and a later line replaces an earlier one
 *     denied ID                   no permission to list its processes
 *     file ID PATH                the device above it is left out if that file cannot be read
 *     grow ID COUNT               its compute list starts with COUNT empty entries of process 1,
 *                                 and gains as many after each of the first two short buffers
 *     hang|crash FUNCTION         in any function whose name contains that word
 *     fail FUNCTION CODE
 *     slow FUNCTION MS
 *
 * A process that loads it adds "NAME PID" to $NVML_STANDIN.loaded, and one that hangs in it makes
 * $NVML_STANDIN.hung. */
#ifndef _GNU_SOURCE
#define _GNU_SOURCE
#endif
#include <errno.h>
#include <poll.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#ifndef DRIVER
#define DRIVER 550
#endif

enum {
    SUCCESS = 0,
    UNINITIALIZED = 1,
    INVALID_ARGUMENT = 2,
    NOT_SUPPORTED = 3,
    NO_PERMISSION = 4,
    NOT_FOUND = 6,
    INSUFFICIENT_SIZE = 7,
    DRIVER_NOT_LOADED = 9,
    GPU_IS_LOST = 15,
    VERSION_MISMATCH = 25,
};

enum {
    MAX_DEVICES = 16,
    MAX_PROCESSES = 256,
    MAX_INSTANCES = 7,
    MAX_WORDS = 4,
};

struct process {
    char list[16];
    uint32_t pid;
    uint64_t bytes;
};

struct device {
    char id[32];
    char name[96];
    uint64_t memory;
    struct device *parent;
    bool has_instances;
    bool denied;
    unsigned growth;
    struct process processes[MAX_PROCESSES];
    unsigned process_count;
};

static struct device devices[MAX_DEVICES];
static unsigned device_count;
static unsigned short_buffers;
static bool initialized;

static FILE *open_file(const char *ending, const char *mode)
{
    const char *stem = getenv("NVML_STANDIN");
    char path[4096];

    if (!stem)
        return NULL;
    snprintf(path, sizeof path, "%s%s%s", stem, *ending ? "." : "", ending);
    return fopen(path, mode);
}

static void note_process(const char *ending)
{
    FILE *file = open_file(ending, "ae");

    if (file) {
        fprintf(file, "%s %d\n", program_invocation_short_name, (int)getpid());
        fclose(file);
    }
}

__attribute__((constructor)) static void note_loading(void)
{
    note_process("loaded");
}

static unsigned number(const char *word)
{
    return (unsigned)strtoul(word, NULL, 10);
}

static void add_device(char **words)
{
    struct device *device = &devices[device_count], *last = device_count ? device - 1 : NULL;

    if (device_count++ == MAX_DEVICES)
        abort();
    snprintf(device->id, sizeof device->id, "%s", words[1]);
    snprintf(device->name, sizeof device->name, "%s", words[3]);
    device->memory = (uint64_t)number(words[2]) << 20;
    device->has_instances = device->denied = false;
    device->growth = device->process_count = 0;
    device->parent = NULL;
    if (last && strcmp(words[0], "instance") == 0) {
        device->parent = last->parent ? last->parent : last;
        device->parent->has_instances = true;
    }
}

static void set_process(struct device *device, char **words)
{
    struct process *process = device->processes, *end = process + device->process_count;
    uint32_t pid = number(words[2]);

    while (process < end && (process->pid != pid || strcmp(process->list, words[0]) != 0))
        process++;
    if (process == end && device->process_count++ == MAX_PROCESSES)
        abort();
    snprintf(process->list, sizeof process->list, "%s", words[0]);
    process->pid = pid;
    process->bytes = words[3][0] == 'u' ? UINT64_MAX : (uint64_t)number(words[3]) << 20;
    if (strcmp(words[3], "gone") == 0)
        *process = device->processes[--device->process_count];
}

/* Returns the code with which `function` is to fail, if the line says so. */
static int follow_line(char *line, const char *function)
{
    char *words[MAX_WORDS], *rest = NULL;

    for (int i = 0; i < MAX_WORDS; i++) {
        words[i] = strtok_r(i ? NULL : line, i == MAX_WORDS - 1 ? "\n" : " \n", &rest);
        if (!words[i])
            words[i] = "";
    }
    if (strcmp(words[0], "device") == 0 || strcmp(words[0], "instance") == 0) {
        add_device(words);
        return SUCCESS;
    }
    for (struct device *device = devices; device < devices + device_count; device++) {
        if (strcmp(device->id, words[1]) != 0)
            continue;
        if (strcmp(words[0], "denied") == 0)
            device->denied = true;
        else if (strcmp(words[0], "file") == 0)
            device_count -= access(words[2], R_OK) < 0;
        else if (strcmp(words[0], "grow") == 0)
            device->growth = number(words[2]);
        else
            set_process(device, words);
        return SUCCESS;
    }
    if (!strstr(function, words[1]))
        return SUCCESS;
    if (strcmp(words[0], "crash") == 0) {
        setrlimit(RLIMIT_CORE, &(struct rlimit){0});
        __builtin_trap();
    }
    if (strcmp(words[0], "slow") == 0)
        poll(NULL, 0, (int)number(words[2]));
    if (strcmp(words[0], "hang") == 0) {
        note_process("hung");
        for (;;)
            pause();
    }
    return strcmp(words[0], "fail") == 0 ? (int)number(words[2]) : SUCCESS;
}

static int read_scenario(const char *function)
{
    char host[256] = "", line[256];
    int result = SUCCESS;

    gethostname(host, sizeof host - 1);
    FILE *file = open_file(host, "re");
    if (!file)
        file = open_file("", "re");
    if (!file)
        return DRIVER_NOT_LOADED;
    device_count = 0;
    while (result == SUCCESS && fgets(line, sizeof line, file))
        result = follow_line(line, function);
    fclose(file);
    return result;
}

static int enter(const char *function)
{
    return initialized ? read_scenario(function) : UNINITIALIZED;
}

static int enter_device(const char *function, const struct device *device)
{
    int result = enter(function);

    if (result == SUCCESS && (device < devices || device >= devices + device_count))
        return INVALID_ARGUMENT;
    return result;
}

/* The child of `parent` with that index, or NULL. A whole GPU has no parent. */
static struct device *child(const struct device *parent, unsigned index)
{
    for (struct device *device = devices; device < devices + device_count; device++)
        if (device->parent == parent && index-- == 0)
            return device;
    return NULL;
}

/* An entry has its pid at byte 0, its size at 8 and, if it is long enough, two MIG ids at 16. */
static char *put_entry(char *entry, size_t entry_size, uint32_t pid, uint64_t bytes)
{
    memset(entry, 0, entry_size);
    memcpy(entry, &pid, sizeof pid);
    memcpy(entry + 8, &bytes, sizeof bytes);
    if (entry_size > 16)
        memset(entry + 16, 0xff, 8);
    return entry + entry_size;
}

static int list_processes(const char *function, const char *list, size_t entry_size,
                          const struct device *device, unsigned *count, char *entries)
{
    int result = enter_device(function, device);

    if (result != SUCCESS)
        return result;
    if (device->denied || device->has_instances)
        return NO_PERMISSION;

    const struct process *end = device->processes + device->process_count;
    unsigned empty = strcmp(list, "compute") == 0 ? device->growth * (1 + short_buffers) : 0;
    unsigned room = *count;

    *count = empty;
    for (const struct process *process = device->processes; process < end; process++)
        *count += strcmp(process->list, list) == 0;
    if (*count > room) {
        short_buffers += empty && short_buffers < 2;
        return INSUFFICIENT_SIZE;
    }
    if (*count && !entries)
        return INVALID_ARGUMENT;
    while (empty--)
        entries = put_entry(entries, entry_size, 1, 0);
    for (const struct process *process = device->processes; process < end; process++)
        if (strcmp(process->list, list) == 0)
            entries = put_entry(entries, entry_size, process->pid, process->bytes);
    return SUCCESS;
}

/* Each process once, though it is in several lists. */
static uint64_t used_bytes(const struct device *device)
{
    uint64_t used = 0;

    for (unsigned i = 0; i < device->process_count; i++) {
        const struct process *process = &device->processes[i], *first = device->processes;

        while (first->pid != process->pid)
            first++;
        if (first == process && process->bytes != UINT64_MAX)
            used += process->bytes;
    }
    return used;
}

static int put_text(char *text, unsigned size, const char *prefix, const char *rest)
{
    return (unsigned)snprintf(text, size, "%s%s", prefix, rest) < size ? SUCCESS
                                                                       : INSUFFICIENT_SIZE;
}

int nvmlInit_v2(void)
{
    int result = read_scenario(__func__);

    initialized = result == SUCCESS;
    return result;
}

int nvmlShutdown(void)
{
    int result = enter(__func__);

    initialized = false;
    return result;
}

const char *nvmlErrorString(int result)
{
    switch (result) {
    case NOT_SUPPORTED:
        return "Not Supported";
    case NO_PERMISSION:
        return "Insufficient Permissions";
    case DRIVER_NOT_LOADED:
        return "Driver Not Loaded";
    case GPU_IS_LOST:
        return "GPU is lost";
    default:
        return "Unknown Error";
    }
}

int nvmlDeviceGetCount_v2(unsigned *count)
{
    int result = enter(__func__);

    for (*count = 0; result == SUCCESS && child(NULL, *count);)
        ++*count;
    return result;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, struct device **device)
{
    int result = enter(__func__);

    if (result != SUCCESS)
        return result;
    *device = child(NULL, index);
    return *device ? SUCCESS : INVALID_ARGUMENT;
}

int nvmlDeviceGetName(const struct device *device, char *name, unsigned size)
{
    int result = enter_device(__func__, device);

    return result != SUCCESS ? result : put_text(name, size, "", device->name);
}

int nvmlDeviceGetUUID(const struct device *device, char *uuid, unsigned size)
{
    int result = enter_device(__func__, device);

    if (result != SUCCESS)
        return result;
    return put_text(uuid, size, device->parent ? "MIG-" : "GPU-", device->id);
}

int nvmlDeviceGetMinorNumber(const struct device *device, unsigned *minor)
{
    *minor = (unsigned)(device - devices);
    return enter_device(__func__, device);
}

/* Total, free and used. */
int nvmlDeviceGetMemoryInfo(const struct device *device, uint64_t memory[3])
{
    int result = enter_device(__func__, device);

    if (result != SUCCESS)
        return result;
    if (device->has_instances)
        return NO_PERMISSION;
    memory[0] = device->memory;
    memory[2] = used_bytes(device);
    memory[1] = memory[0] - memory[2];
    return SUCCESS;
}

#define LIST(name, list, entry_size)                                                               \
    int nvmlDeviceGet##name(const struct device *device, unsigned *count, void *entries)           \
    {                                                                                              \
        return list_processes(__func__, list, entry_size, device, count, entries);                 \
    }

LIST(ComputeRunningProcesses, "compute", 16)
LIST(GraphicsRunningProcesses, "graphics", 16)

#if DRIVER >= 470
LIST(MPSComputeRunningProcesses, "mps", 16)
LIST(ComputeRunningProcesses_v2, "compute", 24)
LIST(GraphicsRunningProcesses_v2, "graphics", 24)
LIST(MPSComputeRunningProcesses_v2, "mps", 24)

int nvmlDeviceGetMigMode(const struct device *device, unsigned *current, unsigned *pending)
{
    int result = enter_device(__func__, device);

    if (result != SUCCESS)
        return result;
    if (!device->has_instances)
        return NOT_SUPPORTED;
    *current = *pending = 1;
    return SUCCESS;
}

int nvmlDeviceGetMaxMigDeviceCount(const struct device *device, unsigned *count)
{
    int result = enter_device(__func__, device);

    if (result == SUCCESS)
        *count = device->has_instances ? MAX_INSTANCES : 0;
    return result;
}

/* The instances are at the odd indexes, as there are gaps once some have been destroyed. */
int nvmlDeviceGetMigDeviceHandleByIndex(const struct device *device, unsigned index,
                                        struct device **instance)
{
    int result = enter_device(__func__, device);

    if (result != SUCCESS)
        return result;
    *instance = index % 2 ? child(device, index / 2) : NULL;
    return *instance ? SUCCESS : NOT_FOUND;
}
#endif

#if DRIVER >= 525
/* A version of 40 bytes and number 2; then total, reserved, free and used. */
int nvmlDeviceGetMemoryInfo_v2(const struct device *device, uint64_t memory[5])
{
    uint32_t version;

    memcpy(&version, memory, sizeof version);
    if (version != 0x02000028)
        return VERSION_MISMATCH;

    int result = nvmlDeviceGetMemoryInfo(device, memory + 2);

    memory[1] = memory[2];
    memory[2] = 0;
    return result;
}

LIST(ComputeRunningProcesses_v3, "compute", DRIVER == 535 ? 32 : 24)
LIST(GraphicsRunningProcesses_v3, "graphics", DRIVER == 535 ? 32 : 24)
LIST(MPSComputeRunningProcesses_v3, "mps", DRIVER == 535 ? 32 : 24)
#endif

/* These two only tell the drivers apart. */
#if DRIVER >= 535
int nvmlDeviceGetConfComputeMemSizeInfo(void)
{
    return NOT_SUPPORTED;
}
#endif

#if DRIVER >= 550
int nvmlDeviceGetRunningProcessDetailList(void)
{
    return NOT_SUPPORTED;
}
#endif
