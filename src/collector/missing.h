/* Naming the hosts and ranks that should have reported and did not. */
#ifndef COLLECTOR_MISSING_H
#define COLLECTOR_MISSING_H

#include "collector/peers.h"
#include "collector/record_output.h"

/* The likely causes, which only the transport knows. */
struct excuses {
    const char *never_spoke;   /* a host */
    const char *fell_silent;   /* a host */
    const char *absent_ranks;  /* on hosts that answered, or on hosts unknown */
    const char *failed_launch; /* the same, if the job failed and no rank was seen; may be NULL */
};

/* A command that should have brought ranks and did not. */
struct unseen {
    const char *command; /* NULL if there is none */
    const char *cause;   /* NULL if nothing is known beyond the excuses */
};

/* Among the commands that run now, or with `ever` among all. */
typedef struct unseen unseen_finder(void *context, bool ever);

/* Zero it, then set the fields down to `context`. */
struct rollcall {
    struct journal *journal;
    const struct peers *peers;
    struct excuses excuses;
    unseen_finder *find_unseen; /* may be NULL */
    void *context;
    bool expects_ranks;        /* of some step other than STEP_COMMAND */
    struct reading *farewells; /* of nodes that left: their ranks have ended and are not missed */
    size_t farewell_count;
};

void rollcall_release(struct rollcall *rollcall);

/* The steps other than STEP_COMMAND. */
size_t rollcall_launched_steps(const struct rollcall *rollcall);

/* Whether ranks were expected and not one step has been heard of. */
bool rollcall_saw_no_launch(const struct rollcall *rollcall);

/* Record a gap for everything that a snapshot lacks. */
void rollcall_snapshot(struct rollcall *rollcall, int32_t round);

/* The same for every mark. That waits for the end of the run, as ranks can reach a mark late. */
void rollcall_marks(struct rollcall *rollcall);

/* The same for the timelines, at the end of the run. */
void rollcall_timelines(struct rollcall *rollcall);

#endif
