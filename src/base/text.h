/* Text that comes from users: host, command, mark and file names. */
#ifndef BASE_TEXT_H
#define BASE_TEXT_H

#include "base/common.h"

/* Decode the UTF-8 character at `text`. Returns its length, or 0 if the bytes are not valid. */
size_t text_decode(const char *text, uint32_t *character);

/* The length of the UTF-8 byte-order mark that starts the text, or 0 if there is none. */
static inline size_t text_utf8_mark_length(const char *text)
{
    return text[0] == '\xef' && text[1] == '\xbb' && text[2] == '\xbf' ? 3 : 0;
}

/* Copy `text` for a terminal: control characters, direction overrides and bytes that are not
 * UTF-8 become \xNN. What does not fit is cut between characters. NULL is "". Returns `out`. */
char *text_clean(const char *text, char *out, size_t size);

/* Equality in which NULL equals only NULL. */
bool text_equal(const char *a, const char *b);
bool text_starts_with(const char *text, const char *prefix);

/* Whether `text` is one of the words in a NULL-terminated list. */
bool text_is_one_of(const char *text, const char *const *words);

/* For a list of words with spaces between, which may be NULL. The first moves `list` to its next
 * word and returns that word's length, or 0 at the end. */
size_t text_next_word(const char **list);
bool text_has_word(const char *list, const char *word, size_t length);

/* Move `text` past its leading digits, and return their value; UNKNOWN for none or more than 9. */
int32_t text_take_number(const char **text);

/* Decode pairs of hexadecimal digits while there are any and they fit. Returns their number. */
size_t text_from_hex(const char *text, void *bytes, size_t size);

/* FNV-1a. To hash several pieces, pass each result on. */
#define TEXT_HASH_START UINT64_C(0xcbf29ce484222325)
uint64_t text_hash(uint64_t hash, const void *bytes, size_t length);

/* Take C++'s parameters and template arguments out of a function's name, in place, and return it.
 * One that starts with a bracket, as "<module>" does, stays whole. */
char *text_drop_arguments(char *name);

/* What follows the last slash. */
const char *text_basename(const char *path);

#endif
