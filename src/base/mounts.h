/* This process's mount table. Reading it asks no file system, so it cannot hang. */
#ifndef BASE_MOUNTS_H
#define BASE_MOUNTS_H

#include "base/common.h"

/* The texts last only for the visit. */
struct mount {
    const char *device; /* MAJOR:MINOR */
    const char *root;   /* the folder of the file system that is mounted */
    const char *point;
    const char *options;
    const char *type;
    const char *type_options;
};

/* `root` is put before the table's path, and may be NULL. Returns -1 if it cannot be opened. */
int mounts_each(const char *root, void (*visit)(void *context, const struct mount *mount),
                void *context);

#endif
