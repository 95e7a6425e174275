#include "base/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/libc_iconv.h"

/* Not mbrtowc, which follows the locale, and that belongs to the program that we are loaded in. */
size_t text_decode(const char *text, uint32_t *character)
{
    char *in = (char *)text, *out = (char *)character;

    *character = (unsigned char)*text;
    if (*character < 0x80)
        return 1;
    size_t left = strnlen(text, 4), room = sizeof *character;
    iconv_t decoder = iconv_open("WCHAR_T", "UTF-8");
    if ((intptr_t)decoder == -1)
        return 0;
    iconv(decoder, &in, &left, &out, &room);
    iconv_close(decoder);
    return *character <= 0x10ffff ? (size_t)(in - text) : 0;
}

static bool steers_terminal(uint32_t c)
{
    return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x202a && c <= 0x202e) ||
           (c >= 0x2066 && c <= 0x2069);
}

char *text_clean(const char *text, char *out, size_t size)
{
    size_t used = 0;

    while (text && *text) {
        uint32_t character;
        size_t length = text_decode(text, &character);
        bool plain = length > 0 && !steers_terminal(character);

        if (used + (plain ? length : 4) >= size)
            break;
        if (plain) {
            memcpy(out + used, text, length);
            used += length;
            text += length;
        } else {
            used += (size_t)snprintf(out + used, size - used, "\\x%02x", (unsigned char)*text++);
        }
    }
    out[used] = '\0';
    return out;
}

bool text_equal(const char *a, const char *b)
{
    return a == b || (a && b && strcmp(a, b) == 0);
}

bool text_starts_with(const char *text, const char *prefix)
{
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

bool text_is_one_of(const char *text, const char *const *words)
{
    for (; *words; words++)
        if (strcmp(text, *words) == 0)
            return true;
    return false;
}

size_t text_from_hex(const char *text, void *bytes, size_t size)
{
    size_t length = 0;

    for (; length < size && strspn(text, "0123456789abcdef") >= 2; text += 2)
        ((unsigned char *)bytes)[length++] =
            (unsigned char)strtoul((char[]){text[0], text[1], '\0'}, NULL, 16);
    return length;
}

uint64_t text_hash(uint64_t hash, const void *bytes, size_t length)
{
    for (size_t i = 0; i < length; i++)
        hash = (hash ^ ((const unsigned char *)bytes)[i]) * UINT64_C(0x100000001b3);
    return hash;
}

char *text_drop_arguments(char *name)
{
    static const char anonymous[] = "(anonymous namespace)::";
    char *out = name;
    int depth = 0;

    if (strchr("<[(", *name) && !text_starts_with(name, anonymous))
        return name;
    for (const char *at = name; *at;) {
        if (text_starts_with(at, anonymous)) {
            at += strlen(anonymous);
        } else if (depth == 0 && text_starts_with(at, "operator")) {
            size_t length = strlen("operator");

            length += text_starts_with(at + length, "()") ? 2 : strspn(at + length, "<>=-");
            out = (char *)memmove(out, at, length) + length;
            at += length;
        } else if (depth == 0 && text_starts_with(at, " const")) {
            at += strlen(" const");
        } else {
            depth += *at == '<' || *at == '(';
            if (depth == 0)
                *out++ = *at;
            depth -= depth > 0 && (*at == '>' || *at == ')');
            at++;
        }
    }
    if (out > name)
        *out = '\0';
    return name;
}

const char *text_basename(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

size_t text_next_word(const char **list)
{
    if (!*list)
        return 0;
    *list += strspn(*list, " ");
    return strcspn(*list, " ");
}

bool text_has_word(const char *list, const char *word, size_t length)
{
    for (size_t size; (size = text_next_word(&list)); list += size)
        if (size == length && strncmp(list, word, length) == 0)
            return true;
    return false;
}

/* Not strtol, which newer headers turn into a symbol that the hook's oldest glibc lacks. */
int32_t text_take_number(const char **text)
{
    size_t digits = strspn(*text, "0123456789");
    int32_t number = 0;

    for (size_t i = 0; i < digits && i < 9; i++)
        number = number * 10 + (*text)[i] - '0';
    *text += digits;
    return digits == 0 || digits > 9 ? (int32_t)UNKNOWN : number;
}
