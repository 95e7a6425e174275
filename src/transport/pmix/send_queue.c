#include "transport/pmix/send_queue.h"

#include "record/wire.h"
#include "transport/pmix/host.h"
#include "transport/pmix/mailbox.h"

void courier_add(struct courier *courier, const void *message, size_t length)
{
    unsigned char header[WIRE_FRAME_HEADER];

    if (courier->parcel.length + length > WIRE_MAX_MESSAGE)
        courier_dispatch(courier);
    wire_put_length(header, length);
    buffer_add(&courier->parcel, header, sizeof header);
    buffer_add(&courier->parcel, message, length);
}

void courier_dispatch(struct courier *courier)
{
    struct buffer *parcel = &courier->parcel;

    if (parcel->length > 0 && !parcel->failed && !mailbox_is_closed() &&
        host_publish(courier->published, parcel->data, parcel->length))
        courier->published++;
    buffer_release(parcel);
}

bool courier_is_idle(const struct courier *courier)
{
    return courier->parcel.length == 0 && courier->delivered == courier->published;
}

bool courier_unpack(const char **parcel, size_t *left, const char **message, size_t *length)
{
    if (*left < WIRE_FRAME_HEADER)
        return false;
    *length = wire_get_length((const unsigned char *)*parcel);
    if (*length > *left - WIRE_FRAME_HEADER)
        return false;
    *message = *parcel + WIRE_FRAME_HEADER;
    *parcel = *message + *length;
    *left -= WIRE_FRAME_HEADER + *length;
    return true;
}
