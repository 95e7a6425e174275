/* old-pmix, for Open MPI 4 with PMIx 3.2 to 4.2.0. Nothing public says which PMIx a launcher is
 * about to load, and such a PMIx has no call that tells a server its own name. */
#ifndef TRANSPORT_PMIX_WORKAROUNDS_OLD_PMIX_H
#define TRANSPORT_PMIX_WORKAROUNDS_OLD_PMIX_H

#include <pmix_common.h>

#include "base/common.h"

/* In Open MPI 4, before it has started PMIx: whether that will be an old one. */
bool old_pmix_is_coming(void);

/* Once an old PMIx is up: its server's name, or NULL. */
const pmix_proc_t *old_pmix_own_name(void);

#endif
