/* Whole messages over a blocking socket between two of our own processes. */
#ifndef RECORD_STREAM_H
#define RECORD_STREAM_H

#include "base/buffer.h"
#include "record/entry.h"

/* All return -1 if the other end has gone, the socket's timeout has passed, or memory has run out.
 * The socket is then shut down, so that nothing follows a torn or lost message: every later call
 * fails, and the other end reads the whole messages and then the end. None raises SIGPIPE. */
int stream_send(int fd, const void *message, size_t length);
int stream_send_entry(int fd, const struct entry *entry);

/* Wait for the next message and put it in `message`, in place of what was there. */
int stream_receive(int fd, struct buffer *message);

#endif
