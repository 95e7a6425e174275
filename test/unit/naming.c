/* Mappings as smaps shows them, and the rows that they are counted under. */
#include "machine.h"

#include "sampler/snapshot/mapping_names.h"
#include "sampler/snapshot/reading.h"

static void names_are_the_same_in_every_run(void **state UNUSED)
{
    static const struct {
        const char *path;
        bool shared;
        enum mapping_kind kind;
        const char *name;
    } cases[] = {
        {"/usr/lib/libmpi.so.40.30.4", false, MAPPING_FILE, "libmpi.so"},
        {"/usr/lib/libpsm2.so.2 (deleted)", false, MAPPING_FILE, "libpsm2.so"},
        {"/home/u/run 7/app2", false, MAPPING_FILE, "app2"},
        {"/p/lib/memprofile/libmemprofile-preload.so", false, MAPPING_PROFILER,
         "libmemprofile-preload.so"},
        {"[vdso]", false, MAPPING_FILE, "[kernel]"},
        {"[heap]", false, MAPPING_HEAP, "[heap]"},
        {"", false, MAPPING_ANONYMOUS, "[anonymous]"},
        {"/dev/zero (deleted)", true, MAPPING_SHARED, "[shared anonymous]"},
        {"/SYSV0000beef (deleted)", true, MAPPING_SHARED, "[System V segments]"},
        {"/SYSV6d700001 (deleted)", true, MAPPING_PROFILER, "[memprofile's samples]"},
        {"/dev/shm/vader_segment.tux.example.org.0.bb5a0001.3", true, MAPPING_SHARED,
         "vader_segment.*"},
        {"/dev/shm/sm_segment.tux.1000.deadbeef.0", true, MAPPING_SHARED, "sm_segment.*"},
        {"/dev/shm/solver_matrix (deleted)", true, MAPPING_SHARED, "solver_matrix"},
        {"/dev/shm/solver_QxTkzb (deleted)", true, MAPPING_SHARED, "solver_*"},
        {"/scratch/tmp_field.dat", true, MAPPING_SHARED, "tmp_field.dat"},
        {"/tmp/pmix-gds-shmem2.tux-prterun-login-b-77@1.jobdata.91", true, MAPPING_SHARED,
         "pmix-gds-*.jobdata.*"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        struct region region = {.path = cases[i].path, .shared = cases[i].shared, .writable = true};
        char name[MAPPING_NAME_SIZE];

        assert_int_equal(name_region(&region, "tux.example.org", name), cases[i].kind);
        assert_string_equal(name, cases[i].name);
    }
}

/* mkstemp() draws from letters and digits, and Python's tempfile from '_' too. */
static void any_draw_for_a_known_template_gives_one_name(void **state UNUSED)
{
    static const char *const draws[] = {"cyzuiu", "QxTkzb", "ABCDEF",
                                        "012345", "ab1cde", "ab_cdefg"};
    static const struct {
        const char *start;
        const char *name;
    } templates[] = {
        {"/dev/shm/mpich_shar_tmp", "mpich_shar_*"},
        {"/dev/shm/Intel_MPI_", "Intel_MPI_*"},
        {"/dev/shm/nccl-", "nccl-*"},
        {"/dev/shm/sem.", "sem.*"},
        {"/dev/shm/pym-4711-", "pym-*"},
        {"/tmp/tmp", "tmp*"},
    };

    for (size_t i = 0; i < COUNT_OF(templates); i++) {
        for (size_t j = 0; j < COUNT_OF(draws); j++) {
            char path[64];
            char name[MAPPING_NAME_SIZE];

            snprintf(path, sizeof path, "%s%s (deleted)", templates[i].start, draws[j]);
            name_region(&(struct region){.path = path, .shared = true}, "tux", name);
            assert_string_equal(name, templates[i].name);
        }
    }
}

static void parts_add_up_to_the_rollup(void **state UNUSED)
{
    struct local_node local = {
        .setup.sampling.mappings = true, .fs.root = machine_root, .rank_list.fs = &local.fs};
    struct detail detail = {0};
    struct arena arena = {0};
    struct reading reading;

    machine_process(&(struct fake_process){.pid = 7, .anon = 12, .file = 288, .pss = 44});
    machine_write("/proc/7/smaps",
                  "1000-2000 r-xp 0 08:01 5   /a b/libx.so.1\nPss: 20 kB\nPss_Dirty: 9 kB\n"
                  "2000-3000 rw-p 0 08:01 5   /a b/libx.so.1\nPss: 10 kB\n"
                  "5000-6000 ---p 0 00:00 0\nPss: 0 kB\n6000-9000 rw-p 0 00:00 0\nPss: 12 kB\n");
    machine_write("/proc/7/numa_maps", "1000 default file=/N3 N0=2 N1=1 kernelpagesize_kB=4\n"
                                       "6000 bind:1 huge N1=1 kernelpagesize_kB=2048\n");
    rank_list_enter(&local.rank_list, "job", 0, 7);
    assert_int_equal(
        reading_take(&local, &(struct reading_request){.detail = &detail}, &arena, &reading), 0);
    assert_int_equal(reading.ranks[0].memory.pss, 44 * KIB);
    assert_int_equal(reading.rank_mapping_count, 3);
    assert_int_equal(reading.rank_mappings[0].pss, 30 * KIB);
    assert_string_equal(reading.rank_mappings[1].name, "[thread stacks]");
    assert_string_equal(reading.rank_mappings[2].name, "[rounding]");
    assert_int_equal(reading.rank_mappings[2].pss, 2 * KIB);
    assert_int_equal(reading.ranks[0].numa_count, 2);
    assert_int_equal(reading.ranks[0].numa[1].resident_bytes, 2052 * KIB);
    detail_release(&detail);
    arena_release(&arena);
    rank_list_release(&local.rank_list);
    procfs_release(&local.fs);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(names_are_the_same_in_every_run),
        cmocka_unit_test(any_draw_for_a_known_template_gives_one_name),
        machine_test(parts_add_up_to_the_rollup),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
