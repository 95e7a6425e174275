/* How the host's threads hand work to ours. Posting never waits for our thread. */
#ifndef TRANSPORT_PMIX_MAILBOX_H
#define TRANSPORT_PMIX_MAILBOX_H

#include "base/common.h"

enum mail_kind {
    MAIL_ORDER,     /* from the launcher, in `bytes` */
    MAIL_ANSWER,    /* a node's next batch, in `bytes`; empty if the lookup failed */
    MAIL_DELIVERED, /* the launcher has one more of our batches */
    MAIL_QUERY,     /* a struct query, in `bytes` */
    MAIL_FINALIZED, /* a struct finalized, in `bytes` */
};

struct mail {
    struct mail *next;
    enum mail_kind kind;
    size_t length;
    _Alignas(8) char bytes[];
};

/* Returns the descriptor that is readable when there is mail, or -1. */
int mailbox_open(void);

/* Copy an item in. False if the mailbox is closed or memory ran out. */
bool mailbox_post(enum mail_kind kind, const void *bytes, size_t length);

/* The oldest item, for the caller to free; or NULL. */
struct mail *mailbox_take(void);

/* Refuse further items and wake the reader. Items already there can still be taken. */
void mailbox_close(void);
bool mailbox_is_closed(void);

#endif
