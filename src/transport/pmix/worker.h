/* Our one thread inside a daemon or the launcher. All reading and waiting happens there, so the
 * host's event loop is never held up. */
#ifndef TRANSPORT_PMIX_WORKER_H
#define TRANSPORT_PMIX_WORKER_H

#include "record/settings.h"

/* `collector` is the socket to the collector in the launcher, and -1 in a daemon. */
int worker_start(const struct sampling *sampling, int collector, struct error *error);

/* Let it send what it still has, and wait for it, but not for long. A caller that holds PMIx's
 * lock does not wait for a thread that needs it, and calls again once it has let go. */
void worker_stop(bool holds_pmix_lock);

#endif
