#include "transport/stdio/lines.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"
#include "record/wire.h"

#define MARKER "memprofile:"
#define HEX_DIGITS "0123456789abcdef"

enum {
    NUMBER_DIGITS = 16,
    PART_BYTES = 232
};

_Static_assert(sizeof MARKER + 2 * (size_t)(NUMBER_DIGITS + 1 + PART_BYTES) <= LINE_MAX_WRITTEN,
               "a line must fit");

struct line_sender {
    uint64_t id;
    struct buffer message;
    bool damaged;
};

static void add_line(struct buffer *out, uint64_t sender, char kind, const char *part,
                     size_t length, uint64_t check)
{
    buffer_printf(out, MARKER "%016" PRIx64 "%c", sender, kind);
    buffer_add_hex(out, part, length);
    if (kind != '+')
        buffer_printf(out, " %016" PRIx64, check);
    buffer_add_text(out, "\n");
    if (out->failed)
        out_of_memory();
}

void lines_add_message(struct buffer *out, uint64_t sender, const void *message, size_t length)
{
    uint64_t check = text_hash(TEXT_HASH_START, message, length);
    const char *rest = message;

    for (; length > PART_BYTES; rest += PART_BYTES, length -= PART_BYTES)
        add_line(out, sender, '+', rest, PART_BYTES, 0);
    add_line(out, sender, '.', rest, length, check);
}

void lines_add_farewell(struct buffer *out, uint64_t sender, const char *cause)
{
    size_t length = strnlen(cause, PART_BYTES);

    add_line(out, sender, '!', cause, length, text_hash(TEXT_HASH_START, cause, length));
}

static bool take_number(const char **text, uint64_t *number)
{
    if (strspn(*text, HEX_DIGITS) != NUMBER_DIGITS)
        return false;
    *number = strtoull(*text, NULL, 16);
    *text += NUMBER_DIGITS;
    return true;
}

static struct line_sender *find_sender(struct line_reader *reader, uint64_t id)
{
    if (reader->senders.count == LINES_MAX_SENDERS)
        return table_get(&reader->senders.index, &id, sizeof id);
    struct line_sender *sender = keyed_item(&reader->senders, &id, sizeof id, sizeof *sender);
    sender->id = id;
    return sender;
}

static void forget_message(struct line_reader *reader, struct line_sender *sender)
{
    reader->pending -= sender->message.length;
    buffer_release(&sender->message);
}

static void lose_message(struct line_reader *reader, struct line_sender *sender)
{
    forget_message(reader, sender);
    if (!sender->damaged && reader->handlers->damaged)
        reader->handlers->damaged(reader->context, sender->id);
    sender->damaged = true;
}

static void take_part(struct line_reader *reader, struct line_sender *sender, char kind,
                      const char *text)
{
    struct buffer *message = &sender->message;
    char part[PART_BYTES];
    size_t length = text_from_hex(text, part, sizeof part);
    uint64_t check;

    text += 2 * length;
    if (kind == '!' && message->length > 0)
        lose_message(reader, sender);
    sender->damaged &= kind != '!';
    if (message->length + length > WIRE_MAX_MESSAGE || reader->pending + length > LINES_MAX_PENDING)
        lose_message(reader, sender);
    if (!sender->damaged) {
        buffer_add(message, part, length);
        if (message->failed)
            out_of_memory();
        reader->pending += length;
    }
    if (kind == '+')
        return;
    if (sender->damaged || *text++ != ' ' || !take_number(&text, &check) ||
        check != text_hash(TEXT_HASH_START, buffer_text(message), message->length))
        lose_message(reader, sender);
    else if (kind == '.' && reader->handlers->message)
        reader->handlers->message(reader->context, sender->id, buffer_text(message),
                                  message->length);
    else if (kind == '!' && reader->handlers->farewell)
        reader->handlers->farewell(reader->context, sender->id, buffer_text(message));
    forget_message(reader, sender);
    sender->damaged = false;
}

/* Ours may follow a banner that has no newline, or another sender's torn line. */
static void take_line(struct line_reader *reader, const char *line, size_t length)
{
    for (const char *at = line;
         (at = memmem(at, length - (size_t)(at - line), MARKER, strlen(MARKER)));) {
        struct line_sender *sender;
        uint64_t id;

        at += strlen(MARKER);
        if (take_number(&at, &id) && *at && strchr("+.!", *at) &&
            (sender = find_sender(reader, id)))
            take_part(reader, sender, *at, at + 1);
    }
}

void line_reader_feed(struct line_reader *reader, const void *bytes, size_t length)
{
    struct buffer *line = &reader->line;

    for (const char *at = bytes; length > 0;) {
        const char *end = memchr(at, '\n', length);
        size_t size = end ? (size_t)(end - at) : length;
        size_t kept = size < LINE_MAX_READ ? size : LINE_MAX_READ;

        buffer_add(line, at + size - kept, kept);
        if (line->failed)
            out_of_memory();
        if (line->length > LINE_MAX_READ)
            buffer_drop(line, line->length - LINE_MAX_READ);
        if (!end)
            return;
        if (line->length > 0)
            take_line(reader, line->data, line->length);
        buffer_clear(line);
        at = end + 1;
        length -= size + 1;
    }
}

void line_reader_release(struct line_reader *reader)
{
    for (size_t i = 0; i < reader->senders.count; i++)
        forget_message(reader, reader->senders.items[i]);
    keyed_list_release(&reader->senders);
    buffer_release(&reader->line);
}
