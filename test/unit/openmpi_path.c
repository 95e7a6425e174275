/* Which name a PMIx wants for the component, and the search path that gives it. */
#include "unit.h"

#include <stdlib.h>

#include "launchers/openmpi_inside.h"

static void tells_the_age_of_each_release(void **state UNUSED)
{
    static const struct {
        const char *version;
        enum pmix_age age;
    } cases[] = {
        {"", PMIX_AGE_UNSUPPORTED},
        {"3.1.5", PMIX_AGE_UNSUPPORTED},
        {"3.2.5a1", PMIX_AGE_OLD},
        {"OpenPMIx 4.1.2", PMIX_AGE_OLD},
        {"OpenPMIx 4.2.0 (PMIx Standard: 4.2, Stable ABI: 0.0)", PMIX_AGE_OLD},
        {"OpenPMIx 4.2.1rc1", PMIX_AGE_CURRENT},
        {"OpenPMIx 5.0.10", PMIX_AGE_CURRENT},
        {"OpenPMIx 10.0.0", PMIX_AGE_CURRENT},
    };

    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++)
        assert_int_equal(openmpi_pmix_age(cases[i].version), cases[i].age);
}

static void gives_back_the_users_path(void **state UNUSED)
{
    static const struct {
        const char *folder;
        enum pmix_age age;
        const char *users;
        const char *path;
    } cases[] = {
        {"/lib/memprofile/pmix", PMIX_AGE_CURRENT, NULL, "/lib/memprofile/pmix"},
        {"/lib/memprofile/pmix", PMIX_AGE_CURRENT, "/a:/b", "/lib/memprofile/pmix:/a:/b"},
        {"/lib/memprofile/pmix-old", PMIX_AGE_OLD, NULL, "/lib/memprofile/pmix-old:SYS_DEFAULT"},
        {"/lib/memprofile/pmix-old", PMIX_AGE_OLD, "/a", "/lib/memprofile/pmix-old:/a"},
    };

    setenv("HOME", "/dev/null", 1);
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        char *path = openmpi_path_with(cases[i].folder, cases[i].age, cases[i].users);

        assert_string_equal(path, cases[i].path);
        if (cases[i].users)
            assert_string_equal(openmpi_path_without(path), cases[i].users);
        else
            assert_null(openmpi_path_without(path));
        free(path);
    }
    assert_string_equal(openmpi_path_without("/opt/pmix:/b"), "/opt/pmix:/b");
    assert_null(openmpi_path_without(NULL));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(tells_the_age_of_each_release),
        cmocka_unit_test(gives_back_the_users_path),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
