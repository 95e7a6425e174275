/* Joining a pipe as a writer, on the real kernel. */
#include "unit.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include "proc/pipe.h"

static int join(int fd)
{
    struct procfs fs = {0};
    int writer = pipe_join(&fs, getpid(), fd);

    procfs_release(&fs);
    return writer;
}

static bool has_ended(int reader)
{
    struct pollfd wait = {.fd = reader, .events = POLLIN};

    return poll(&wait, 1, 0) == 1 && (wait.revents & POLLHUP);
}

static void keeps_our_pipe_open(void **state UNUSED)
{
    int ends[2];

    assert_int_equal(pipe(ends), 0);
    int writer = join(ends[1]);
    assert_true(writer >= 0);
    assert_int_equal(fcntl(writer, F_GETFD), FD_CLOEXEC);
    close(ends[1]);
    assert_false(has_ended(ends[0]));
    close(writer);
    assert_true(has_ended(ends[0]));
    close(ends[0]);
}

static void leaves_a_pipe_that_we_do_not_read(void **state UNUSED)
{
    int ends[2];
    int other[2];

    assert_int_equal(pipe(ends), 0);
    assert_int_equal(pipe(other), 0);
    close(ends[0]);
    assert_int_equal(join(ends[1]), -1);
    close(ends[1]);
    close(other[0]);
    close(other[1]);
}

static void leaves_what_is_no_pipe(void **state UNUSED)
{
    int file = open("/dev/null", O_RDONLY | O_CLOEXEC);

    assert_true(file >= 0);
    assert_int_equal(join(file), -1);
    close(file);
    assert_int_equal(join(file), -1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keeps_our_pipe_open),
        cmocka_unit_test(leaves_a_pipe_that_we_do_not_read),
        cmocka_unit_test(leaves_what_is_no_pipe),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
