/* Hosts and ranks gathered by what there is to say about them, so that a thousand with one cause
 * make one sentence: "Missing       3 hosts (n2, n7, n10): no answer within 30 s". */
#ifndef VIEW_REPORT_REMARKS_H
#define VIEW_REPORT_REMARKS_H

#include "base/keyed_list.h"
#include "view/document.h"

/* Topics are told apart by their pointers, as a record's strings are interned. Like every string
 * given here, these must last until remarks_finish. */
struct topic {
    const char *label;
    const char *cause; /* may be NULL */
    const char *step;  /* its label; NULL if it goes without saying */
};

/* A zeroed struct is empty. */
struct remarks {
    struct keyed_list by_topic;
    const char *step_word; /* if not NULL, it goes before each step */
};

/* `host` and `ranks`, a list such as "4-7", may be NULL to name nothing. */
void remarks_add_host(struct remarks *remarks, const struct topic *topic, const char *host);
void remarks_add_ranks(struct remarks *remarks, const struct topic *topic, const char *ranks);
void remarks_add_rank(struct remarks *remarks, const struct topic *topic, int32_t rank);

/* Add a notice for each, and release them. Unless `in_full`, each label gets a few sentences, of a
 * few names each. */
void remarks_finish(struct remarks *remarks, struct document *document, enum tone tone,
                    bool in_full);

#endif
