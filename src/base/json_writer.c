#include "base/json_writer.h"

#include <inttypes.h>
#include <math.h>

#include "base/text.h"

static void write_string(FILE *out, const char *text)
{
    putc_unlocked('"', out);
    while (*text) {
        uint32_t c;
        size_t length = text_decode(text, &c);

        if (length == 0) {
            fputs_unlocked("\\ufffd", out);
            length = 1;
        } else if (c == '"' || c == '\\') {
            putc_unlocked('\\', out);
            putc_unlocked(*text, out);
        } else if (c < 0x20 || c == '<' || (c >= 0x7f && c < 0xa0) ||
                   (c >= 0x2028 && c <= 0x202e) || (c >= 0x2066 && c <= 0x2069)) {
            fprintf(out, "\\u%04" PRIx32, c);
        } else {
            fwrite_unlocked(text, 1, length, out);
        }
        text += length;
    }
    putc_unlocked('"', out);
}

static void begin_value(struct json_writer *json, const char *key)
{
    if (json->needs_comma)
        putc_unlocked(',', json->out);
    if (json->depth > 0 && json->depth <= json->indent_depth)
        fprintf(json->out, "\n%*s", 2 * json->depth, "");
    else if (json->needs_comma && json->indent_depth)
        putc_unlocked(' ', json->out);
    if (key) {
        write_string(json->out, key);
        fputs_unlocked(json->indent_depth ? ": " : ":", json->out);
    }
    json->needs_comma = true;
}

static void open_nested(struct json_writer *json, const char *key, char bracket)
{
    begin_value(json, key);
    putc_unlocked(bracket, json->out);
    json->depth++;
    json->needs_comma = false;
}

static void close_nested(struct json_writer *json, char bracket)
{
    if (json->needs_comma && json->depth <= json->indent_depth)
        fprintf(json->out, "\n%*s", 2 * (json->depth - 1), "");
    putc_unlocked(bracket, json->out);
    json->needs_comma = --json->depth > 0;
    if (json->depth == 0)
        putc_unlocked('\n', json->out);
}

void json_open_object(struct json_writer *json, const char *key)
{
    open_nested(json, key, '{');
}

void json_close_object(struct json_writer *json)
{
    close_nested(json, '}');
}

void json_open_array(struct json_writer *json, const char *key)
{
    open_nested(json, key, '[');
}

void json_close_array(struct json_writer *json)
{
    close_nested(json, ']');
}

void json_put_null(struct json_writer *json, const char *key)
{
    begin_value(json, key);
    fputs_unlocked("null", json->out);
}

void json_put_bool(struct json_writer *json, const char *key, bool value)
{
    begin_value(json, key);
    fputs_unlocked(value ? "true" : "false", json->out);
}

void json_put_int(struct json_writer *json, const char *key, int64_t value)
{
    begin_value(json, key);
    fprintf(json->out, "%" PRId64, value);
}

void json_put_known(struct json_writer *json, const char *key, int64_t value)
{
    if (value < 0)
        json_put_null(json, key);
    else
        json_put_int(json, key, value);
}

void json_put_seconds(struct json_writer *json, const char *key, int64_t milliseconds)
{
    json_put_known(json, key, milliseconds < 0 ? UNKNOWN : milliseconds / 1000);
    if (milliseconds >= 0)
        fprintf(json->out, ".%03d", (int)(milliseconds % 1000));
}

void json_put_real(struct json_writer *json, const char *key, double value)
{
    if (!isfinite(value)) {
        json_put_null(json, key);
        return;
    }
    begin_value(json, key);
    fprintf(json->out, "%.10g", value);
}

void json_put_text(struct json_writer *json, const char *key, const char *text)
{
    if (!text) {
        json_put_null(json, key);
        return;
    }
    begin_value(json, key);
    write_string(json->out, text);
}
