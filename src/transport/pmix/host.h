/* The daemon that we are loaded into, reached through PMIx.
 *
 * One binary serves PMIx 3.2 to 6, so this uses only functions and structs that are the same in
 * all, and none of the header's macros, which are not. Answers arrive in the mailbox. */
#ifndef TRANSPORT_PMIX_HOST_H
#define TRANSPORT_PMIX_HOST_H

#include <pmix_server.h>
#include <sys/types.h>

#include "base/arena.h"
#include "base/common.h"

/* The daemon's own entry points. libpmix exports them, but no public header declares them. */
extern pmix_server_module_t pmix_host_server;

/* Wait until PMIx is up, and learn this daemon's name. False if the mailbox closed first, or the
 * host lacks something that we need. */
bool host_connect(void);
const pmix_proc_t *host_self(void);

/* An info whose value the caller completes. */
pmix_info_t host_info(const char *key, pmix_data_type_t type);

/* Daemon: have the launcher's orders posted as MAIL_ORDER. */
void host_listen(void);

/* Launcher: send an order to every daemon, over the launcher's own tree. */
void host_broadcast(const void *message, size_t length);

/* From any thread: whether that call is in progress. It needs the lock of PMIx. */
bool host_is_broadcasting(void);

/* Daemon: leave a message in the launcher, until it is first read. If it `confirms`, a
 * MAIL_DELIVERED follows. False if the host refused. */
bool host_publish(const char *key, const void *message, size_t length, bool confirms);

struct found {
    size_t count;      /* of messages under the key; 0 if the lookup failed */
    bool is_absent;    /* it failed only as there was none */
    const void *bytes; /* of one of them, valid during the call */
    size_t length;
};
typedef void found_handler(void *context, const struct found *found);

/* Launcher: take what is under a key. Unless this returns false, the host's own thread will call
 * the handler. A lookup that `waits` cannot be withdrawn. */
bool host_lookup(const char *key, bool waits, found_handler *handler, void *context);

/* Launcher: end every job and daemon, quietly. */
void host_terminate(void);

/* The launcher's tables of jobs and processes. These calls wait for the daemon's event loop, so
 * only our own thread makes them. They give up, with nothing, when the daemon shuts down. */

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

/* `key` is PMIX_QUERY_NAMESPACES, with no job, or that of a table of a job's processes. The listing
 * is empty if there was no answer. The caller releases its arena. */
void tables_ask(const char *key, const char *job, struct listing *listing);

/* From any thread: end the wait in progress and refuse later ones. */
void tables_shut(void);

#endif
