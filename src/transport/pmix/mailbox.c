#include "transport/pmix/mailbox.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* Static, and never freed: the host may call back at any time until it exits. */
static struct {
    pthread_mutex_t lock;
    struct letter *first;
    struct letter *last;
    int bell;
    bool open;
} box = {.lock = PTHREAD_MUTEX_INITIALIZER, .bell = -1};

int mailbox_open(void)
{
    box.bell = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    box.open = box.bell >= 0;
    return box.bell;
}

bool mailbox_post(enum letter_kind kind, int32_t node, const void *bytes, size_t length)
{
    struct letter *letter = malloc(sizeof *letter + length);

    if (!letter)
        return false;
    *letter = (struct letter){.kind = kind, .node = node, .length = length};
    if (length)
        memcpy(letter->bytes, bytes, length);
    pthread_mutex_lock(&box.lock);
    bool accepted = box.open;
    if (accepted) {
        *(box.first ? &box.last->next : &box.first) = letter;
        box.last = letter;
        eventfd_write(box.bell, 1);
    }
    pthread_mutex_unlock(&box.lock);
    if (!accepted)
        free(letter);
    return accepted;
}

struct letter *mailbox_take(void)
{
    eventfd_t rings;

    pthread_mutex_lock(&box.lock);
    struct letter *letter = box.first;
    if (letter)
        box.first = letter->next;
    else if (box.open)
        eventfd_read(box.bell, &rings);
    pthread_mutex_unlock(&box.lock);
    return letter;
}

void mailbox_close(void)
{
    pthread_mutex_lock(&box.lock);
    if (box.open)
        eventfd_write(box.bell, 1);
    box.open = false;
    pthread_mutex_unlock(&box.lock);
}

bool mailbox_is_closed(void)
{
    pthread_mutex_lock(&box.lock);
    bool closed = !box.open;
    pthread_mutex_unlock(&box.lock);
    return closed;
}
