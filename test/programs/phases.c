/* phases STEP...: a program whose memory is at different sites at different times. The steps are:
 *
 *     mesh=MIB    hold that much more from build_mesh
 *     solve=MIB   the same from solve
 *     leak=MIB    the same from leak, one MiB every 20 ms
 *     -           free all but the mesh
 *     mark=NAME   set a mark
 *     make=FILE   make the file FILE.RANK
 *     wait=FILE   wait until FILE exists
 *
 * A step after "R:" is for rank R alone. There is no MPI, and so no barrier. */
#include <memprofile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void *blocks[4096];
static size_t block_count;
static void *mesh;

static void *filled(void *block, size_t mib)
{
    if (!block || block_count == sizeof blocks / sizeof *blocks)
        exit(1);
    return memset(block, 1, mib << 20);
}

static void build_mesh(size_t mib)
{
    mesh = filled(malloc(mib << 20), mib);
}

static void solve(size_t mib)
{
    void *block = filled(malloc(mib << 20), mib);

    blocks[block_count++] = block;
}

static void leak(size_t mib)
{
    for (size_t i = 0; i < mib; i++, usleep(20000)) {
        void *block = filled(malloc(1 << 20), 1);

        blocks[block_count++] = block;
    }
}

static void make_file(const char *stem, long rank)
{
    char path[4096];

    snprintf(path, sizeof path, "%s.%ld", stem, rank);
    FILE *file = fopen(path, "w");
    if (!file || fclose(file) != 0)
        exit(1);
}

static void take_step(const char *step, long rank)
{
    const char *value = strchr(step, '=') ? strchr(step, '=') + 1 : "";
    size_t mib = strtoul(value, NULL, 10);

    if (strncmp(step, "mesh=", 5) == 0)
        build_mesh(mib);
    else if (strncmp(step, "solve=", 6) == 0)
        solve(mib);
    else if (strncmp(step, "leak=", 5) == 0)
        leak(mib);
    else if (strncmp(step, "mark=", 5) == 0)
        memprofile_mark(value);
    else if (strncmp(step, "make=", 5) == 0)
        make_file(value, rank);
    while (strncmp(step, "wait=", 5) == 0 && access(value, F_OK) != 0)
        usleep(10000);
    while (*step == '-' && block_count > 0)
        free(blocks[--block_count]);
}

int main(int argc, char **argv)
{
    const char *name = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");
    long rank = name ? strtol(name, NULL, 10) : 0;

    for (int i = 1; i < argc; i++) {
        char *rest;
        long only = strtol(argv[i], &rest, 10);

        if (*rest != ':' || only == rank)
            take_step(*rest == ':' ? rest + 1 : argv[i], rank);
    }
    return 0;
}
