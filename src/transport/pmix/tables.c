#include "transport/pmix/tables.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>

#include "transport/pmix/host.h"

/* One query at a time. It is static because the host may answer after we have stopped waiting. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t changed;
    struct listing *listing; /* where the answer goes; NULL once it is there, or is not wanted */
    bool shut;
    char *keys[2];
    pmix_nspace_t job;
    pmix_info_t qualifier;
    pmix_query_t query;
} pending = {.lock = PTHREAD_MUTEX_INITIALIZER, .changed = PTHREAD_COND_INITIALIZER};

/* Open MPI 5 gives an array of pmix_proc_info_t; Open MPI 4 wraps each in a pmix_info_t. */
static const pmix_proc_info_t *row_at(const pmix_data_array_t *array, size_t index)
{
    if (array->type == PMIX_PROC_INFO)
        return (const pmix_proc_info_t *)array->array + index;
    if (array->type != PMIX_INFO)
        return NULL;
    const pmix_value_t *value = &((const pmix_info_t *)array->array)[index].value;
    return value->type == PMIX_PROC_INFO ? value->data.pinfo : NULL;
}

static void copy_rows(struct listing *listing, const pmix_data_array_t *array)
{
    listing->rows = arena_alloc(&listing->arena, array->size, sizeof *listing->rows);
    listing->row_count = 0;
    for (size_t i = 0; listing->rows && i < array->size; i++) {
        const pmix_proc_info_t *row = row_at(array, i);

        if (row && row->proc.rank <= INT32_MAX)
            listing->rows[listing->row_count++] = (struct table_row){
                (int32_t)row->proc.rank, row->pid, row->state > PMIX_PROC_STATE_UNTERMINATED,
                arena_text(&listing->arena, row->hostname),
                arena_text(&listing->arena, row->executable_name)};
    }
}

/* The status is no guide: Open MPI 4 sends good answers with -1. */
static void on_answer(pmix_status_t status, pmix_info_t *info, size_t count, void *context,
                      pmix_release_cbfunc_t release, void *release_context)
{
    (void)status, (void)context;
    pthread_mutex_lock(&pending.lock);
    for (size_t i = 0; pending.listing && info && i < count; i++) {
        const pmix_value_t *value = &info[i].value;

        if (value->type == PMIX_STRING)
            pending.listing->jobs = arena_text(&pending.listing->arena, value->data.string);
        else if (value->type == PMIX_DATA_ARRAY && value->data.darray)
            copy_rows(pending.listing, value->data.darray);
    }
    pthread_mutex_unlock(&pending.lock);
    if (release)
        release(release_context);
    pthread_mutex_lock(&pending.lock);
    pending.listing = NULL;
    pthread_cond_signal(&pending.changed);
    pthread_mutex_unlock(&pending.lock);
}

/* Straight to the host, as PMIx_Query_info would answer from a cache. */
static bool ask(const char *key, const char *job, struct listing *listing)
{
    *listing = (struct listing){0};
    pthread_mutex_lock(&pending.lock);
    bool asked = !pending.shut;
    pending.listing = asked ? listing : NULL;
    pthread_mutex_unlock(&pending.lock);
    if (!asked)
        return false;
    pending.keys[0] = (char *)key;
    pending.query = (pmix_query_t){.keys = pending.keys};
    if (job) {
        snprintf(pending.job, sizeof pending.job, "%s", job);
        pending.qualifier = host_info(PMIX_NSPACE, PMIX_STRING);
        pending.qualifier.value.data.string = pending.job;
        pending.query.qualifiers = &pending.qualifier;
        pending.query.nqual = 1;
    }
    asked = pmix_host_server.query((pmix_proc_t *)host_self(), &pending.query, 1, on_answer,
                                   NULL) == PMIX_SUCCESS;
    pthread_mutex_lock(&pending.lock);
    while (asked && pending.listing && !pending.shut)
        pthread_cond_wait(&pending.changed, &pending.lock);
    bool answered = asked && !pending.listing;
    pending.listing = NULL;
    pthread_mutex_unlock(&pending.lock);
    return answered;
}

bool tables_jobs(struct listing *listing)
{
    return ask(PMIX_QUERY_NAMESPACES, NULL, listing);
}

bool tables_daemons(struct listing *listing)
{
    return ask(PMIX_QUERY_PROC_TABLE, host_self()->nspace, listing);
}

bool tables_local_ranks(const char *job, struct listing *listing)
{
    return ask(PMIX_QUERY_LOCAL_PROC_TABLE, job, listing);
}

void listing_release(struct listing *listing)
{
    arena_release(&listing->arena);
}

void tables_shut(void)
{
    pthread_mutex_lock(&pending.lock);
    pending.shut = true;
    pthread_cond_signal(&pending.changed);
    pthread_mutex_unlock(&pending.lock);
}
