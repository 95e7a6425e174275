/* Reading a record's file into the model. */
#ifndef RECORD_READER_H
#define RECORD_READER_H

#include <stdio.h>

#include "base/buffer.h"
#include "record/record.h"

enum {
    RECORD_MAX_LINE = 32 * 1024 * 1024,
    RECORD_MAX_ABSENT_HOSTS = 65536 /* that are named */
};

/* Read `path`, or standard input for "-", into an empty record, which the caller releases even
 * after an error. A damaged or cut line after the first is skipped and becomes an INCIDENT_NOTE.
 * Unknown kinds of line and unknown fields are ignored. An error names the file and the cause.
 * If the file is still being written, the record is `running`, and half a last line is left out. */
int record_load(struct record *record, const char *path, struct error *error);

/* The same for an open stream; `name` is for messages. */
int record_read(struct record *record, FILE *in, const char *name, struct error *error);

/* For a record that comes in pieces. Start it zeroed but for `record`. Its errors name no file. */
struct record_reader {
    struct record *record;
    bool (*adapt)(void *context, struct entry *entry); /* may change each, or drop it with false */
    void *context;
    bool awaits_outcome; /* its writer may add one after its end */
    struct buffer line;  /* what has come of the next one */
    struct arena scratch;
    size_t lines;
    size_t damaged;
};

/* Add every line that these bytes complete. */
int record_reader_feed(struct record_reader *reader, const char *bytes, size_t length,
                       struct error *error);

/* No more will come, so what is left is a last line. */
int record_reader_finish(struct record_reader *reader, struct error *error);

/* Feed it a whole file, and finish it unless that is still being written. */
int record_reader_read(struct record_reader *reader, FILE *in, struct error *error);
void record_reader_release(struct record_reader *reader);

/* Add a gap in the timelines. */
void record_lose_host(struct record *record, const char *host, int64_t time_ms, const char *cause);

/* For a record of parts, once all that there are have been read: name the hosts that have none. */
void record_close_parts(struct record *record);

#endif
