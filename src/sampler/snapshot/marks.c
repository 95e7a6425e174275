#include "sampler/snapshot/marks.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "sampler/snapshot/reading.h"

/* A mark's splits are kept for its late callers until this many newer marks have come. */
enum {
    DETAILS_KEPT = 4
};

struct node_mark {
    struct node_mark *older;
    size_t number; /* from 1, in the order of their coming */
    const char *name;
    int32_t occurrence;
    int32_t round; /* UNKNOWN until the collector has named it */
    bool read;
    bool released;
    uint64_t series;
    struct detail detail;
};

struct caller {
    struct node_mark *mark;
    struct rank *rank;
    int socket;
    int64_t since_ms;
    bool read;
};

void marks_release(struct marks *marks)
{
    for (size_t i = 0; i < marks->caller_count; i++)
        close(marks->callers[i].socket);
    for (struct node_mark *mark = marks->newest; mark; mark = mark->older)
        detail_release(&mark->detail);
    free(marks->callers);
    arena_release(&marks->arena);
}

static bool refuses_series(const struct marks *marks, uint64_t series)
{
    for (size_t i = 0; i < marks->refused_count; i++)
        if (marks->refused[i] == series)
            return true;
    return false;
}

/* A mark that the collector has taken is still read for its late callers. */
static bool is_refused(const struct marks *marks, const struct node_mark *mark)
{
    return mark->round == UNKNOWN && (marks->refuses_all || refuses_series(marks, mark->series) ||
                                      (marks->refused_count > 0 && mark->occurrence > 1));
}

static void obey_refusal(struct marks *marks, const struct order *order)
{
    uint64_t series = mark_series(order->mark, strlen(order->mark));

    if (!refuses_series(marks, series) &&
        ARENA_APPEND(&marks->arena, marks->refused, marks->refused_count))
        marks->refused[marks->refused_count - 1] = series;
    marks->refuses_all |= order->occurrence == UNKNOWN;
}

/* NULL if it is new and refused. `round` is UNKNOWN for a caller. A later step can use a name
 * again, under another round. */
static struct node_mark *find_or_add(struct marks *marks, const char *name, int32_t occurrence,
                                     int32_t round)
{
    struct node_mark *mark;

    for (mark = marks->newest; mark; mark = mark->older)
        if (strcmp(mark->name, name) == 0 && mark->occurrence == occurrence &&
            (round == UNKNOWN || mark->round == UNKNOWN || mark->round == round))
            return mark;
    struct node_mark added = {marks->newest, marks->count + 1,
                              NULL,          occurrence,
                              round,         .series = mark_series(name, strlen(name))};
    if (marks->count >= 2 * MAX_MARKS || is_refused(marks, &added) ||
        !(added.name = arena_text(&marks->arena, name)) ||
        !(mark = arena_alloc(&marks->arena, 1, sizeof *mark)))
        return NULL;
    *mark = added;
    marks->count++;
    for (struct node_mark *old = mark; old; old = old->older)
        if (old->number + DETAILS_KEPT == marks->count)
            detail_release(&old->detail);
    return marks->newest = mark;
}

/* The caller then sends no more of that series. */
static void turn_away(int socket)
{
    send(socket, "", 1, MSG_NOSIGNAL | MSG_DONTWAIT);
    close(socket);
}

void marks_take_request(struct marks *marks, struct local_node *local,
                        const struct rank_request *request, pid_t caller, int socket)
{
    struct rank *rank = local_node_owner(local, caller);
    bool can_wait = rank && (int64_t)marks->caller_count < local_node_spare_descriptors(local);
    struct node_mark *mark =
        can_wait ? find_or_add(marks, request->text, request->count, UNKNOWN) : NULL;
    struct caller *slot = mark ? APPEND(marks->callers, marks->caller_count) : NULL;

    if (slot)
        *slot = (struct caller){mark, rank, socket, now_ms(), false};
    else if (can_wait)
        turn_away(socket);
    else
        close(socket);
}

static void read_mark(struct marks *marks, struct local_node *local, struct node_mark *mark)
{
    /* Without the others' splits, a new reading would leave parts that do not add up. */
    bool stale =
        mark->read && local->setup.sampling.mappings && mark->number + DETAILS_KEPT <= marks->count;

    FOR_EACH_RANK (rank, &local->rank_list)
        rank->is_late_caller = false;
    for (size_t i = 0; i < marks->caller_count; i++) {
        struct caller *caller = &marks->callers[i];

        caller->rank->is_late_caller |= caller->mark == mark && !caller->read;
        caller->read |= caller->mark == mark;
    }
    if (!stale)
        reading_send(local, &(struct reading_request){UNKNOWN, mark->name, mark->occurrence,
                                                      &mark->detail, mark->read});
    mark->read = true;
}

void marks_obey(struct marks *marks, struct local_node *local, const struct order *order)
{
    if (order->round == UNKNOWN) {
        obey_refusal(marks, order);
        return;
    }
    struct node_mark *mark = find_or_add(marks, order->mark, order->occurrence, order->round);

    if (!mark)
        return;
    mark->round = order->round;
    if (order->kind == ORDER_RELEASE)
        mark->released = true;
    else if (!mark->read)
        read_mark(marks, local, mark);
}

int64_t marks_run(struct marks *marks, struct local_node *local)
{
    int64_t next = NEVER;
    size_t kept = 0;

    for (size_t i = 0; i < marks->caller_count; i++) {
        const struct caller *caller = &marks->callers[i];

        if (!caller->read && !is_refused(marks, caller->mark) &&
            (marks->caller_count >= local->rank_list.count ||
             now_ms() >= caller->since_ms + MARK_GATHER_MS))
            read_mark(marks, local, caller->mark);
    }
    for (size_t i = 0; i < marks->caller_count; i++) {
        const struct caller *caller = &marks->callers[i];

        if (is_refused(marks, caller->mark)) {
            turn_away(caller->socket);
            continue;
        }
        if (caller->read && (caller->mark->released || local->is_cut_off ||
                             now_ms() >= caller->since_ms + MARK_WAIT_MS)) {
            close(caller->socket);
            continue;
        }
        next = min64(next, caller->since_ms + (caller->read ? MARK_WAIT_MS : MARK_GATHER_MS));
        marks->callers[kept++] = *caller;
    }
    marks->caller_count = kept;
    return next;
}
