#include "transport/pmix/workarounds/memory_query.h"

#include <stdlib.h>
#include <string.h>

#include "sampler/snapshot/reading.h"
#include "transport/pmix/mailbox.h"

static pmix_server_query_fn_t daemons_query;

static pmix_status_t on_query(pmix_proc_t *asker, pmix_query_t *queries, size_t count,
                              pmix_info_cbfunc_t reply, void *context)
{
    char **keys = count == 1 ? queries[0].keys : NULL;

    if (keys && keys[0] && !keys[1] && strcmp(keys[0], PMIX_QUERY_MEMORY_USAGE) == 0 &&
        mailbox_post(MAIL_QUERY, &(struct query){reply, context}, sizeof(struct query)))
        return PMIX_SUCCESS;
    return daemons_query(asker, queries, count, reply, context);
}

void query_install(void)
{
    daemons_query = pmix_host_server.query;
    if (daemons_query)
        pmix_host_server.query = on_query;
}

/* The standard has these as floats, in units of 2^20 bytes. */
static pmix_info_t size_info(const char *key, int64_t bytes)
{
    pmix_info_t info = host_info(key, PMIX_FLOAT);

    info.value.data.fval = (float)((double)bytes / MIB);
    return info;
}

/* UNKNOWN unless every running rank could be read. */
static int64_t mean_rank(const struct reading *reading)
{
    int64_t total = 0;
    int64_t count = 0;

    for (size_t i = 0; i < reading->rank_count; i++) {
        if (reading->ranks[i].state == PROCESS_READ ||
            reading->ranks[i].state == PROCESS_UNREADABLE) {
            total = sum_known(total,
                              reading->ranks[i].problem ? UNKNOWN : reading->ranks[i].memory.pss);
            count++;
        }
    }
    return count && total != UNKNOWN ? total / count : UNKNOWN;
}

void query_answer(const struct query *query, struct local_node *local)
{
    pmix_info_t *infos = calloc(2, sizeof *infos);
    SCOPED(arena) arena = {0};
    struct reading reading;
    size_t count = 0;

    if (infos && local &&
        reading_take(local, &(struct reading_request){0}, &arena, &reading) == 0) {
        if (reading.daemon.memory.pss != UNKNOWN)
            infos[count++] = size_info(PMIX_DAEMON_MEMORY, reading.daemon.memory.pss);
        if (mean_rank(&reading) != UNKNOWN)
            infos[count++] = size_info(PMIX_CLIENT_AVG_MEMORY, mean_rank(&reading));
    }
    query->reply(count ? PMIX_SUCCESS : PMIX_ERR_NOT_FOUND, count ? infos : NULL, count,
                 query->context, free, infos);
}
