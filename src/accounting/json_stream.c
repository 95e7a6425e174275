#include "accounting/json_stream.h"

#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/text.h"

void stream_release(struct json_stream *stream)
{
    buffer_release(&stream->value);
}

static int current(struct json_stream *stream)
{
    if (!stream->left && !(stream->at = input_chunk(stream->input, &stream->left)))
        return EOF;
    return (unsigned char)*stream->at;
}

static void advance(struct json_stream *stream)
{
    stream->line += *stream->at++ == '\n';
    stream->left--;
}

static bool is_space(int c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

int stream_peek(struct json_stream *stream)
{
    while (is_space(current(stream)))
        advance(stream);
    return current(stream);
}

bool stream_take(struct json_stream *stream, char c)
{
    if (stream_peek(stream) != (unsigned char)c)
        return false;
    advance(stream);
    return true;
}

void stream_skip_line(struct json_stream *stream)
{
    for (int c; (c = current(stream)) != EOF && c != '\n' && c != '\r';)
        advance(stream);
}

int stream_expected(struct json_stream *stream, const char *wanted, struct error *error)
{
    if (stream_peek(stream) == EOF)
        return fail(error, "the JSON is cut short");
    return fail(error, "the JSON is damaged: %s should come here", wanted);
}

/* It stops one byte past the limit. */
static void keep(struct buffer *text, int c)
{
    if (text->length > STREAM_MAX_VALUE)
        return;
    if (text->length + 2 > text->capacity && !buffer_reserve(text, 4096))
        out_of_memory();
    text->data[text->length++] = (char)c;
}

/* Copy a value's text without its indentation. Line ends stay, for Jansson's messages. */
static int copy_value(struct json_stream *stream, struct error *error)
{
    bool in_string = false, escaped = false;
    int depth = 0, previous = 0, surplus = 0;

    buffer_clear(&stream->value);
    for (int c; (c = current(stream)) != EOF; previous = c) {
        if (stream->value.length > STREAM_MAX_VALUE && ++surplus > STREAM_MAX_VALUE)
            return fail(error, "the JSON value here goes on far past the limit of 64 MiB");
        if (in_string) {
            if (c == '\n')
                return fail(error, "the JSON is damaged: the line ends inside a string");
            in_string = escaped || c != '"';
            escaped = !escaped && c == '\\';
        } else if (depth == 0 && (is_space(c) || c == ',' || c == '}' || c == ']')) {
            return previous ? 0 : stream_expected(stream, "a value", error);
        } else if (c == '"') {
            in_string = true;
        } else if (c == '{' || c == '[') {
            if (++depth > STREAM_MAX_DEPTH)
                return fail(error, "the JSON nests deeper than the limit of %d", STREAM_MAX_DEPTH);
        } else if (c == '}' || c == ']') {
            depth--;
        }
        if (in_string || c == '\n' || !is_space(c) || !is_space(previous))
            keep(&stream->value, c);
        advance(stream);
        if (depth == 0 && !in_string && (c == '"' || c == '}' || c == ']'))
            return 0;
    }
    return stream_expected(stream, "more", error);
}

/* Job names are whatever bytes their users chose, and Slurm passes them on. */
static void mend_text(struct buffer *text)
{
    uint32_t character;

    text->data[text->length] = '\0';
    for (char *at = text->data; at < text->data + text->length;) {
        size_t length = (unsigned char)*at < 0x80 ? 1 : text_decode(at, &character);

        if (length == 0)
            *at++ = '?';
        at += length;
    }
}

int stream_value(struct json_stream *stream, struct job_list *list, json_t **value,
                 struct error *error)
{
    json_error_t syntax;

    *value = NULL;
    stream_peek(stream);
    size_t line = stream->line;
    if (copy_value(stream, error) < 0)
        return -1;
    if (stream->value.length > STREAM_MAX_VALUE) {
        job_list_complain(
            list, stream->input, line,
            "the JSON value here is larger than the limit of 64 MiB; text has no such limit");
        return 0;
    }
    mend_text(&stream->value);
    errno = 0;
    *value = json_loadb(stream->value.data, stream->value.length,
                        JSON_DECODE_ANY | JSON_DECODE_INT_AS_REAL | JSON_ALLOW_NUL, &syntax);
    if (!*value && errno == ENOMEM)
        out_of_memory();
    if (!*value)
        job_list_complain(list, stream->input, line + (size_t)max64(syntax.line - 1, 0),
                          "the JSON is damaged: %s", syntax.text);
    return 0;
}
