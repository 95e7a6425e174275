/* A site's record of a job is in parts, each written by one node. This sorts them into jobs, and
 * merges those of one attempt into one record. Running out of memory is fatal. */
#ifndef RECORD_PARTS_H
#define RECORD_PARTS_H

#include <sys/types.h>

#include "record/record.h"

/* Strings are interned, and not NULL. */
struct part {
    const char *path;
    uid_t owner;
    const char *job;
    const char *hosts; /* all those of its attempt */
    const char *host;  /* its own, by the scheduler's name */
    int32_t restart;
    int64_t started_ms;
};

/* A zeroed struct is empty. */
struct part_list {
    struct part *parts;
    size_t count;
    size_t merged; /* those before this are done with */
    struct arena arena;
};

/* Its name, or else its number. Each is looked up once, as that may take a directory server. */
const char *owner_name(uid_t owner);

/* Open a file that was listed as a regular one of this owner. Its path may lead elsewhere by now,
 * and is then refused. Returns -1 with an error that names no file. */
int open_listed(const char *path, uid_t owner, struct error *error);

/* Read the start of an open file, without moving in it. Returns 1 if it is a part, which is added,
 * and 0 if it is none. It is refused if it names another user than its owner, unless that is root
 * or we are: those may be copies. */
int part_list_add(struct part_list *list, int fd, const char *path, uid_t owner,
                  struct error *error);

/* Merge the next attempt into an empty record, and return its first part; NULL after the last. A
 * job's attempts come in the order of their start, and parts of two owners are never merged. A host
 * without a part, or whose part has neither an end nor a writer, becomes a gap. */
const struct part *part_list_merge(struct part_list *list, struct record *record);
void part_list_release(struct part_list *list);

/* Move the times in a node's entry to another clock. Those of its totals stay from `earliest`. */
void entry_shift_times(struct entry *entry, int64_t offset_ms, int64_t earliest_ms);

#endif
