#include "base/hostlist.h"

#include <stdio.h>
#include <string.h>

#include "base/text.h"

enum step_result {
    GO_ON,
    STOPPED,
    MALFORMED
};

struct expansion {
    hostlist_visitor *visit;
    void *context;
    size_t count;
    char name[256];
};

/* Expand the text from `at` to `end` after the first `used` bytes of the name. Each level of
 * recursion adds a byte to the name, which bounds it. */
static enum step_result expand(struct expansion *state, size_t used, const char *at,
                               const char *end)
{
    for (; at < end && *at != '[' && *at != ':'; at++) {
        if (used + 1 >= sizeof state->name)
            return MALFORMED;
        state->name[used++] = *at;
    }
    if (at == end || *at == ':') {
        state->name[used] = '\0';
        if (++state->count > HOSTLIST_MAX)
            return MALFORMED;
        return used == 0 || state->visit(state->context, state->name) ? GO_ON : STOPPED;
    }
    const char *close = memchr(at, ']', (size_t)(end - at));
    while (close && (*at == '[' || *at == ',') && used + 10 < sizeof state->name) {
        const char *start = ++at;
        long first = text_take_number(&at), last = first;
        int width = (int)(at - start);

        if (*at == '-') {
            at++;
            last = text_take_number(&at);
        }
        if (first == UNKNOWN || last < first)
            return MALFORMED;
        for (long number = first; number <= last; number++) {
            int added =
                snprintf(state->name + used, sizeof state->name - used, "%0*ld", width, number);
            enum step_result result = expand(state, used + (size_t)added, close + 1, end);

            if (result != GO_ON)
                return result;
        }
    }
    return at == close ? GO_ON : MALFORMED;
}

int hostlist_each(const char *list, hostlist_visitor *visit, void *context)
{
    struct expansion state = {.visit = visit, .context = context};

    while (*list) {
        const char *end = list;

        for (bool inside = false; *end && (inside || *end != ','); end++)
            inside = *end == '[' || (inside && *end != ']');
        enum step_result result = expand(&state, 0, list, end);
        if (result != GO_ON)
            return result == STOPPED ? 0 : -1;
        list = end + (*end == ',');
    }
    return 0;
}

static bool add_host(void *hosts, const char *host)
{
    return words_add(hosts, "%s", host);
}

int hostlist_expand(const char *list, struct words *hosts)
{
    return hostlist_each(list, add_host, hosts);
}

size_t host_short_length(const char *host)
{
    bool is_address = !host[strspn(host, "0123456789.")];
    return is_address ? strlen(host) : strcspn(host, ".");
}
