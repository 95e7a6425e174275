/* How the host's threads hand work to ours. Posting never waits for our thread. */
#ifndef TRANSPORT_PMIX_MAILBOX_H
#define TRANSPORT_PMIX_MAILBOX_H

#include "base/common.h"

enum letter_kind {
    LETTER_ORDER,     /* from the launcher, in `bytes` */
    LETTER_ANSWER,    /* the next batch of `node`, in `bytes`; empty if the lookup failed */
    LETTER_DELIVERED, /* the launcher has one more of our batches */
    LETTER_QUERY,     /* a struct query, in `bytes` */
    LETTER_FINALIZED, /* a struct finalized, in `bytes` */
};

struct letter {
    struct letter *next;
    enum letter_kind kind;
    int32_t node;
    size_t length;
    _Alignas(8) char bytes[];
};

/* Returns the descriptor that is readable when there is mail, or -1. */
int mailbox_open(void);

/* Copy a letter in. False if the mailbox is closed or memory ran out. */
bool mailbox_post(enum letter_kind kind, int32_t node, const void *bytes, size_t length);

/* The oldest letter, for the caller to free; or NULL. */
struct letter *mailbox_take(void);

/* Refuse further letters and wake the reader. Letters already there can still be taken. */
void mailbox_close(void);
bool mailbox_is_closed(void);

#endif
