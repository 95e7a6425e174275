/* Hosts and ranks gathered by what there is to say about them, so that a thousand with one cause
 * make one sentence: "Missing       3 hosts (n2, n7, n10): no answer within 30 s". */
#ifndef VIEW_REPORT_REMARKS_H
#define VIEW_REPORT_REMARKS_H

#include "base/keyed_list.h"
#include "view/report/sections.h"

/* Topics are told apart by their pointers, as a record's strings are interned. Like every string
 * given here, these must last until remarks_finish. */
struct topic {
    const char *label;
    const char *cause; /* may be NULL */
    const char *step;  /* its label; NULL if it goes without saying */
};

/* At most one of these is set. */
struct subject {
    const char *host;
    const char *ranks; /* "4-7", or RANKS_ALL */
    int32_t rank;      /* or UNKNOWN */
};

void remarks_add(struct keyed_list *remarks, struct topic topic, struct subject subject);

/* Add a notice for each, and release them. Unless the report is in full, each label gets a few
 * sentences, of a few names each. */
void remarks_finish(struct keyed_list *remarks, struct report *report, enum tone tone);

#endif
