#include "record/stream.h"

#include <errno.h>
#include <sys/socket.h>
#include <unistd.h>

#include "record/wire.h"

static int break_off(int fd)
{
    shutdown(fd, SHUT_RDWR);
    return -1;
}

int stream_send(int fd, const void *message, size_t length)
{
    SCOPED(buffer) frame = {0};
    size_t done = 0;

    wire_add_frame(&frame, message, length);
    while (!frame.failed && done < frame.length) {
        ssize_t sent =
            TEMP_FAILURE_RETRY(send(fd, frame.data + done, frame.length - done, MSG_NOSIGNAL));

        if (sent < 0)
            break;
        done += (size_t)sent;
    }
    return done == length + WIRE_FRAME_HEADER ? 0 : break_off(fd);
}

int stream_send_entry(int fd, const struct entry *entry)
{
    SCOPED(buffer) message = {0};

    wire_encode(entry, &message);
    return message.failed ? break_off(fd) : stream_send(fd, message.data, message.length);
}

static bool receive_exactly(int fd, void *bytes, size_t length)
{
    for (size_t done = 0; done < length;) {
        ssize_t got = TEMP_FAILURE_RETRY(read(fd, (char *)bytes + done, length - done));

        if (got <= 0)
            return false;
        done += (size_t)got;
    }
    return true;
}

int stream_receive(int fd, struct buffer *message)
{
    unsigned char header[WIRE_FRAME_HEADER];

    buffer_clear(message);
    if (!receive_exactly(fd, header, sizeof header))
        return break_off(fd);
    size_t length = wire_get_length(header);
    if (length > WIRE_MAX_MESSAGE || !buffer_reserve(message, length) ||
        !receive_exactly(fd, message->data, length))
        return break_off(fd);
    message->length = length;
    message->data[length] = '\0';
    return 0;
}
