/* What Slurm reserved on a host, from a rank's variables. */
#include "unit.h"

#include <unistd.h>

#include "launchers/launcher.h"

static void set(const char *name, const char *value)
{
    assert_int_equal(value ? setenv(name, value, 1) : unsetenv(name), 0);
}

static void reads_the_variables(void **state UNUSED)
{
    static const struct {
        const char *per_node, *per_cpu, *host, *step_cpus;
        int64_t bytes;
    } cases[] = {
        {NULL, NULL, "n1", "2", UNKNOWN},       {"0", NULL, "n1", "2", UNKNOWN},
        {"much", NULL, "n1", "2", UNKNOWN},     {"4096", NULL, "n1", "2", 4096 * MIB},
        {NULL, "100", "n1", "2", 800 * MIB},    {NULL, "100", "n2", "2", 800 * MIB},
        {NULL, "100", "n3", "2", 400 * MIB},    {NULL, "100", "gpu", "2", 1600 * MIB},
        {NULL, "100", "other", "2", 200 * MIB}, {NULL, "100", NULL, NULL, UNKNOWN},
    };

    set("SLURM_JOB_NODELIST", "n[1-3],gpu");
    set("SLURM_JOB_CPUS_PER_NODE", "8(x2),4,16");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        set("SLURM_MEM_PER_NODE", cases[i].per_node);
        set("SLURM_MEM_PER_CPU", cases[i].per_cpu);
        set("SLURMD_NODENAME", cases[i].host);
        set("SLURM_CPUS_ON_NODE", cases[i].step_cpus);
        assert_int_equal(launcher_reserved_bytes(environ), cases[i].bytes);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(reads_the_variables)};

    return cmocka_run_group_tests(tests, NULL, NULL);
}
