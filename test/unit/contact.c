/* A run's credentials, on its way through the environment and the private file. */
#include "unit.h"

#include <ftw.h>
#include <sys/stat.h>
#include <unistd.h>

#include "launchers/variables.h"
#include "transport/tcp/credentials.h"

static char home[64];

static int remove_one(const char *path, const struct stat *status UNUSED, int kind UNUSED,
                      struct FTW *place UNUSED)
{
    return remove(path);
}

static int use_home(const char *path)
{
    unsetenv(CREDENTIALS_VARIABLE);
    unsetenv(CREDENTIALS_FILE_VARIABLE);
    return path ? setenv("HOME", path, 1) : -1;
}

static int make_home(void **state UNUSED)
{
    /* Brackets are special in a pattern, and ordinary in a folder's name. */
    snprintf(home, sizeof home, "/tmp/contact [1].XXXXXX");
    return use_home(mkdtemp(home));
}

static int remove_home(void **state UNUSED)
{
    return nftw(home, remove_one, 8, FTW_DEPTH | FTW_PHYS);
}

static struct credentials example(void)
{
    struct sampling sampling = {.watch = true, .interval_ms = 100, .timeout_ms = 30000};
    struct credentials credentials;

    assert_int_equal(credentials_create(&credentials, &sampling, NULL), 0);
    snprintf(credentials.addresses[0], ADDRESS_SIZE, "127.0.0.1:4000");
    snprintf(credentials.addresses[1], ADDRESS_SIZE, "[::1]:4000");
    credentials.address_count = 2;
    return credentials;
}

static void assert_loads(const struct credentials *expected)
{
    struct credentials loaded;

    assert_int_equal(credentials_load(&loaded, NULL), 0);
    assert_string_equal(loaded.run, expected->run);
    assert_string_equal(loaded.host, expected->host);
    assert_memory_equal(loaded.secret, expected->secret, SECRET_SIZE);
    assert_int_equal(loaded.sampling.timeout_ms, expected->sampling.timeout_ms);
    assert_int_equal(loaded.address_count, expected->address_count);
    assert_memory_equal(loaded.addresses, expected->addresses, sizeof loaded.addresses);
}

static void travels_in_the_environment(void **state UNUSED)
{
    struct credentials credentials = example();
    struct credentials other = example();

    assert_memory_not_equal(credentials.secret, other.secret, SECRET_SIZE);
    setenv(CREDENTIALS_VARIABLE, credentials_text(&credentials), 1);
    assert_loads(&credentials);
}

static void refuses_bad_credentials(void **state UNUSED)
{
    static const char *const cases[] = {"", "run", "run,00,x,6e31,127.0.0.1:1", ",,,"};
    struct credentials credentials;
    struct error error;

    setenv(CREDENTIALS_FILE_VARIABLE, "/no/such", 1);
    assert_int_equal(credentials_load(&credentials, &error), -1);
    assert_contains(error.text, "/no/such: No such file");
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        setenv(CREDENTIALS_VARIABLE, cases[i], 1);
        assert_int_equal(credentials_load(&credentials, &error), -1);
        assert_contains(error.text, "another version");
    }
}

static void finds_the_only_file(void **state UNUSED)
{
    struct credentials first = example();
    struct credentials second = example();
    struct error error;
    struct stat status;

    assert_null(credentials_find_file(&error));
    assert_contains(error.text, "no 'memprofile run'");
    char *saved = credentials_save(&first, NULL);
    char *found = credentials_find_file(NULL);
    assert_non_null(found);
    assert_string_equal(found, saved);
    assert_int_equal(stat(found, &status), 0);
    assert_int_equal(status.st_mode & ALLPERMS, 0600);
    setenv(CREDENTIALS_FILE_VARIABLE, found, 1);
    assert_loads(&first);
    free(credentials_save(&second, NULL));
    assert_null(credentials_find_file(&error));
    assert_contains(error.text, "several runs");
    free(saved);
    free(found);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(travels_in_the_environment, make_home, remove_home),
        cmocka_unit_test_setup_teardown(refuses_bad_credentials, make_home, remove_home),
        cmocka_unit_test_setup_teardown(finds_the_only_file, make_home, remove_home),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
