/* The records below a folder: its regular files named *.jsonl. Other users may be writing there, so
 * no symlink below it is followed, and nothing is waited for. Running out of memory is fatal. */
#ifndef RECORD_FOLDER_H
#define RECORD_FOLDER_H

#include <sys/types.h>

#include "record/record.h"

enum {
    FOLDER_MAX_DEPTH = 32,
    FOLDER_MAX_RECORDS = 1000000 /* of one owner */
};

/* What each is given lasts only for the call. */
struct folder_visitor {
    void (*record)(void *context, const char *path, uid_t owner, const struct record *record);
    void (*unread)(void *context, const char *message); /* of a file or folder: "PATH: CAUSE" */
    void *context;
};

bool is_folder(const char *path);

/* Standard input, "-", is our own. */
uid_t file_owner(const char *path);

/* Read them one at a time, in no order, with progress on a terminal. The parts of a job's
 * attempt make one record, with the path of the first. What has another name is added
 * to `passed_over`. An owner of too many has none read, and is told as unread. It fails only if the
 * folder itself cannot be read. */
int folder_read(const char *path, const struct folder_visitor *visitor, size_t *passed_over,
                struct error *error);

#endif
