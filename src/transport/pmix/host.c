#include "transport/pmix/host.h"

#include <pmix.h>
#include <poll.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "launchers/openmpi_inside.h"
#include "record/wire.h"
#include "transport/pmix/mailbox.h"
#include "transport/pmix/workarounds/job_ending.h"
#include "transport/pmix/workarounds/old_pmix.h"

#define ORDER_KEY "memprofile.order"
enum {
    ORDER_EVENT = PMIX_EXTERNAL_ERR_BASE - 6370
};

/* The arguments of a call in progress, which the host may read until it calls back. */
struct call {
    pmix_info_t info[4];
    found_handler *handler;
    void *context;
    char *keys[2];
    char bytes[];
};

static pmix_proc_t self;
static _Atomic bool broadcasting;

static bool read_old_name(void)
{
    while (!PMIx_Initialized()) {
        if (mailbox_is_closed())
            return false;
        poll(NULL, 0, 1);
    }
    const pmix_proc_t *name = old_pmix_own_name();
    if (name)
        self = *name;
    return name != NULL;
}

static bool ask_name(void)
{
    pmix_value_t *value = NULL;
    pmix_status_t status;

    while ((status = PMIx_Get(NULL, PMIX_PROCID, NULL, 0, &value)) == PMIX_ERR_INIT &&
           !mailbox_is_closed())
        poll(NULL, 0, 1);
    if (status != PMIX_SUCCESS || !value || value->type != PMIX_PROC)
        return false;
    self = *value->data.proc;
    free(value->data.proc);
    free(value);
    return true;
}

bool host_connect(void)
{
    bool named =
        openmpi_pmix_age(PMIx_Get_version()) == PMIX_AGE_OLD ? read_old_name() : ask_name();

    return named && pmix_host_server.query && pmix_host_server.publish && pmix_host_server.lookup &&
           pmix_host_server.job_control;
}

const pmix_proc_t *host_self(void)
{
    return &self;
}

pmix_info_t host_info(const char *key, pmix_data_type_t type)
{
    pmix_info_t info = {.value.type = type};

    snprintf(info.key, sizeof info.key, "%s", key);
    return info;
}

static pmix_info_t flag_info(const char *key)
{
    pmix_info_t info = host_info(key, PMIX_BOOL);

    info.value.data.flag = true;
    return info;
}

/* A call whose first info carries a copy of the message. */
static struct call *call_with(const char *key, const void *message, size_t length)
{
    struct call *call = calloc(1, sizeof *call + length);

    if (!call)
        return NULL;
    memcpy(call->bytes, message, length);
    call->info[0] = host_info(key, PMIX_BYTE_OBJECT);
    call->info[0].value.data.bo = (pmix_byte_object_t){call->bytes, length};
    return call;
}

static void free_call(pmix_status_t status, void *call)
{
    (void)status;
    free(call);
}

static bool is_message(const pmix_value_t *value)
{
    return value->type == PMIX_BYTE_OBJECT && value->data.bo.size > 0 &&
           value->data.bo.size <= WIRE_FRAME_HEADER + WIRE_MAX_MESSAGE;
}

static void on_order(size_t handler, pmix_status_t status, const pmix_proc_t *source,
                     pmix_info_t info[], size_t info_count, pmix_info_t results[],
                     size_t result_count, pmix_event_notification_cbfunc_fn_t done, void *context)
{
    (void)handler, (void)status, (void)results, (void)result_count;
    /* Ranks can raise events too, and only the launcher gives orders. */
    bool from_daemon = source && strncmp(source->nspace, self.nspace, sizeof self.nspace) == 0;
    for (size_t i = 0; from_daemon && i < info_count; i++)
        if (strcmp(info[i].key, ORDER_KEY) == 0 && is_message(&info[i].value))
            mailbox_post(MAIL_ORDER, info[i].value.data.bo.bytes, info[i].value.data.bo.size);
    if (done)
        done(PMIX_EVENT_ACTION_COMPLETE, NULL, 0, NULL, NULL, context);
}

static void on_registered(pmix_status_t status, size_t handler, void *context)
{
    (void)status, (void)handler, (void)context;
}

void host_listen(void)
{
    static pmix_status_t code = ORDER_EVENT;

    PMIx_Register_event_handler(&code, 1, NULL, 0, on_order, on_registered, NULL);
}

void host_broadcast(const void *message, size_t length)
{
    struct call *call = call_with(ORDER_KEY, message, length);

    if (!call)
        return;
    call->info[1] = flag_info(PMIX_EVENT_NON_DEFAULT);
    call->info[2] = flag_info(PMIX_EVENT_DO_NOT_CACHE);
    broadcasting = true;
    if (PMIx_Notify_event(ORDER_EVENT, &self, PMIX_RANGE_GLOBAL, call->info, 3, free_call, call) !=
        PMIX_SUCCESS)
        free(call);
    broadcasting = false;
}

bool host_is_broadcasting(void)
{
    return broadcasting;
}

/* Both ends must agree on the user, and only the global range is sure to stay in the launcher. */
static void set_scope(pmix_info_t info[static 2])
{
    info[0] = host_info(PMIX_USERID, PMIX_UINT32);
    info[0].value.data.uint32 = geteuid();
    info[1] = host_info(PMIX_RANGE, PMIX_DATA_RANGE);
    info[1].value.data.range = PMIX_RANGE_GLOBAL;
}

static void on_published(pmix_status_t status, void *call)
{
    free_call(status, call);
    mailbox_post(MAIL_DELIVERED, NULL, 0);
}

bool host_publish(const char *key, const void *message, size_t length, bool confirms)
{
    struct call *call = call_with(key, message, length);

    if (!call)
        return false;
    set_scope(&call->info[1]);
    call->info[3] = host_info(PMIX_PERSISTENCE, PMIX_PERSIST);
    call->info[3].value.data.persist = PMIX_PERSIST_FIRST_READ;
    if (pmix_host_server.publish(&self, call->info, 4, confirms ? on_published : free_call, call) ==
        PMIX_SUCCESS)
        return true;
    free(call);
    return false;
}

/* PRRTE calls a found key a partial success, so the status says little. */
static void on_found(pmix_status_t status, pmix_pdata_t data[], size_t count, void *context)
{
    struct call *call = context;
    struct found found = {.is_absent = status == PMIX_ERR_NOT_FOUND};

    if (count > 0 && is_message(&data[0].value))
        found = (struct found){.count = count,
                               .bytes = data[0].value.data.bo.bytes,
                               .length = data[0].value.data.bo.size};
    call->handler(call->context, &found);
    free(call);
}

bool host_lookup(const char *key, bool waits, found_handler *handler, void *context)
{
    struct call *call = calloc(1, sizeof *call + strlen(key) + 1);

    if (!call)
        return false;
    call->handler = handler;
    call->context = context;
    call->keys[0] = memcpy(call->bytes, key, strlen(key) + 1);
    set_scope(call->info);
    /* The launchers take the flag's presence for true. */
    call->info[2] = flag_info(PMIX_WAIT);
    if (pmix_host_server.lookup(&self, call->keys, call->info, waits ? 3 : 2, on_found, call) ==
        PMIX_SUCCESS)
        return true;
    free(call);
    return false;
}

static void on_terminated(pmix_status_t status, pmix_info_t *info, size_t count, void *context,
                          pmix_release_cbfunc_t release, void *release_context)
{
    (void)status, (void)info, (void)count, (void)context;
    if (release)
        release(release_context);
}

void host_terminate(void)
{
    static pmix_info_t terminate;

    quiet_termination_begin();
    terminate = flag_info(PMIX_JOB_CTRL_TERMINATE);
    pmix_host_server.job_control(&self, NULL, 0, &terminate, 1, on_terminated, NULL);
}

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
void tables_ask(const char *key, const char *job, struct listing *listing)
{
    *listing = (struct listing){0};
    pthread_mutex_lock(&pending.lock);
    bool asked = !pending.shut;
    pending.listing = asked ? listing : NULL;
    pthread_mutex_unlock(&pending.lock);
    if (!asked)
        return;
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
    pending.listing = NULL;
    pthread_mutex_unlock(&pending.lock);
}

void tables_shut(void)
{
    pthread_mutex_lock(&pending.lock);
    pending.shut = true;
    pthread_cond_signal(&pending.changed);
    pthread_mutex_unlock(&pending.lock);
}
