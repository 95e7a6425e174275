/* The jobs in a scheduler's JSON, which may be too large to hold. Each job's text is found by
 * matching brackets and parsed alone, so an invalid job does not cost the others. */
#include <stdio.h>

#include "accounting/source.h"
#include "base/alloc.h"
#include "base/buffer.h"

#define ONLY_BEFORE "only the jobs before this were read"

enum {
    MAX_VALUE = 64 * 1024 * 1024, /* not counting indentation */
    MAX_DEPTH = 64
};

struct reader {
    const struct json_jobs *jobs;
    struct source *source;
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

static const struct json_section *find_section(const struct reader *reader, const char *key)
{
    for (const struct json_section *section = reader->jobs->sections; section->key; section++)
        if (strcmp(section->key, key) == 0)
            return section;
    return NULL;
}

/* The array or object that opens here. Without a section it is a document, whose other members are
 * kept in case it is a bare job. */
static int read_members(struct reader *reader, const struct json_section *section)
{
    SCOPED(arena) arena = {0};
    struct json_value job = {.key = "", .type = JSON_OBJECT}, **last = &job.first;
    bool is_bare = !section && reader->jobs->may_be_bare;
    char closer = take(reader, '[') ? ']' : '}';
    size_t first_line = reader->line;

    if (closer == '}')
        take(reader, '{');
    while (peek(reader) != closer) {
        struct json_value *key = NULL, *value = NULL;

        if (!is_bare)
            arena_clear(&arena);
        if (closer == '}' && take_value(reader, &arena, &key) < 0)
            return -1;
        if (closer == '}' && !take(reader, ':'))
            return expected(reader, "':'");
        const char *name = json_string(key) ? key->text : "";
        const struct json_section *inner = section ? NULL : find_section(reader, name);
        bool opens = peek(reader) == '[' || peek(reader) == '{';
        size_t line = reader->line;

        if ((inner && opens ? read_members(reader, inner) : take_value(reader, &arena, &value)) < 0)
            return -1;
        is_bare &= !inner;
        if (value) {
            value->key = name;
            if (is_bare)
                last = &(*last = value)->next;
            else if (section && section->visit)
                section->visit(reader->source, value, line);
        }
        if (!take(reader, ','))
            break;
    }
    if (!take(reader, closer))
        return expected(reader, "',' or a closing bracket");
    reader->found_jobs |= section == reader->jobs->sections || (is_bare && job.first);
    if (is_bare && job.first)
        reader->jobs->sections->visit(reader->source, &job, first_line);
    return 0;
}

int json_jobs_read(const struct json_jobs *jobs, struct source *source)
{
    struct reader reader = {jobs, source, .line = 1};
    size_t bad_lines = source->list->bad_lines;
    int result = 0;

    while (result == 0 && peek(&reader) != EOF) {
        /* Files that were joined each bring their own byte-order mark. */
        if (take(&reader, '\xef') && take(&reader, '\xbb') && take(&reader, '\xbf'))
            continue;
        if (peek(&reader) == '{') {
            result = read_members(&reader, NULL);
        } else if (jobs->may_be_bare && peek(&reader) == '[') {
            result = read_members(&reader, jobs->sections);
        } else {
            source_complain(source, reader.line, "text outside the JSON");
            for (int c; (c = current(&reader)) != EOF && c != '\n' && c != '\r';)
                advance(&reader);
        }
    }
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
