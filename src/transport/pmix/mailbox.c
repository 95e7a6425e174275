#include "transport/pmix/mailbox.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>

/* Static, and never freed: the host may call back at any time until it exits. */
static struct {
    pthread_mutex_t lock;
    struct mail *first;
    struct mail *last;
    int wakeup;
    _Atomic bool open;
} box = {.lock = PTHREAD_MUTEX_INITIALIZER, .wakeup = -1};

int mailbox_open(void)
{
    box.wakeup = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
    box.open = box.wakeup >= 0;
    return box.wakeup;
}

bool mailbox_post(enum mail_kind kind, const void *bytes, size_t length)
{
    struct mail *mail = malloc(sizeof *mail + length);

    if (!mail)
        return false;
    *mail = (struct mail){.kind = kind, .length = length};
    if (length)
        memcpy(mail->bytes, bytes, length);
    pthread_mutex_lock(&box.lock);
    bool accepted = box.open;
    if (accepted) {
        *(box.first ? &box.last->next : &box.first) = mail;
        box.last = mail;
        eventfd_write(box.wakeup, 1);
    }
    pthread_mutex_unlock(&box.lock);
    if (!accepted)
        free(mail);
    return accepted;
}

struct mail *mailbox_take(void)
{
    eventfd_t count;

    pthread_mutex_lock(&box.lock);
    struct mail *mail = box.first;
    if (mail)
        box.first = mail->next;
    else if (box.open)
        eventfd_read(box.wakeup, &count);
    pthread_mutex_unlock(&box.lock);
    return mail;
}

void mailbox_close(void)
{
    pthread_mutex_lock(&box.lock);
    if (box.open)
        eventfd_write(box.wakeup, 1);
    box.open = false;
    pthread_mutex_unlock(&box.lock);
}

bool mailbox_is_closed(void)
{
    return !box.open;
}
