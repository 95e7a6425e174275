/* The launcher's tables of jobs and processes. These calls wait for the daemon's event loop, so
 * only our own thread makes them. They give up, with nothing, when the daemon shuts down. */
#ifndef TRANSPORT_PMIX_TABLES_H
#define TRANSPORT_PMIX_TABLES_H

#include <sys/types.h>

#include "base/arena.h"

struct table_row {
    int32_t rank;
    pid_t pid;  /* 0 if it has not been started */
    bool ended; /* its pid may by now be another process's */
    const char *host;
    const char *program; /* as the launcher was given it; may be NULL */
};

struct listing {
    struct arena arena;
    const char *jobs; /* their namespaces, with commas between; NULL if there are none */
    struct table_row *rows;
    size_t row_count;
};

/* Each fills a listing for the caller to release, and returns false if there was no answer. */
bool tables_jobs(struct listing *listing);
bool tables_daemons(struct listing *listing);
bool tables_local_ranks(const char *job, struct listing *listing);
void listing_release(struct listing *listing);

/* From any thread: end the wait in progress and refuse later ones. */
void tables_shut(void);

#endif
