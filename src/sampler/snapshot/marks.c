#include "sampler/snapshot/marks.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sampler/snapshot/reading.h"

/* Ranks tend to call together, and one message can serve them all. A mark's splits are kept for
 * its late callers until this many newer marks have come. */
enum {
    GATHER_MS = 10,
    DETAILS_KEPT = 4
};

struct node_mark {
    const char *name;
    int32_t occurrence;
    int32_t round; /* UNKNOWN until the collector has named it */
    bool read;
    bool released;
    struct detail detail;
};

struct caller {
    size_t mark;
    struct rank *rank;
    int socket;
    int64_t since_ms;
    bool read;
};

void marks_release(struct marks *marks)
{
    for (size_t i = 0; i < marks->caller_count; i++)
        close(marks->callers[i].socket);
    for (size_t i = 0; i < marks->count; i++)
        detail_release(&marks->all[i].detail);
    free(marks->callers);
    free(marks->all);
    arena_release(&marks->names);
}

/* `round` is UNKNOWN for a caller. A later step can use a name again, under another round. */
static struct node_mark *find_or_add(struct marks *marks, const char *name, int32_t occurrence,
                                     int32_t round)
{
    if (marks->count >= 2 * MAX_MARKS || !(name = arena_text(&marks->names, name)))
        return NULL;
    for (size_t i = marks->count; i-- > 0;) {
        struct node_mark *mark = &marks->all[i];

        if (mark->name == name && mark->occurrence == occurrence &&
            (round == UNKNOWN || mark->round == UNKNOWN || mark->round == round))
            return mark;
    }
    struct node_mark *mark = APPEND(marks->all, marks->count);
    if (mark)
        *mark = (struct node_mark){.name = name, .occurrence = occurrence, .round = UNKNOWN};
    if (marks->count > DETAILS_KEPT)
        detail_release(&marks->all[marks->count - DETAILS_KEPT - 1].detail);
    return mark;
}

void marks_take_request(struct marks *marks, struct local_node *local,
                        const struct rank_request *request, pid_t caller, int socket)
{
    if (!rank_list_owner(&local->rank_list, caller)) {
        local_node_find_ranks(local);
        rank_list_discover(&local->rank_list, true);
    }
    struct rank *rank = rank_list_owner(&local->rank_list, caller);
    struct node_mark *mark =
        rank && (int64_t)marks->caller_count < local_node_spare_descriptors(local)
            ? find_or_add(marks, request->text, request->count, UNKNOWN)
            : NULL;
    struct caller *slot = mark ? APPEND(marks->callers, marks->caller_count) : NULL;

    if (slot)
        *slot = (struct caller){(size_t)(mark - marks->all), rank, socket, now_ms(), false};
    else
        close(socket);
}

struct selection {
    const struct marks *marks;
    size_t mark;
};

static bool is_unread_caller(void *context, const struct rank *rank)
{
    const struct selection *selection = context;

    for (size_t i = 0; i < selection->marks->caller_count; i++) {
        const struct caller *caller = &selection->marks->callers[i];

        if (caller->rank == rank && caller->mark == selection->mark && !caller->read)
            return true;
    }
    return false;
}

static void read_mark(struct marks *marks, struct local_node *local, size_t index)
{
    struct node_mark *mark = &marks->all[index];
    struct selection selection = {marks, index};
    struct reading_request request = {UNKNOWN,
                                      mark->name,
                                      mark->occurrence,
                                      &mark->detail,
                                      mark->read ? is_unread_caller : NULL,
                                      &selection};
    /* Without the others' splits, a new reading would leave parts that do not add up. */
    bool stale =
        mark->read && local->setup.sampling.mappings && index + DETAILS_KEPT < marks->count;

    if (!stale)
        reading_send(local, &request);
    mark->read = true;
    for (size_t i = 0; i < marks->caller_count; i++)
        marks->callers[i].read |= marks->callers[i].mark == index;
}

void marks_obey(struct marks *marks, struct local_node *local, const struct order *order)
{
    struct node_mark *mark = find_or_add(marks, order->mark, order->occurrence, order->round);

    if (!mark)
        return;
    mark->round = order->round;
    if (order->kind == ORDER_RELEASE)
        mark->released = true;
    else if (!mark->read)
        read_mark(marks, local, (size_t)(mark - marks->all));
}

int64_t marks_run(struct marks *marks, struct local_node *local)
{
    int64_t next = NEVER;
    size_t kept = 0;

    for (size_t i = 0; i < marks->caller_count; i++) {
        const struct caller *caller = &marks->callers[i];

        if (!caller->read && (marks->caller_count >= local->rank_list.count ||
                              now_ms() >= caller->since_ms + GATHER_MS))
            read_mark(marks, local, caller->mark);
    }
    for (size_t i = 0; i < marks->caller_count; i++) {
        const struct caller *caller = &marks->callers[i];

        if (caller->read && (marks->all[caller->mark].released || local->is_cut_off ||
                             now_ms() >= caller->since_ms + MARK_WAIT_MS)) {
            close(caller->socket);
            continue;
        }
        next = min64(next, caller->since_ms + (caller->read ? MARK_WAIT_MS : GATHER_MS));
        marks->callers[kept++] = *caller;
    }
    marks->caller_count = kept;
    return next;
}
