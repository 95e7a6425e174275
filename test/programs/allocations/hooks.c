/* An MPI program that checks that Open MPI and UCX still hear of memory that is unmapped. */
#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <string.h>
#include <sys/mman.h>

#include "own_table.h"

enum {
    UCM_EVENT_VM_UNMAPPED = 1 << 17
};

struct ucm_range {
    char *start;
    size_t size;
};

static char *volatile watched;
static volatile bool heard;

static void on_release(char *start, size_t size, void *unused, bool from_allocator)
{
    (void)unused, (void)from_allocator;
    heard |= start <= watched && watched < start + size;
}

static void on_unmapped(int event, struct ucm_range *range, void *unused)
{
    (void)event;
    on_release(range->start, range->size, unused, false);
}

SITE void release_both_ways(void)
{
    own_table();
    heard = false;
    watched = malloc(64 * MIB);
    CHECK(held_by(__func__) == 64 * MIB);
    free(watched);
    CHECK(heard);
    watched = mmap(NULL, MIB, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    heard = false;
    CHECK(held_by(__func__) == MIB);
    munmap(watched, MIB);
    CHECK(heard && held_by(__func__) == 0);
    watched = NULL;
}

static void *find(void *library, const char *name)
{
    void *symbol = dlsym(library, name);

    CHECK(symbol);
    return symbol;
}

int main(int argc, char **argv)
{
    if (argc > 1 && strcmp(argv[1], "ucx") == 0) {
        int (*set_handler)(int, int, void *, void *) =
            find(dlopen("libucs.so.0", RTLD_NOW), "ucm_set_event_handler");

        CHECK(set_handler(UCM_EVENT_VM_UNMAPPED, 0, on_unmapped, NULL) == 0);
        release_both_ways();
        return 0;
    }
    MPI_Init(&argc, &argv);
    /* As a registration cache does. */
    int (*open_framework)(void *, int) = find(RTLD_DEFAULT, "mca_base_framework_open");
    int (*register_release)(void *, void *) = find(RTLD_DEFAULT, "opal_mem_hooks_register_release");
    CHECK(open_framework(find(RTLD_DEFAULT, "opal_memory_base_framework"), 0) == 0);
    CHECK(register_release(on_release, NULL) == 0);
    release_both_ways();
    return MPI_Finalize();
}
