/* The PSS of ranges in this process, with the kernel's scan and as on kernels without it. */
#include "unit.h"

#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "proc/pagemap.h"

#define SIZE (32 * MIB)

struct search {
    uint64_t address;
    struct region found;
};

static void find_region(void *context, const struct region *region)
{
    struct search *search = context;

    if (region->start <= search->address && search->address < region->end)
        search->found = *region;
}

/* A mapping of its own, aligned for huge pages, between two that allow no access. */
static char *reserve(int64_t size, int advice)
{
    char *room = mmap(NULL, (size_t)(size + 8 * MIB), PROT_NONE,
                      MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

    assert_ptr_not_equal(room, MAP_FAILED);
    char *start = room + 4 * MIB - (uintptr_t)room % (2 * MIB);
    assert_int_equal(mprotect(start, (size_t)size, PROT_READ | PROT_WRITE), 0);
    madvise(start, (size_t)size, advice);
    return start;
}

/* With `may_scan` or not, as the kernel allows; `scanned` says which it was. */
static int64_t pss_of(const char *start, int64_t size, bool may_scan, bool *scanned)
{
    struct procfs fs = {0};
    struct search search = {.address = (uintptr_t)start};
    struct pagemap map;

    assert_int_equal(maps_each(&fs, getpid(), find_region, &search), 0);
    pagemap_open(&map, &fs, getpid(), 0);
    map.can_scan = may_scan;
    int64_t pss = pagemap_pss(&map, &search.found, search.address, search.address + (uint64_t)size);
    *scanned = map.can_scan;
    pagemap_close(&map);
    procfs_release(&fs);
    return pss;
}

static void assert_pss(const char *start, int64_t size, int64_t expected)
{
    bool scanned;

    assert_int_equal(pss_of(start, size, true, &scanned), expected);
    assert_int_equal(pss_of(start, size, false, &scanned), expected);
}

static void read_all(const volatile char *start, int64_t size)
{
    for (int64_t i = 0; i < size; i += 4 * KIB)
        assert_int_equal(start[i], 0);
}

static void only_written_bytes_count(void **state UNUSED)
{
    static const int advice[] = {MADV_NOHUGEPAGE, MADV_HUGEPAGE};

    for (size_t i = 0; i < COUNT_OF(advice); i++) {
        char *start = reserve(SIZE, advice[i]);

        memset(start + 2 * MIB, 1, 4 * MIB);
        read_all(start + 6 * MIB, 6 * MIB);
        memset(start + 28 * MIB, 1, 2 * MIB);
        assert_pss(start, 14 * MIB, 4 * MIB);
        assert_pss(start + 3 * MIB, 26 * MIB, 4 * MIB);
        assert_pss(start + 2 * MIB - 10, 110, 100);
        assert_pss(start + 8 * MIB, 100, 0);
        munmap(start, SIZE);
    }
}

static void more_runs_than_one_scan_returns(void **state UNUSED)
{
    int64_t page = sysconf(_SC_PAGESIZE);
    char *start = reserve(4096 * page, MADV_NOHUGEPAGE);

    for (int64_t i = 0; i < 4096; i += 2)
        start[i * page] = 1;
    assert_pss(start, 2000 * page, 1000 * page);
    munmap(start, (size_t)(4096 * page));
}

static void a_fork_has_half_until_a_page_is_written(void **state UNUSED)
{
    char *start = reserve(SIZE, MADV_NOHUGEPAGE);
    int gate[2];
    char byte;

    memset(start, 1, 8 * MIB);
    assert_int_equal(pipe(gate), 0);
    pid_t child = fork();
    close(gate[child ? 0 : 1]);
    if (child == 0)
        _exit((int)read(gate[0], &byte, 1));
    memset(start, 2, 2 * MIB);
    assert_pss(start, 2 * MIB, 2 * MIB);
    assert_pss(start + 2 * MIB, 4 * MIB, 2 * MIB);
    assert_pss(start, SIZE, 5 * MIB);
    close(gate[1]);
    assert_int_equal(waitpid(child, NULL, 0), child);
    munmap(start, SIZE);
}

static void a_vast_reservation_is_not_read(void **state UNUSED)
{
    char *start = reserve(TIB, MADV_NOHUGEPAGE);
    bool scanned;

    memset(start + GIB, 1, MIB);
    assert_pss(start + MIB, TIB - 2 * MIB, MIB);
    assert_int_equal(pss_of(start, TIB / 2, false, &scanned), UNKNOWN);
    int64_t pss = pss_of(start, TIB / 2, true, &scanned);
    assert_int_equal(pss, scanned ? MIB : UNKNOWN);
    munmap(start, TIB);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_written_bytes_count),
        cmocka_unit_test(more_runs_than_one_scan_returns),
        cmocka_unit_test(a_fork_has_half_until_a_page_is_written),
        cmocka_unit_test(a_vast_reservation_is_not_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
