/* libmemprofile.so: the application's end of a mark. */
#include <errno.h>
#include <pthread.h>
#include <string.h>

#include "base/text.h"
#include "rank/rank_protocol.h"
#include "record/entry.h"

#pragma GCC visibility push(default)
#include "memprofile.h"
void memprofile_mark_(const char *name, size_t length);
#pragma GCC visibility pop

enum {
    LONGEST_NAME = 200,
    EARLY_CALLS = 8 /* may come before the sampler listens, so it is tried again */
};

static struct {
    pthread_mutex_t lock;
    bool looked;
    char socket_name[SOCKET_NAME_SIZE]; /* empty if nobody is profiling */
    uint64_t names[MAX_MARKS + 1];      /* hashes, one for each call */
    size_t calls;
    uint64_t refused[MAX_MARKS + 1]; /* series, one at most for each call */
    size_t refused_count;
} state = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool was_refused(uint64_t series)
{
    for (size_t i = 0; i < state.refused_count; i++)
        if (state.refused[i] == series)
            return true;
    return false;
}

/* Which call with this name it is, from 1; 0 if there is nothing to do. The call past the limit
 * still goes out, so that the user is told. */
static int32_t count_call(const char *name, size_t length,
                          char socket_name[static SOCKET_NAME_SIZE])
{
    int32_t occurrence = 0;

    pthread_mutex_lock(&state.lock);
    if (!state.looked)
        rank_socket_name_of_sampler(state.socket_name);
    state.looked = true;
    memcpy(socket_name, state.socket_name, SOCKET_NAME_SIZE);
    if (*socket_name && state.calls < COUNT_OF(state.names) &&
        !was_refused(mark_series(name, length))) {
        uint64_t hash = state.names[state.calls++] = text_hash(TEXT_HASH_START, name, length);

        for (size_t i = 0; i < state.calls; i++)
            occurrence += state.names[i] == hash;
    }
    pthread_mutex_unlock(&state.lock);
    return occurrence;
}

static void mark(const char *name, size_t length)
{
    char socket_name[SOCKET_NAME_SIZE];
    int saved = errno;

    /* Reports take this name for one of memprofile's own snapshots, so it loses its brackets. */
    if (length == strlen(MARK_NEAR_PEAK) && memcmp(name, MARK_NEAR_PEAK, length) == 0) {
        name++;
        length -= 2;
    }
    if (length > LONGEST_NAME)
        for (length = LONGEST_NAME; length > 0 && (name[length] & 0xc0) == 0x80;)
            length--;
    int32_t occurrence = count_call(name, length, socket_name);
    if (occurrence) {
        struct rank_request request = {.kind = REQUEST_MARK, .count = occurrence};
        char refusal;

        memcpy(request.text, name, length);
        ssize_t replied = rank_request_send(socket_name, &request, MARK_WAIT_MS, &refusal, 1);
        bool is_gone = replied < 0 && errno == ECONNREFUSED;

        pthread_mutex_lock(&state.lock);
        if (is_gone && state.calls > EARLY_CALLS)
            *state.socket_name = '\0';
        if (replied > 0)
            state.refused[state.refused_count++] = mark_series(name, length);
        pthread_mutex_unlock(&state.lock);
    }
    errno = saved;
}

void memprofile_mark(const char *name)
{
    mark(name ? name : "", name ? strnlen(name, LONGEST_NAME + 1) : 0);
}

/* Fortran passes the length after the other arguments, as an int in older compilers, and pads with
 * blanks. */
void memprofile_mark_(const char *name, size_t length)
{
    length = strnlen(name, (uint32_t)length);
    while (length > 0 && name[length - 1] == ' ')
        length--;
    mark(name, length);
}
