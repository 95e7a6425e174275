/* Reading a record's file into the model. */
#ifndef RECORD_READER_H
#define RECORD_READER_H

#include <stdio.h>

#include "record/record.h"

enum {
    RECORD_MAX_LINE = 32 * 1024 * 1024
};

/* Read `path`, or standard input for "-", into an empty record, which the caller releases even
 * after an error. A damaged or cut line after the first is skipped and becomes an INCIDENT_NOTE.
 * Unknown kinds of line and unknown fields are ignored. An error names the file and the cause. */
int record_load(struct record *record, const char *path, struct error *error);

/* The same for an open stream; `name` is for messages. */
int record_read(struct record *record, FILE *in, const char *name, struct error *error);

#endif
