/* Making a file in a folder that all users share, so that no other can read or replace it. */
#ifndef RECORD_SPOOL_FOLDER_H
#define RECORD_SPOOL_FOLDER_H

#include <limits.h>

#include "base/error.h"

/* Open a folder, for use with the *at calls. It is refused if anyone but root and this user could
 * rename what is in it, or change where its path leads. */
int spool_folder_open(const char *path, struct error *error);

/* "STEM.RANDOM.jsonl", which nobody can foresee. Returns -1 with errno set, or 0. */
int spool_folder_new_name(const char *stem, char name[static NAME_MAX + 1]);

#endif
