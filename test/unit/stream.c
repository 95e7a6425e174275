/* Messages between two of our processes, when one of them stops reading or writing. */
#include "unit.h"

#include <sys/socket.h>
#include <unistd.h>

#include "record/stream.h"
#include "record/wire.h"

static int ends[2];
static struct buffer message;

static int connect_ends(void **state UNUSED)
{
    const struct timeval patience = {.tv_usec = 20000};

    return socketpair(AF_UNIX, SOCK_STREAM, 0, ends) ||
           setsockopt(ends[0], SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int)) ||
           setsockopt(ends[0], SOL_SOCKET, SO_SNDTIMEO, &patience, sizeof patience) ||
           setsockopt(ends[1], SOL_SOCKET, SO_RCVTIMEO, &patience, sizeof patience);
}

static int close_ends(void **state UNUSED)
{
    buffer_release(&message);
    return close(ends[0]) || close(ends[1]);
}

static void nothing_follows_a_send_that_timed_out(void **state UNUSED)
{
    static char large[MIB];
    ssize_t got;

    assert_int_equal(stream_send(ends[0], "first", 5), 0);
    assert_int_equal(stream_send(ends[0], large, sizeof large), -1);
    assert_int_equal(stream_receive(ends[1], &message), 0);
    assert_string_equal(message.data, "first");
    while ((got = read(ends[1], large, sizeof large)) > 0)
        ;
    assert_int_equal(got, 0);
    assert_int_equal(stream_send(ends[0], "third", 5), -1);
}

static void nothing_follows_a_receive_that_timed_out(void **state UNUSED)
{
    unsigned char header[WIRE_FRAME_HEADER];

    wire_put_length(header, 100);
    assert_int_equal(write(ends[0], header, sizeof header), sizeof header);
    assert_int_equal(stream_receive(ends[1], &message), -1);
    assert_int_equal(stream_send(ends[0], "the rest", 8), -1);
    assert_int_equal(stream_receive(ends[1], &message), -1);
}

static void what_came_before_a_failed_send_can_be_read(void **state UNUSED)
{
    assert_int_equal(stream_send(ends[0], "last words", 10), 0);
    assert_int_equal(shutdown(ends[0], SHUT_RDWR), 0);
    assert_int_equal(stream_send(ends[1], "too late", 8), -1);
    assert_int_equal(stream_receive(ends[1], &message), 0);
    assert_string_equal(message.data, "last words");
}

#define CASE(test) cmocka_unit_test_setup_teardown(test, connect_ends, close_ends)

int main(void)
{
    const struct CMUnitTest tests[] = {
        CASE(nothing_follows_a_send_that_timed_out),
        CASE(nothing_follows_a_receive_that_timed_out),
        CASE(what_came_before_a_failed_send_can_be_read),
    };

    return cmocka_run_group_tests(tests, NULL, NULL);
}
