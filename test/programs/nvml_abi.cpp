// Compiles only if our declarations agree with NVIDIA's nvml.h. It is C++ because C cannot take a
// function's type apart.
#define NVML_NO_UNVERSIONED_FUNC_DEFS
#include <nvml.h>

#include "proc/gpu/nvml_abi.h"

#include <cstddef>
#include <type_traits>

#define CONSTANT(ours, theirs) static_assert((long long)(ours) == (long long)(theirs))

CONSTANT(NVML_ABI_SUCCESS, NVML_SUCCESS);
CONSTANT(NVML_ABI_NOT_SUPPORTED, NVML_ERROR_NOT_SUPPORTED);
CONSTANT(NVML_ABI_NO_PERMISSION, NVML_ERROR_NO_PERMISSION);
CONSTANT(NVML_ABI_NOT_FOUND, NVML_ERROR_NOT_FOUND);
CONSTANT(NVML_ABI_INSUFFICIENT_SIZE, NVML_ERROR_INSUFFICIENT_SIZE);
CONSTANT(NVML_ABI_DRIVER_NOT_LOADED, NVML_ERROR_DRIVER_NOT_LOADED);
CONSTANT(NVML_ABI_FUNCTION_NOT_FOUND, NVML_ERROR_FUNCTION_NOT_FOUND);
CONSTANT(NVML_ABI_NOT_AVAILABLE, NVML_VALUE_NOT_AVAILABLE);
CONSTANT(NVML_ABI_MIG_ENABLED, NVML_DEVICE_MIG_ENABLE);
CONSTANT(NVML_ABI_MEMORY_V2, nvmlMemory_v2);
static_assert(NVML_ABI_TEXT_SIZE >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);
static_assert(NVML_ABI_TEXT_SIZE >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);

// Whether an argument of our type can stand for one of theirs.
template <class Ours, class Theirs> constexpr bool fits = std::is_same_v<Ours, Theirs>;
template <class Ours, class Theirs> constexpr bool fits<Ours *, Theirs *> = fits<Ours, Theirs>;
template <> constexpr bool fits<int, nvmlReturn_t> = sizeof(int) == sizeof(nvmlReturn_t);
template <> constexpr bool fits<nvml_abi_device, nvmlDevice_t> = std::is_pointer_v<nvmlDevice_t>;
template <class R, class... Ours, class S, class... Theirs>
constexpr bool fits<R(Ours...), S(Theirs...)> = fits<R, S> && (fits<Ours, Theirs> && ...);

#define STRUCT(ours, theirs)                                                                       \
    static_assert(sizeof(ours) == sizeof(theirs) && alignof(ours) == alignof(theirs));             \
    template <> constexpr bool fits<ours, theirs> = true
#define FIELD(ours, our_name, theirs, their_name)                                                  \
    static_assert(offsetof(ours, our_name) == offsetof(theirs, their_name) &&                      \
                  std::is_same_v<decltype(ours::our_name), decltype(theirs::their_name)>)

STRUCT(nvml_abi_memory, nvmlMemory_t);
FIELD(nvml_abi_memory, total, nvmlMemory_t, total);
FIELD(nvml_abi_memory, free, nvmlMemory_t, free);
FIELD(nvml_abi_memory, used, nvmlMemory_t, used);

STRUCT(nvml_abi_memory_v2, nvmlMemory_v2_t);
FIELD(nvml_abi_memory_v2, version, nvmlMemory_v2_t, version);
FIELD(nvml_abi_memory_v2, total, nvmlMemory_v2_t, total);
FIELD(nvml_abi_memory_v2, reserved, nvmlMemory_v2_t, reserved);
FIELD(nvml_abi_memory_v2, free, nvmlMemory_v2_t, free);
FIELD(nvml_abi_memory_v2, used, nvmlMemory_v2_t, used);

#define PROCESS(ours, theirs)                                                                      \
    STRUCT(ours, theirs);                                                                          \
    FIELD(ours, pid, theirs, pid);                                                                 \
    FIELD(ours, used, theirs, usedGpuMemory)

PROCESS(nvml_abi_process_v1, nvmlProcessInfo_v1_t);
PROCESS(nvml_abi_process_v2, nvmlProcessInfo_v2_t);
// The entry of early R535 drivers lives on under this name.
PROCESS(nvml_abi_process_r535, nvmlProcessDetail_v1_t);

#define FUNCTION(ours, theirs) static_assert(fits<ours, decltype(theirs)>)

FUNCTION(nvml_abi_init, nvmlInit_v2);
FUNCTION(nvml_abi_error_text, nvmlErrorString);
FUNCTION(nvml_abi_count, nvmlDeviceGetCount_v2);
FUNCTION(nvml_abi_handle, nvmlDeviceGetHandleByIndex_v2);
FUNCTION(nvml_abi_text, nvmlDeviceGetName);
FUNCTION(nvml_abi_text, nvmlDeviceGetUUID);
FUNCTION(nvml_abi_memory_info, nvmlDeviceGetMemoryInfo);
FUNCTION(nvml_abi_memory_info_v2, nvmlDeviceGetMemoryInfo_v2);
FUNCTION(nvml_abi_mig_mode, nvmlDeviceGetMigMode);
FUNCTION(nvml_abi_number, nvmlDeviceGetMaxMigDeviceCount);
FUNCTION(nvml_abi_number, nvmlDeviceGetMinorNumber);
FUNCTION(nvml_abi_mig_handle, nvmlDeviceGetMigDeviceHandleByIndex);

// Our one type for the lists, with `Entry` in place of its void.
template <class Function, class Entry> struct with_entry;
template <class R, class A, class B, class Entry> struct with_entry<R(A, B, void *), Entry> {
    using type = R(A, B, Entry *);
};
template <class Entry> using list_of = typename with_entry<nvml_abi_processes, Entry>::type;

#define LISTS(kind)                                                                                \
    FUNCTION(list_of<nvml_abi_process_v1>, nvmlDeviceGet##kind##RunningProcesses);                 \
    FUNCTION(list_of<nvml_abi_process_v2>, nvmlDeviceGet##kind##RunningProcesses_v2);              \
    FUNCTION(list_of<nvml_abi_process_v2>, nvmlDeviceGet##kind##RunningProcesses_v3)

LISTS(Compute);
LISTS(Graphics);
LISTS(MPSCompute);
