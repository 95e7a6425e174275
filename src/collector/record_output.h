/* The record of a live run: its model, and its file if one was asked for. */
#ifndef COLLECTOR_RECORD_OUTPUT_H
#define COLLECTOR_RECORD_OUTPUT_H

#include <stdio.h>

#include "record/record.h"

struct record_output {
    struct record record;
    FILE *file;                 /* NULL if there is none, or after a write failed */
    char file_buffer[64 * KIB]; /* so that a full node's line is one write */
    const char *path;
    int64_t launch_ms; /* the job's launch on our clock */
};

/* Start a zeroed struct with the run's entry. `path` may be NULL. */
int record_output_open(struct record_output *output, const char *path, const struct run *run,
                       struct error *error);
void record_output_close(struct record_output *output);

/* Add to the model and the file. Strings must live in the record's arena. An entry that
 * the model refuses is dropped, and false is returned. */
bool record_output_add(struct record_output *output, const struct entry *entry);

/* Push what was added to the file. A failure is said once, and the run goes on without the file. */
void record_output_flush(struct record_output *output);

/* A copy of `text`, which may be NULL, in the record's arena. */
const char *record_output_text(struct record_output *output, const char *text);

/* Record something that the user should know; the closing report prints it. */
void record_output_note(struct record_output *output, const char *format, ...) PRINTF_LIKE(2, 3);

/* Time since the job's launch. */
int64_t record_output_now(const struct record_output *output);

#endif
