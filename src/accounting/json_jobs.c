#include "accounting/json_jobs.h"

#include <stdio.h>
#include <string.h>

#include "base/alloc.h"
#include "base/buffer.h"

#define ONLY_BEFORE "only the jobs before this were read"

enum {
    MAX_VALUE = 64 * 1024 * 1024, /* not counting indentation */
    MAX_DEPTH = 64
};

struct reader {
    const struct json_jobs *jobs;
    void *context;
    const struct source *source;
    const char *at; /* the next character, of `left` that the input has given */
    size_t left;
    size_t line;
    struct buffer text; /* of one value */
    bool found_jobs;
    struct error fault; /* why reading stopped */
};

static int current(struct reader *reader)
{
    if (!reader->left && !(reader->at = input_chunk(reader->source->input, &reader->left)))
        return EOF;
    return (unsigned char)*reader->at;
}

static void advance(struct reader *reader)
{
    reader->line += *reader->at++ == '\n';
    reader->left--;
}

static bool is_space(int c)
{
    return c == ' ' || c == '\n' || c == '\t' || c == '\r';
}

/* Pass white space, and return the next character without taking it. */
static int peek(struct reader *reader)
{
    while (is_space(current(reader)))
        advance(reader);
    return current(reader);
}

static bool take(struct reader *reader, char c)
{
    if (peek(reader) != (unsigned char)c)
        return false;
    advance(reader);
    return true;
}

static int expected(struct reader *reader, const char *wanted)
{
    if (peek(reader) == EOF)
        return fail(&reader->fault, "the JSON is cut short");
    return fail(&reader->fault, "the JSON is damaged: %s should come here", wanted);
}

/* Copy a value's text, to one byte past the limit. Indentation is dropped, but line ends stay, so
 * that a fault's line can be counted. */
static int copy_value(struct reader *reader)
{
    struct buffer *text = &reader->text;
    bool in_string = false, escaped = false;
    int depth = 0, previous = 0, surplus = 0;

    buffer_clear(text);
    for (int c; (c = current(reader)) != EOF; previous = c) {
        if (text->length > MAX_VALUE && ++surplus > MAX_VALUE)
            return fail(&reader->fault, "the JSON value here goes on far past the limit of 64 MiB");
        if (in_string) {
            if (c == '\n')
                return fail(&reader->fault, "the JSON is damaged: the line ends inside a string");
            in_string = escaped || c != '"';
            escaped = !escaped && c == '\\';
        } else if (depth == 0 && (is_space(c) || c == ',' || c == '}' || c == ']')) {
            return previous ? 0 : expected(reader, "a value");
        } else if (c == '"') {
            in_string = true;
        } else if (c == '{' || c == '[') {
            if (++depth > MAX_DEPTH)
                return fail(&reader->fault, "the JSON nests deeper than the limit of %d",
                            MAX_DEPTH);
        } else if (c == '}' || c == ']') {
            depth--;
        }
        if (!surplus && (in_string || c == '\n' || !is_space(c) || !is_space(previous)))
            buffer_add(text, reader->at, 1);
        advance(reader);
        if (depth == 0 && !in_string && (c == '"' || c == '}' || c == ']'))
            return 0;
    }
    return expected(reader, "more");
}

/* A value that is invalid or too large is NULL, with a complaint in the list. Returns -1 if its end
 * cannot be found. */
static int take_value(struct reader *reader, struct arena *arena, struct json_value **value)
{
    struct error syntax;

    *value = NULL;
    peek(reader);
    size_t line = reader->line;
    if (copy_value(reader) < 0)
        return -1;
    if (reader->text.failed)
        out_of_memory();
    size_t length = reader->text.length;
    if (length > MAX_VALUE) {
        source_complain(
            reader->source, line,
            "the JSON value here is larger than the limit of 64 MiB; text has no such limit");
    } else if (!(*value = json_parse(reader->text.data, &length, arena, &syntax))) {
        for (size_t i = 0; i + 1 < length; i++)
            line += reader->text.data[i] == '\n';
        source_complain(reader->source, line, "the JSON is damaged: %s", syntax.text);
    }
    return 0;
}

static int take_key(struct reader *reader, struct arena *arena, const char **key)
{
    struct json_value *value;

    if (take_value(reader, arena, &value) < 0)
        return -1;
    *key = json_string(value) ? value->text : "";
    return take(reader, ':') ? 0 : expected(reader, "':'");
}

/* The next character opens an array or an object. */
static int read_section(struct reader *reader, const struct json_section *section)
{
    char closer = take(reader, '[') ? ']' : '}';
    struct arena arena = {0};
    int result = 0;

    reader->found_jobs |= section == reader->jobs->sections;
    if (closer == '}')
        take(reader, '{');
    while (peek(reader) != closer) {
        struct json_value *value;
        const char *key = "";

        arena_clear(&arena);
        if (closer == '}' && (result = take_key(reader, &arena, &key)) < 0)
            break;
        peek(reader);
        size_t line = reader->line;
        if ((result = take_value(reader, &arena, &value)) < 0)
            break;
        if (value && section->visit) {
            value->key = key;
            section->visit(reader->context, value, line);
        }
        if (!take(reader, ','))
            break;
    }
    arena_release(&arena);
    return result < 0 || take(reader, closer) ? result
                                              : expected(reader, "',' or a closing bracket");
}

/* What follows a document's '{'. Members other than sections are kept, in case it is a bare job. */
static int read_document(struct reader *reader, struct arena *arena)
{
    const struct json_section *sections = reader->jobs->sections;
    struct json_value job = {.key = "", .type = JSON_OBJECT}, **last = &job.first;
    bool is_bare = reader->jobs->may_be_bare;
    size_t line = reader->line;

    while (peek(reader) != '}') {
        const struct json_section *section = sections;
        const char *key;

        if (!is_bare)
            arena_clear(arena);
        if (take_key(reader, arena, &key) < 0)
            return -1;
        while (section->key && strcmp(section->key, key) != 0)
            section++;
        is_bare &= !section->key;
        struct json_value *value = NULL;
        bool opens = peek(reader) == '[' || peek(reader) == '{';
        if ((section->key && opens ? read_section(reader, section)
                                   : take_value(reader, arena, &value)) < 0)
            return -1;
        if (value && is_bare) {
            value->key = key;
            *last = value;
            last = &value->next;
        }
        if (!take(reader, ','))
            break;
    }
    if (!take(reader, '}'))
        return expected(reader, "',' or a closing bracket");
    if (is_bare && job.first) {
        reader->found_jobs = true;
        sections->visit(reader->context, &job, line);
    }
    return 0;
}

int json_jobs_read(const struct json_jobs *jobs, void *context, const struct source *source)
{
    struct reader reader = {jobs, context, source, .line = 1};
    struct arena arena = {0};
    size_t bad_lines = source->list->bad_lines;
    int result = 0;

    while (result == 0 && peek(&reader) != EOF) {
        /* Files that were joined each bring their own byte-order mark. */
        if (take(&reader, '\xef') && take(&reader, '\xbb') && take(&reader, '\xbf'))
            continue;
        if (take(&reader, '{')) {
            result = read_document(&reader, &arena);
        } else if (jobs->may_be_bare && peek(&reader) == '[') {
            result = read_section(&reader, jobs->sections);
        } else {
            source_complain(source, reader.line, "text outside the JSON");
            for (int c; (c = current(&reader)) != EOF && c != '\n' && c != '\r';)
                advance(&reader);
        }
        arena_clear(&arena);
    }
    arena_release(&arena);
    buffer_release(&reader.text);
    size_t line = reader.line;
    if (result < 0 && peek(&reader) != EOF)
        return fail(source->error, "%s:%zu: %s; " ONLY_BEFORE, input_name(source->input), line,
                    reader.fault.text);
    if (result < 0)
        source_complain(source, line, "%s; " ONLY_BEFORE, reader.fault.text);
    if (!reader.found_jobs && source->list->bad_lines == bad_lines)
        return fail(source->error,
                    "%s:1: this JSON has no \"%s\", as %s prints when it finds a job",
                    input_name(source->input), jobs->sections->key, jobs->command);
    return 0;
}
