/* Which frames of a named stack are shown, and whose its memory is. */
#include "unit.h"

#include "analysis/stacks/origin.h"
#include "base/alloc.h"
#include "base/buffer.h"

#define APP "@/home/u/app"
#define LIBC "@/usr/lib/libc.so.6"
#define MPI "@/opt/mpi/lib/libmpi.so.40.30.4"
#define OURS "@/opt/lib/memprofile/libmemprofile-stacks.so"
#define START ";" LIBC ";__libc_start_main" LIBC

/* "FUNCTION@MODULE;...", innermost first; either part may be left out. The frames point into it. */
static size_t parse(char *text, struct frame *frames)
{
    size_t count = 0;

    for (char *module; (module = strsep(&text, ";"));) {
        const char *function = strsep(&module, "@");

        frames[count++] = (struct frame){.function = *function ? function : NULL,
                                         .module = module,
                                         .file = !module && *function != '[' ? "script.py" : NULL};
    }
    return count;
}

static void only_the_programs_frames_are_kept(void **state UNUSED)
{
    static const char *const cases[][2] = {
        {"malloc" OURS ";grow" APP ";main" APP START ";_start" APP, "grow main "},
        {"a" APP ";b" APP START ";" APP, "a b "},
        {"operator new[]@/lib/libstdc++.so.6;Mesh::Mesh" APP, "Mesh::Mesh "},
        {"operator new@/lib/libstdc++.so.6;std::__new_allocator<int>::allocate" APP ";f" APP, "f "},
        {"@/lib/libjemalloc.so.2;" OURS ";f" APP, "f "},
        {"strdup" LIBC ";worker" APP ";start_thread" LIBC ";clone3" LIBC, "strdup worker "},
        {"malloc_pool" APP ";allocate" APP, "malloc_pool allocate "},
        {"malloc;<module>", "malloc <module> "},
        {"_dl_start@/lib/ld-linux-x86-64.so.2", "_dl_start "},
        {"malloc" LIBC, "malloc "},
        {"malloc" OURS, ""},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = xstrdup(cases[i][0]);
        struct frame frames[16];
        struct buffer kept = {0};
        size_t count = call_stack_trim(frames, parse(text, frames));

        for (size_t j = 0; j < count; j++)
            buffer_printf(&kept, "%s ", frames[j].function ? frames[j].function : "?");
        assert_string_equal(buffer_text(&kept), cases[i][1]);
        buffer_release(&kept);
        free(text);
    }
}

static void memory_is_mpis_unless_a_callback_asked(void **state UNUSED)
{
    static const struct {
        bool of_mpi;
        enum site_kind kind;
        const char *frames;
    } cases[] = {
        {false, SITE_HEAP, "grow" APP ";main" APP},
        {false, SITE_HEAP, "@/home/u/libmpi_helpers.so;main" APP},
        {false, SITE_HEAP, "MPI_Send" APP ";main" APP},
        {false, SITE_HEAP, "@/usr/lib/libhwloc.so.15;main" APP},
        {true, SITE_HEAP, "PMPI_Init" MPI ";main" APP},
        {true, SITE_HEAP, "strdup" LIBC ";@/spack/x/lib/libhwloc.so.15;" MPI ";main" APP ";" LIBC},
        {true, SITE_HEAP, "@/opt/mpi/lib/libnew.so.1;" MPI ";main" APP},
        {true, SITE_HEAP, "@/usr/lib/libnew.so.1;" MPI ";main" APP},
        {true, SITE_HEAP, "@/usr/lib/libpmix.so.2;@/usr/lib/libevent_core-2.1.so.7"},
        {true, SITE_MMAP, "@/x/libucs.so.0;@/x/libuct.so.0"},
        {true, SITE_HEAP, "helper" APP ";PMPI_Init" APP ";main" APP},
        {false, SITE_HEAP, "my_sum" APP ";PMPI_Reduce" MPI ";main" APP},
        {false, SITE_HEAP, "strdup" LIBC ";my_sum@/home/u/libmine.so;" MPI ";main" APP},
        {false, SITE_HEAP, "@/usr/lib/libpetsc.so;" MPI ";@/usr/lib/libpetsc.so;main" APP},
        {false, SITE_HEAP, "reducer;" MPI ";<module>"},
        {true, SITE_HEAP, "PMPI_Comm_dup" MPI ";my_copy" APP ";" MPI ";main" APP},
        {true, SITE_HEAP, "[unloaded or generated code];" MPI ";main" APP},
        {true, SITE_STATIC, "ompi_mpi_comm_world" MPI},
        {false, SITE_STATIC, "mesh::cells" APP},
        {true, SITE_FILE, "libmpi.so" MPI},
        {false, SITE_FILE, "libc.so" LIBC},
        {true, SITE_SHARED, "vader_segment.*"},
        {true, SITE_SHARED, "mpich_shar_*"},
        {false, SITE_SHARED, "my_table"},
    };

    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char *text = xstrdup(cases[i].frames);
        struct frame frames[16];
        bool of_mpi = call_stack_is_of_mpi(cases[i].kind, frames, parse(text, frames));

        if (of_mpi != cases[i].of_mpi)
            print_error("wrong owner of %s\n", cases[i].frames);
        assert_int_equal(of_mpi, cases[i].of_mpi);
        free(text);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(only_the_programs_frames_are_kept),
        cmocka_unit_test(memory_is_mpis_unless_a_callback_asked),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
