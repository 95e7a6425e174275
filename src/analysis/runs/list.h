/* The runs of many records, and what could not be read. Running out of memory is fatal. */
#ifndef ANALYSIS_RUNS_LIST_H
#define ANALYSIS_RUNS_LIST_H

#include <sys/types.h>

#include "analysis/runs/summary.h"

/* A zeroed struct is empty. */
struct run_list {
    struct arena arena;
    struct run_summary *runs; /* in the order given, and those of a folder by name */
    size_t count;
    const char **unread; /* in the same order; each names a file or folder, and the cause */
    size_t unread_count;
    size_t passed_over;   /* files in folders that are not named as records are */
    const char *misnamed; /* the first file whose record names another user than its owner */
};

/* Anyone can write any name, so the run is that of the file's owner. The name stands only in a file
 * of root's or of our own, which may be a copy. */
void run_list_add(struct run_list *list, const char *file, uid_t owner,
                  const struct record *record);
void run_list_add_unread(struct run_list *list, const char *message);

/* What cannot be read below the folder is no error, and is kept in `unread`. */
int run_list_add_folder(struct run_list *list, const char *path, struct error *error);

/* `named`, and then the file of each run, in an array that the caller frees. */
char **run_list_files(const struct run_list *list, char *const *named, size_t named_count);
void run_list_release(struct run_list *list);

#endif
