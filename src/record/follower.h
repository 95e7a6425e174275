/* Reading a record while it is written, from a file or a pipe, without ever waiting for it. */
#ifndef RECORD_FOLLOWER_H
#define RECORD_FOLLOWER_H

#include "record/reader.h"

struct follower {
    struct record_reader reader;
    int fd;
    const char *path; /* of a file that we opened, else NULL */
    bool is_file;
    bool behind;     /* the last call ran out of time before it ran out of lines */
    bool closed;     /* a pipe has ended */
    int64_t read_ms; /* when bytes last came */
    bool has_rested; /* the end of the file has been reached */
    bool has_grown;  /* since then */
    bool has_locked; /* its writer has been seen by its lock */
};

/* Both fill an empty record. "-" is standard input. The follower closes `fd`. */
int follower_open(struct follower *follower, struct record *record, const char *path,
                  struct error *error);
void follower_start(struct follower *follower, struct record *record, int fd);
void follower_close(struct follower *follower);

/* Add the lines that have come, until `deadline_ms` at the latest, and set the record's `running`.
 * It may still lack its run. An error names no file. */
int follower_read(struct follower *follower, int64_t deadline_ms, struct error *error);

#endif
