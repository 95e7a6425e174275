/* The record of a live run: its model, and the files that were asked for. */
#ifndef COLLECTOR_RECORD_OUTPUT_H
#define COLLECTOR_RECORD_OUTPUT_H

#include <stdio.h>

#include "record/record.h"
#include "record/settings.h"

enum {
    FILE_OWN, /* the user's */
    FILE_SPOOL,
    FILE_COUNT
};

struct record_file {
    FILE *stream;          /* NULL if there is none, or after a write failed */
    char buffer[64 * KIB]; /* so that a full node's line is one write */
    const char *prefix;    /* of the path, in messages */
    const char *path;
};

struct record_output {
    struct record record;
    struct record_file files[FILE_COUNT];
    const char *part;  /* for a node's part of a job, the step in its file's name */
    bool is_named;     /* the spool's file has its last name */
    int64_t launch_ms; /* the job's launch on our clock */
};

/* Start a zeroed struct with the run's entry. Under a spool, a file that cannot be written is
 * only said, unless that leaves the profile without a use. */
int record_output_open(struct record_output *output, const struct settings *settings,
                       const struct run *run, struct error *error);
void record_output_close(struct record_output *output);

/* Add to the model and the files. An entry that record_add refuses is dropped, and false is
 * returned. */
bool record_output_add(struct record_output *output, const struct entry *entry);

/* Push what was added to the files. A failure is said once, and the run goes on without that file.
 */
void record_output_flush(struct record_output *output);

/* Record something that the user should know; the closing report prints it. */
void record_output_note(struct record_output *output, const char *format, ...) PRINTF_LIKE(2, 3);

/* Time since the job's launch. */
int64_t record_output_now(const struct record_output *output);

#endif
