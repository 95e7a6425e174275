/* Whole messages as short lines of text, for both ends of a launcher's standard streams. srun
 * merges its tasks' output by lines and splits long ones, and a login may print anything first.
 *
 *     memprofile:SENDER+HEX         a part of a message
 *     memprofile:SENDER.HEX CHECK   its last part, and a hash of the whole
 *     memprofile:SENDER!HEX CHECK   the sender leaves, and this is why
 *
 * Running out of memory is fatal. */
#ifndef TRANSPORT_STDIO_LINES_H
#define TRANSPORT_STDIO_LINES_H

#include "base/buffer.h"
#include "base/keyed_list.h"

enum {
    LINE_MAX_WRITTEN = 512, /* with its newline; so a write to a pipe is never torn */
    LINE_MAX_READ = 4096,   /* of a longer line, only the end is looked at */
    LINES_MAX_SENDERS = 1 << 20,
    LINES_MAX_PENDING = 256 * 1024 * 1024, /* of all senders; for one it is WIRE_MAX_MESSAGE */
};

/* A probe leaves after so long without input, so attach sends an empty message now and then. */
#define PROBE_SILENCE_MS 60000

/* attach's name as a sender. Each probe draws its own at random. */
#define SENDER_ATTACH UINT64_C(0)

/* Append the lines of one message, which may be empty. */
void lines_add_message(struct buffer *out, uint64_t sender, const void *message, size_t length);

/* Append a sender's last line. `cause` is "" if its part of the job has ended. */
void lines_add_farewell(struct buffer *out, uint64_t sender, const char *cause);

/* Any may be NULL. None may release the reader. */
struct line_handlers {
    void (*message)(void *context, uint64_t sender, const void *bytes, size_t length);
    void (*farewell)(void *context, uint64_t sender, const char *cause);
    void (*damaged)(void *context, uint64_t sender); /* a message, or a part of one, was lost */
};

/* Zero it, then set the first two fields. There is one for each stream. */
struct line_reader {
    const struct line_handlers *handlers;
    void *context;
    struct buffer line;
    struct keyed_list messages; /* the unfinished one of each sender */
    size_t pending;
};

/* Take in the stream's next bytes, however they are cut. Text that is not ours is passed over. */
void line_reader_feed(struct line_reader *reader, const void *bytes, size_t length);
void line_reader_release(struct line_reader *reader);

#endif
