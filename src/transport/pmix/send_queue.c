#include "transport/pmix/send_queue.h"

#include "record/wire.h"
#include "transport/pmix/answers.h"
#include "transport/pmix/mailbox.h"

void send_queue_add(struct send_queue *queue, const void *message, size_t length)
{
    unsigned char header[WIRE_FRAME_HEADER];

    if (queue->batch.length + length > WIRE_MAX_MESSAGE)
        send_queue_dispatch(queue);
    wire_put_length(header, length);
    buffer_add(&queue->batch, header, sizeof header);
    buffer_add(&queue->batch, message, length);
}

void send_queue_dispatch(struct send_queue *queue)
{
    struct buffer *batch = &queue->batch;

    if (batch->length > 0 && !batch->failed && !mailbox_is_closed() &&
        answers_send(queue->published, batch->data, batch->length))
        queue->published++;
    buffer_release(batch);
}

bool send_queue_is_idle(const struct send_queue *queue)
{
    return queue->batch.length == 0 && queue->delivered == queue->published;
}

bool send_queue_unpack(const char **batch, size_t *left, const char **message, size_t *length)
{
    if (*left < WIRE_FRAME_HEADER)
        return false;
    *length = wire_get_length((const unsigned char *)*batch);
    if (*length > *left - WIRE_FRAME_HEADER)
        return false;
    *message = *batch + WIRE_FRAME_HEADER;
    *batch = *message + *length;
    *left -= WIRE_FRAME_HEADER + *length;
    return true;
}
