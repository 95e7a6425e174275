/* How a sampler is to behave in the process that it lives in. Its transport decides. */
#ifndef SAMPLER_POLICY_H
#define SAMPLER_POLICY_H

#include "base/common.h"

/* Who sends SIGTERM to each rank's process group, when the job is ordered to end. */
enum term_sender {
    TERM_BY_SAMPLER,
    TERM_BY_SIGNALLED_LAUNCHER, /* if the order says that it was signalled; else the sampler */
    TERM_BY_LAUNCHER,
};

enum {
    /* Where each message leaves memory behind in a launcher: under 2 MiB a day. */
    COSTLY_MESSAGE_ALLOWANCE = 1,
    /* Where it leaves nothing, the allowance only bounds the record. */
    CHEAP_MESSAGE_ALLOWANCE = 8,
};

enum {
    /* Another program needs several for each rank, and must never run out because of us. */
    GUEST_DESCRIPTOR_DIVISOR = 8,
    OWN_DESCRIPTOR_DIVISOR = 3,
};

struct sampler_policy {
    int message_allowance;  /* for timelines, as a multiple of the smallest */
    bool thins_timelines;   /* as the allowance runs down */
    int descriptor_divisor; /* each user of descriptors may hold the process's limit over this */
    enum term_sender term_sender;
    bool freezes_over_limit;  /* ranks are kept stopped until the launcher's SIGTERM has come */
    bool reports_own_pss;     /* the process is there only to sample, so its memory is our cost */
    bool shares_thread;       /* not all of the thread's CPU time is the sampler's */
    bool reaps_ranks;         /* they are children of the process */
    bool peaks_omit_children; /* a peak that a rank reports as it exits is of one process */
    bool is_visitor;          /* it came after the job began, and never signals it */
};

#endif
