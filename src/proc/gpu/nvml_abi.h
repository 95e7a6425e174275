/* What we use of the binary interface of NVIDIA's management library, so that building needs no
 * vendor package. The names differ from nvml.h's, so that a test can compare the two. */
#ifndef PROC_GPU_NVML_ABI_H
#define PROC_GPU_NVML_ABI_H

#define NVML_ABI_LIBRARY "libnvidia-ml.so.1"
#define NVML_ABI_NOT_AVAILABLE (~0ULL)

enum {
    NVML_ABI_SUCCESS = 0,
    NVML_ABI_NOT_SUPPORTED = 3,
    NVML_ABI_NO_PERMISSION = 4,
    NVML_ABI_NOT_FOUND = 6,
    NVML_ABI_INSUFFICIENT_SIZE = 7,
    NVML_ABI_DRIVER_NOT_LOADED = 9,
    NVML_ABI_FUNCTION_NOT_FOUND = 13,
};

enum {
    NVML_ABI_MIG_ENABLED = 1,
    NVML_ABI_TEXT_SIZE = 96, /* holds a name or a UUID */
};

typedef struct nvml_abi_device_opaque *nvml_abi_device;

struct nvml_abi_memory {
    unsigned long long total;
    unsigned long long free;
    unsigned long long used; /* with what the driver reserves */
};

/* nvmlDeviceGetMemoryInfo_v2 tells the driver's reserve apart, as nvidia-smi does. */
struct nvml_abi_memory_v2 {
    unsigned int version;
    unsigned long long total;
    unsigned long long reserved;
    unsigned long long free;
    unsigned long long used;
};

#define NVML_ABI_MEMORY_V2 ((unsigned int)sizeof(struct nvml_abi_memory_v2) | 2U << 24)

/* An entry of the lists whose functions have no suffix. The other two begin in the same way. */
struct nvml_abi_process_v1 {
    unsigned int pid;
    unsigned long long used;
};

/* With _v2 or _v3. */
struct nvml_abi_process_v2 {
    unsigned int pid;
    unsigned long long used;
    unsigned int gpu_instance;
    unsigned int compute_instance;
};

/* With _v3 on early R535 drivers. */
struct nvml_abi_process_r535 {
    unsigned int pid;
    unsigned long long used;
    unsigned int gpu_instance;
    unsigned int compute_instance;
    unsigned long long protected_used;
};

/* Each is followed by the functions that have its type. */
typedef int nvml_abi_init(void);              /* nvmlInit_v2 */
typedef const char *nvml_abi_error_text(int); /* nvmlErrorString */
typedef int nvml_abi_count(unsigned int *);   /* nvmlDeviceGetCount_v2 */
/* nvmlDeviceGetHandleByIndex_v2 */
typedef int nvml_abi_handle(unsigned int, nvml_abi_device *);
/* nvmlDeviceGetName, nvmlDeviceGetUUID */
typedef int nvml_abi_text(nvml_abi_device, char *, unsigned int);
/* nvmlDeviceGetMemoryInfo */
typedef int nvml_abi_memory_info(nvml_abi_device, struct nvml_abi_memory *);
/* nvmlDeviceGetMemoryInfo_v2 */
typedef int nvml_abi_memory_info_v2(nvml_abi_device, struct nvml_abi_memory_v2 *);
/* nvmlDeviceGet{Compute,Graphics,MPSCompute}RunningProcesses{,_v2,_v3} */
typedef int nvml_abi_processes(nvml_abi_device, unsigned int *, void *);
/* nvmlDeviceGetMigMode: the current mode, then the pending one */
typedef int nvml_abi_mig_mode(nvml_abi_device, unsigned int *, unsigned int *);
/* nvmlDeviceGetMaxMigDeviceCount, nvmlDeviceGetMinorNumber */
typedef int nvml_abi_number(nvml_abi_device, unsigned int *);
/* nvmlDeviceGetMigDeviceHandleByIndex */
typedef int nvml_abi_mig_handle(nvml_abi_device, unsigned int, nvml_abi_device *);

#endif
