/* A stand-in for as much of libcuda.so.1 as cuda_rank.c calls. It has the two GPUs of lib/gpu.sh,
 * and writes what a process holds into the scenario of nvml_standin.c.
 *
 * A context takes 300 MiB. With CUDA_STANDIN_LOSS=MIB, that much of an allocation is not listed. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

static int current_device;
static size_t held_mib;

static int hold(size_t mib)
{
    const char *path = getenv("NVML_STANDIN");
    FILE *scenario = path ? fopen(path, "a") : NULL;

    if (!scenario)
        return 1;
    held_mib += mib;
    fprintf(scenario, "compute %c %d %zu\n", 'a' + current_device, (int)getpid(), held_mib);
    return fclose(scenario);
}

int cuInit(unsigned flags)
{
    return flags != 0;
}

int cuDeviceGetCount(int *count)
{
    *count = 2;
    return 0;
}

int cuDeviceGet(int *device, int index)
{
    *device = index;
    return 0;
}

int cuDevicePrimaryCtxRetain(void **context, int device)
{
    current_device = device;
    *context = &current_device;
    return hold(300);
}

int cuCtxSetCurrent(void *context)
{
    return context != &current_device;
}

int cuMemAlloc_v2(unsigned long long *address, size_t size)
{
    const char *loss = getenv("CUDA_STANDIN_LOSS");

    *address = held_mib << 20;
    return hold((size >> 20) - (loss ? strtoul(loss, NULL, 10) : 0));
}
