#include "transport/pmix/workarounds/hold_finalize.h"

#include <stdlib.h>

#include "transport/pmix/mailbox.h"

static pmix_server_client_finalized_fn_t daemons_finalized;

void finalized_release(const struct finalized *finalized)
{
    if (finalized->release)
        finalized->release(finalized->status, finalized->context);
}

static void on_daemon_done(pmix_status_t status, void *context)
{
    struct finalized *finalized = context;

    finalized->status = status;
    if (!mailbox_post(MAIL_FINALIZED, 0, finalized, sizeof *finalized))
        finalized_release(finalized);
    free(finalized);
}

static pmix_status_t on_finalized(const pmix_proc_t *rank, void *object, pmix_op_cbfunc_t release,
                                  void *context)
{
    struct finalized *finalized = malloc(sizeof *finalized);

    if (!finalized)
        return daemons_finalized(rank, object, release, context);
    *finalized = (struct finalized){*rank, PMIX_SUCCESS, release, context};
    pmix_status_t status = daemons_finalized(rank, object, on_daemon_done, finalized);
    if (status == PMIX_SUCCESS)
        return status;
    if (status == PMIX_OPERATION_SUCCEEDED &&
        mailbox_post(MAIL_FINALIZED, 0, finalized, sizeof *finalized))
        status = PMIX_SUCCESS;
    free(finalized);
    return status;
}

void hold_finalize_install(void)
{
    daemons_finalized = pmix_host_server.client_finalized;
    if (daemons_finalized)
        pmix_host_server.client_finalized = on_finalized;
}
