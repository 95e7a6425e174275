/* A process's arguments or environment, as it was started with them. */
#ifndef PROC_PROCESS_WORDS_H
#define PROC_PROCESS_WORDS_H

#include "proc/procfs.h"

/* Start it zeroed. */
struct process_words {
    struct buffer text;
    char **list;
};

/* `file` is "cmdline" or "environ". Returns a NULL-terminated list, valid until the next read or
 * the release; or NULL if the file cannot be read. */
char *const *process_words_read(struct process_words *words, struct procfs *fs, pid_t pid,
                                const char *file);
void process_words_release(struct process_words *words);

#endif
