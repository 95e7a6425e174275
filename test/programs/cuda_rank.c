/* cuda_rank MIB: a rank that holds a known amount on an NVIDIA GPU. It needs no CUDA toolkit.
 *
 * Rank R takes GPU R, modulo their number. Once the file go exists, it sets the mark "before",
 * allocates (R + 1) * MIB and sets the mark "after". It then makes the file ready/R, and ends when
 * the file stop exists. */
#include <dlfcn.h>
#include <memprofile.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum {
    POLL_US = 50000,
    MAX_POLLS = 2400
};

static void *function(const char *name)
{
    void *library = dlopen("libcuda.so.1", RTLD_NOW);
    void *address = library ? dlsym(library, name) : NULL;

    if (!address) {
        fprintf(stderr, "cuda_rank: %s\n", dlerror());
        exit(1);
    }
    return address;
}

static void check(const char *name, int result)
{
    if (result != 0) {
        fprintf(stderr, "cuda_rank: %s gave CUDA error %d\n", name, result);
        exit(1);
    }
}

#define CUDA(name, parameters, ...) check(#name, ((int(*) parameters)function(#name))(__VA_ARGS__))

static int my_rank(void)
{
    const char *names[] = {"PMIX_RANK", "PMI_RANK", "SLURM_PROCID"};

    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        const char *value = getenv(names[i]);

        if (value)
            return (int)strtol(value, NULL, 10);
    }
    return 0;
}

static void wait_for(const char *file)
{
    for (int i = 0; i < MAX_POLLS && access(file, F_OK) != 0; i++)
        usleep(POLL_US);
}

int main(int argc, char **argv)
{
    int rank = my_rank(), count = 1, device = 0;
    unsigned long long address;
    void *context = NULL;
    char path[32];

    if (argc != 2)
        return 2;
    CUDA(cuInit, (unsigned), 0);
    CUDA(cuDeviceGetCount, (int *), &count);
    CUDA(cuDeviceGet, (int *, int), &device, rank % count);
    CUDA(cuDevicePrimaryCtxRetain, (void **, int), &context, device);
    CUDA(cuCtxSetCurrent, (void *), context);
    wait_for("go");
    memprofile_mark("before");
    CUDA(cuMemAlloc_v2, (unsigned long long *, size_t), &address,
         (rank + 1) * strtoul(argv[1], NULL, 10) << 20);
    memprofile_mark("after");

    snprintf(path, sizeof path, "ready/%d", rank);
    FILE *ready = fopen(path, "w");
    if (!ready || fclose(ready) != 0)
        return 1;
    wait_for("stop");
    return 0;
}
