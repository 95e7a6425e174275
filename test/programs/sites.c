/* Holds known amounts of memory at known sites, and sets the mark "full". Build it without
 * optimisation. With the argument "fork", a child shares all of it at a second mark; with "crowd",
 * there are more mappings by then than the table has room for. */
#define _GNU_SOURCE
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <memprofile.h>

#define MIB ((size_t)1 << 20)

static char grid[40 * MIB];
static void *kept[48 * MIB / 1000];
static pthread_barrier_t barrier;
static void *volatile last;

static void hold(void *block, size_t written)
{
    if (!block || block == MAP_FAILED)
        abort();
    last = memset(block, 1, written);
}

static void large_blocks(void)
{
    for (int i = 0; i < 4; i++)
        hold(malloc(8 * MIB), 8 * MIB);
}

static void tenth_touched(void)
{
    hold(malloc(200 * MIB), 20 * MIB);
}

static void only_read(void)
{
    volatile char *block = calloc(64, MIB);

    for (size_t i = 0; i < 64 * MIB; i += 4096)
        (void)block[i];
}

static void small_blocks(void)
{
    for (size_t i = 0; i < 64 * MIB / 1000; i++)
        hold(malloc(1000), 1000);
}

static void vast_mapping(void)
{
    hold(mmap(NULL, MIB * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE,
              -1, 0),
         12 * MIB);
}

static void half_unmapped(void)
{
    hold(mmap(NULL, 16 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
         16 * MIB);
    munmap((char *)last + 4 * MIB, 8 * MIB);
}

static void segment(void)
{
    int fd = memfd_create("halo", 0);

    if (ftruncate(fd, 6 * MIB) < 0)
        abort();
    hold(mmap(NULL, 6 * MIB, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0), 6 * MIB);
}

static void returned(void)
{
    hold(malloc(48 * MIB), 48 * MIB);
    free(last);
}

static void freed_but_kept(void)
{
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        hold(kept[i] = malloc(1000), 1000);
}

static void *worker(void *unused)
{
    char deep[4 * MIB];

    hold(deep, sizeof deep);
    freed_but_kept();
    /* A block above them keeps glibc from giving them back. */
    hold(malloc(1000), 1000);
    for (size_t i = 0; i < sizeof kept / sizeof *kept; i++)
        free(kept[i]);
    pthread_barrier_wait(&barrier);
    pthread_barrier_wait(&barrier);
    return unused;
}

static void mark_with_a_fork(void)
{
    pid_t child = fork();

    if (child == 0) {
        memprofile_mark("forked");
        _exit(0);
    }
    waitpid(child, NULL, 0);
}

static void mark_with_a_crowd(void)
{
    for (int i = 0; i < 10000; i++)
        hold(mmap(NULL, 4 * MIB, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0),
             0);
    memprofile_mark("crowded");
}

int main(int argc, char **argv)
{
    pthread_attr_t attributes;
    pthread_t thread;

    /* A huge page would round up what is touched. */
    prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
    hold(grid, 10 * MIB);
    large_blocks();
    tenth_touched();
    only_read();
    small_blocks();
    vast_mapping();
    half_unmapped();
    segment();
    returned();
    pthread_barrier_init(&barrier, NULL, 2);
    pthread_attr_init(&attributes);
    pthread_attr_setstacksize(&attributes, 8 * MIB);
    pthread_create(&thread, &attributes, worker, NULL);
    pthread_barrier_wait(&barrier);
    memprofile_mark("full");
    if (argc > 1 && strcmp(argv[1], "fork") == 0)
        mark_with_a_fork();
    if (argc > 1 && strcmp(argv[1], "crowd") == 0)
        mark_with_a_crowd();
    pthread_barrier_wait(&barrier);
    return pthread_join(thread, NULL);
}
