/* Writing a record: JSON Lines, one entry a line, so that one cut short still opens. */
#ifndef RECORD_WRITER_H
#define RECORD_WRITER_H

#include <stdio.h>

#include "record/entry.h"

/* Create the file. A record already there is first renamed to PATH.1, PATH.2 or the next that is
 * free, and `kept_as` gets that name, to be freed; otherwise it gets NULL. */
FILE *record_create(const char *path, char **kept_as, struct error *error);

/* Let record_has_writer see this process, until it closes the file. record_create does so itself.
 */
void record_mark_writer(int fd);

/* Whether another process still has this file from record_create. False is no proof that none has:
 * some file systems have no locks, or keep them to one host. */
bool record_has_writer(int fd);

/* Write one line. The caller flushes and checks the stream. */
void record_write(FILE *out, const struct entry *entry);

#endif
