/* marks STEP...: a program for the tests of marks, in both C and C++. The steps are:
 *
 *     +MIB       write that much more private memory
 *     -          give all of it back
 *     mark=NAME  set a mark
 *     loop=NAME  set it 100,000 times, each with its number in place of a #; print the ms taken
 *     make=FILE  make the file FILE.RANK
 *     wait=FILE  wait until FILE exists
 *
 * A step after "R:" is for rank R alone. There is no MPI, and so no barrier. */
#include <errno.h>
#include <memprofile.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static const size_t room = (size_t)4 << 30;

static long my_rank(void)
{
    const char *rank = getenv("PMIX_RANK") ? getenv("PMIX_RANK") : getenv("PMI_RANK");

    return rank ? strtol(rank, NULL, 10) : 0;
}

static int make_file(const char *stem)
{
    char path[4096];

    snprintf(path, sizeof path, "%s.%ld", stem, my_rank());
    FILE *file = fopen(path, "w");
    return file ? fclose(file) : -1;
}

static int mark_in_loop(const char *stem)
{
    int length = (int)strcspn(stem, "#");
    struct timespec start, end;
    char name[64];

    clock_gettime(CLOCK_MONOTONIC, &start);
    for (int i = 1; i <= 100000; i++) {
        snprintf(name, sizeof name, "%.*s%.0d", length, stem, stem[length] ? i : 0);
        memprofile_mark(name);
    }
    clock_gettime(CLOCK_MONOTONIC, &end);
    printf("%ld\n", (end.tv_sec - start.tv_sec) * 1000 + (end.tv_nsec - start.tv_nsec) / 1000000);
    return 0;
}

static int take_step(const char *step, char *memory, size_t *held)
{
    if (*step == '+') {
        size_t more = strtoul(step, NULL, 10) << 20;

        memset(memory + *held, 1, more);
        *held += more;
        return 0;
    }
    if (*step == '-') {
        *held = 0;
        return madvise(memory, room, MADV_DONTNEED);
    }
    if (strncmp(step, "mark=", 5) == 0) {
        errno = EDOM;
        memprofile_mark(step + 5);
        return errno == EDOM ? 0 : -1;
    }
    if (strncmp(step, "loop=", 5) == 0)
        return mark_in_loop(step + 5);
    if (strncmp(step, "make=", 5) == 0)
        return make_file(step + 5);
    if (strncmp(step, "wait=", 5) != 0)
        return -1;
    while (access(step + 5, F_OK) != 0)
        usleep(10000);
    return 0;
}

int main(int argc, char **argv)
{
    void *memory = mmap(NULL, room, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    size_t held = 0;

    if (memory == MAP_FAILED)
        return 1;
    for (int i = 1; i < argc; i++) {
        const char *step = argv[i];

        if (step[0] && step[1] == ':') {
            if (step[0] - '0' != my_rank())
                continue;
            step += 2;
        }
        if (take_step(step, (char *)memory, &held) != 0) {
            perror(step);
            return 1;
        }
    }
    return 0;
}
