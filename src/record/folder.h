/* The records below a folder: its regular files named *.jsonl. Other users may be writing there, so
 * no symlink below it is followed, and nothing is waited for. Running out of memory is fatal. */
#ifndef RECORD_FOLDER_H
#define RECORD_FOLDER_H

#include "record/record.h"

enum {
    FOLDER_MAX_DEPTH = 32,
    FOLDER_MAX_RECORDS = 1000000
};

/* What each is given lasts only for the call. */
struct folder_visitor {
    void (*record)(void *context, const char *path, const struct record *record);
    void (*unread)(void *context, const char *message); /* of a file or folder: "PATH: CAUSE" */
    void *context;
};

bool is_folder(const char *path);

/* Read them one at a time, in no order, with progress on a terminal. What has another name is added
 * to `passed_over`. It fails, before reading any, if the folder itself cannot be read or holds too
 * many. */
int folder_read(const char *path, const struct folder_visitor *visitor, size_t *passed_over,
                struct error *error);

#endif
