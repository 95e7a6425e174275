#include "transport/tcp/event_loop.h"

#include <sys/resource.h>

#include "base/clock.h"
#include "base/timer.h"

enum {
    STOPPING_PERIOD_MS = 20,
    IDLE_PERIOD_MS = 200
};

static void on_wakeup(evutil_socket_t fd, short what, void *station)
{
    (void)fd, (void)what;
    station_run(station);
}

int station_start(struct station *station, struct event_base *base, const struct site_setup *setup,
                  void (*after_run)(void *context))
{
    station->sampler = sampler_create(setup);
    if (!station->sampler)
        return -1;
    station->after_run = after_run;
    station->context = setup->context;
    station->wakeup =
        must(event_new(base, sampler_fd(station->sampler), EV_READ, on_wakeup, station));
    timer_start(station->wakeup, 0);
    return 0;
}

void station_raise_file_limit(void)
{
    struct rlimit files;

    if (getrlimit(RLIMIT_NOFILE, &files) == 0)
        setrlimit(RLIMIT_NOFILE, &(struct rlimit){files.rlim_max, files.rlim_max});
}

void station_release(struct station *station)
{
    timer_free(station->wakeup);
    sampler_destroy(station->sampler);
}

void station_run(struct station *station)
{
    int64_t next = sampler_run(station->sampler);

    timer_start(station->wakeup,
                min64(next - now_ms(), station->stopping ? STOPPING_PERIOD_MS : IDLE_PERIOD_MS));
    if (station->after_run)
        station->after_run(station->context);
    sampler_release_callers(station->sampler);
}

void station_obey(struct station *station, const struct order *order)
{
    /* Ranks may be waiting at the door to join. */
    sampler_run(station->sampler);
    sampler_obey(station->sampler, order);
    station->stopping |= order->kind == ORDER_STOP;
    timer_start(station->wakeup, 0);
}

bool station_has_processes(const struct station *station)
{
    struct roster *roster = &sampler_site(station->sampler)->roster;

    for (size_t i = 0; i < roster->count; i++) {
        /* A sampler that only takes snapshots does not look by itself. */
        if (!roster->ranks[i]->watched)
            roster_count(roster, roster->ranks[i]);
        if (roster->ranks[i]->tree.count > 0)
            return true;
    }
    return false;
}
