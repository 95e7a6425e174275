/* Naming the hosts and ranks that should have reported and did not. */
#ifndef COLLECTOR_MISSING_H
#define COLLECTOR_MISSING_H

#include "collector/peers.h"
#include "collector/record_output.h"

/* The likely causes, which only the transport knows. */
struct causes {
    const char *never_spoke;   /* a host */
    const char *fell_silent;   /* a host */
    const char *absent_ranks;  /* on hosts that answered, or on hosts unknown */
    const char *failed_launch; /* the same, if the job failed and no rank was seen; may be NULL */
};

/* A command that should have brought ranks and did not. */
struct unseen {
    const char *command; /* NULL if there is none */
    const char *cause;   /* NULL if nothing is known beyond the transport's causes */
};

/* Among the commands that run now, or with `ever` among all. */
typedef struct unseen unseen_finder(void *context, bool ever);

/* Zero it, then set the fields down to `context`. */
struct missing {
    struct record_output *output;
    const struct peers *peers;
    struct causes causes;
    unseen_finder *find_unseen; /* may be NULL */
    void *context;
    bool expects_ranks;        /* of some step other than STEP_COMMAND */
    struct finished *finished; /* of nodes that left: their ranks have ended and are not missed */
    size_t finished_count;
};

/* Whether ranks were expected and not one step has been heard of. */
bool missing_saw_no_launch(const struct missing *missing);

/* Record a gap for everything that a snapshot lacks. */
void missing_snapshot(struct missing *missing, int32_t round);

/* The same for every mark. That waits for the end of the run, as ranks can reach a mark late. */
void missing_marks(struct missing *missing);

/* The same for the timelines, at the end of the run. */
void missing_timelines(struct missing *missing);

#endif
