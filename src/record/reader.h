/* Reading a record into the model, from a file or a pipe: at once, or while it is written. */
#ifndef RECORD_READER_H
#define RECORD_READER_H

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

/* The same for an open file; `name` is for messages. */
int record_read(struct record *record, int fd, const char *name, struct error *error);

/* For a record that comes in pieces. Start it zeroed but for `record`, and `fd` unless it is fed.
 * Its errors name no file. */
struct record_reader {
    struct record *record;
    int fd;
    const char *path; /* of `fd`, if it is followed for long; may be NULL */
    bool (*adapt)(void *context, struct entry *entry); /* may change each, or drop it with false */
    void *context;
    bool awaits_outcome; /* its writer may add one after its end */
    struct buffer line;  /* what has come of the next one */
    struct arena scratch;
    size_t lines;
    size_t damaged;
    bool is_file;
    bool behind;     /* the last call ran out of time before it ran out of lines */
    bool closed;     /* no more will come */
    int64_t read_ms; /* when bytes last came */
    bool has_rested; /* the end of the file has been reached */
    bool has_grown;  /* since then */
    bool has_locked; /* its writer has been seen by its lock */
};

/* Open `path`, or standard input for "-". The caller closes it. */
int record_open(const char *path, struct error *error);

/* Add every line that these bytes complete. */
int record_reader_feed(struct record_reader *reader, const char *bytes, size_t length,
                       struct error *error);

/* No more will come, so what is left is a last line. */
int record_reader_finish(struct record_reader *reader, struct error *error);

/* Add the lines that have come, until `deadline_ms` at the latest, and set the record's `running`.
 * It may still lack its run. Only without a deadline, which is NEVER, does it wait for a pipe. */
int record_reader_follow(struct record_reader *reader, int64_t deadline_ms, struct error *error);

/* Add all the lines, and finish unless the file is still being written. */
int record_reader_read(struct record_reader *reader, struct error *error);
void record_reader_release(struct record_reader *reader);

/* Add a gap in the timelines. */
void record_lose_host(struct record *record, const char *host, int64_t time_ms, const char *cause);

/* For a record of parts, once all that there are have been read: name the hosts that have none. */
void record_close_parts(struct record *record);

#endif
