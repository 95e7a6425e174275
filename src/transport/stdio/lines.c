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

/* What has come of a sender's message so far; NULL if there are too many senders. */
static struct buffer *find_message(struct line_reader *reader, uint64_t sender)
{
    return reader->messages.count == LINES_MAX_SENDERS
               ? table_get(&reader->messages.index, &sender, sizeof sender)
               : keyed_item(&reader->messages, &sender, sizeof sender, sizeof(struct buffer));
}

static void end_message(struct line_reader *reader, uint64_t sender, struct buffer *message,
                        bool is_lost)
{
    reader->pending -= message->length;
    buffer_release(message);
    if (is_lost && reader->handlers->damaged)
        reader->handlers->damaged(reader->context, sender);
}

/* The rest of a message that was lost fails its check, and the next starts afresh. */
static void take_part(struct line_reader *reader, uint64_t sender, char kind, const char *text)
{
    struct buffer *message = find_message(reader, sender);
    char part[PART_BYTES];
    size_t length = text_from_hex(text, part, sizeof part);
    uint64_t check;

    if (!message)
        return;
    if ((kind == '!' && message->length > 0) || message->length + length > WIRE_MAX_MESSAGE ||
        reader->pending + length > LINES_MAX_PENDING)
        end_message(reader, sender, message, true);
    buffer_add(message, part, length);
    if (message->failed)
        out_of_memory();
    reader->pending += length;
    if (kind == '+')
        return;
    text += 2 * length;
    bool is_whole = *text++ == ' ' && take_number(&text, &check) &&
                    check == text_hash(TEXT_HASH_START, buffer_text(message), message->length);
    if (is_whole && kind == '.' && reader->handlers->message)
        reader->handlers->message(reader->context, sender, buffer_text(message), message->length);
    if (is_whole && kind == '!' && reader->handlers->farewell)
        reader->handlers->farewell(reader->context, sender, buffer_text(message));
    end_message(reader, sender, message, !is_whole);
}

/* Ours may follow a banner that has no newline, or another sender's torn line. */
static void take_line(struct line_reader *reader, const char *line, size_t length)
{
    for (const char *at = line;
         (at = memmem(at, length - (size_t)(at - line), MARKER, strlen(MARKER)));) {
        uint64_t sender;

        at += strlen(MARKER);
        if (take_number(&at, &sender) && *at && strchr("+.!", *at))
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
    for (size_t i = 0; i < reader->messages.count; i++)
        buffer_release(reader->messages.items[i]);
    keyed_list_release(&reader->messages);
    buffer_release(&reader->line);
}
