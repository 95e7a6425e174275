/* The record of a live run: its model, and its file if one was asked for. */
#ifndef COLLECTOR_RECORD_OUTPUT_H
#define COLLECTOR_RECORD_OUTPUT_H

#include <stdio.h>

#include "record/record.h"

struct journal {
    struct record record;
    FILE *file; /* NULL if there is none, or after a write failed */
    const char *path;
    int64_t origin_ms; /* the job's launch on our clock */
};

/* Start a zeroed journal with the run's entry. `path` may be NULL. */
int journal_open(struct journal *journal, const char *path, const struct run *run,
                 struct error *error);
void journal_close(struct journal *journal);

/* Add to the model and the file. Strings and arrays must live in the record's arena. An entry that
 * the model refuses is dropped, and false is returned. */
bool journal_add(struct journal *journal, const struct entry *entry);

/* Push what was added to the file. A failure is said once, and the run goes on without the file. */
void journal_flush(struct journal *journal);

/* A copy of `text`, which may be NULL, in the record's arena. */
const char *journal_text(struct journal *journal, const char *text);

/* Record something that the user should know; the closing report prints it. */
void journal_note(struct journal *journal, const char *format, ...) PRINTF_LIKE(2, 3);

/* Time since the job's launch. */
int64_t journal_now(const struct journal *journal);

#endif
