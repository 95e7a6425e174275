#include "accounting/number.h"

#include <string.h>
#include <strings.h>

#define LARGEST (MIB * TIB)

struct number {
    int64_t whole; /* or a NUMBER_ result */
    int64_t fraction;
    int64_t scale; /* of the fraction: a power of ten */
    char mark;     /* the decimal mark that its form proves, or 0 */
    struct cell rest;
};

bool number_is_absent(struct cell cell)
{
    static const char *const words[] = {"-", "NA", "N/A", "#N/A", "NaN", "NULL", "\\N"};

    if (cell.length == 0 || cell.length > strlen("NULL") || is_digit(*cell.text))
        return cell.length == 0;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strlen(words[i]) == cell.length && strncasecmp(words[i], cell.text, cell.length) == 0)
            return true;
    return false;
}

static const char *take_digits(const char *at, const char *end, int64_t *value)
{
    int64_t sum = *value;

    for (; at < end && is_digit(*at); at++)
        sum = sum > LARGEST / 10 ? LARGEST + 1 : 10 * sum + (*at - '0');
    *value = sum;
    return at;
}

/* The length of the separator at `at`, if exactly three digits follow it; otherwise 0. */
static size_t group_separator(const char *at, const char *end)
{
    static const char *const separators[] = {
        ",", ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};

    for (size_t i = 0; at < end && !is_letter(*at) && i < COUNT_OF(separators); i++) {
        size_t length = strlen(separators[i]);
        int64_t ignored = 0;

        if ((size_t)(end - at) > length && memcmp(at, separators[i], length) == 0)
            return take_digits(at + length, end, &ignored) == at + length + 3 ? length : 0;
    }
    return 0;
}

static char other_mark(char mark)
{
    return (char)(mark == '.' ? ',' : mark == ',' ? '.' : 0);
}

/* Take the groups of thousands at `at`, if that is what they are. */
static const char *take_groups(const char *at, const char *end, char mark, struct number *number)
{
    size_t length = group_separator(at, end);
    const char *first = at;

    if (length > 0 && other_mark(*at)) {
        const char *next = at + 4;
        bool has_more = next + 1 < end && other_mark(*next) && is_digit(next[1]);

        if (has_more)
            number->mark = other_mark(*at);
        else if (mark == *at || (!mark && *at == '.' && next < end))
            return at;
        else if (!mark)
            number->whole = NUMBER_AMBIGUOUS;
    }
    while (number->whole >= 0 && length > 0 && *at == *first) {
        at = take_digits(at + length, end, &number->whole);
        length = group_separator(at, end);
    }
    return at;
}

/* An exponent is harmless only if every digit before the point was written. */
static const char *take_exponent(const char *at, const char *end, struct number *number)
{
    int64_t exponent = 0;

    at = take_digits(at, end, &exponent);
    for (; exponent > 0 && number->scale > 1 && number->whole < LARGEST / 10; exponent--) {
        number->scale /= 10;
        number->whole = 10 * number->whole + number->fraction / number->scale;
        number->fraction %= number->scale;
    }
    if (exponent > 0)
        number->whole = NUMBER_ROUNDED;
    return at;
}

static struct number take_number(struct cell cell, char mark)
{
    const char *end = cell.text + cell.length;
    struct number number = {.scale = 1};
    const char *at = take_digits(cell.text, end, &number.whole);

    if (at == cell.text)
        number.whole = number_is_absent(cell) ? UNKNOWN : NUMBER_MALFORMED;
    else if (at < end && at - cell.text <= 3 && *cell.text != '0')
        at = take_groups(at, end, mark, &number);
    if (number.whole >= 0 && at + 1 < end && other_mark(*at) && is_digit(at[1])) {
        if (number.mark && number.mark != *at)
            number.whole = NUMBER_MALFORMED;
        if (!group_separator(at, end))
            number.mark = *at;
        for (at++; at < end && is_digit(*at); at++) {
            if (number.scale < 1000000000) {
                number.fraction = 10 * number.fraction + (*at - '0');
                number.scale *= 10;
            }
        }
    }
    if (number.whole >= 0 && end - at > 2 && (*at | 0x20) == 'e' && at[1] == '+')
        at = take_exponent(at + 2, end, &number);
    number.rest = (struct cell){at, (size_t)(end - at)};
    return number;
}

/* "K", "kb", "KiB" or "Kbytes"; 0 for anything else. */
static int64_t unit_named(struct cell name)
{
    static const char prefixes[] = "kmgtp";

    if (name.length > 1)
        name = cell_trim(name);
    const char *prefix = name.length > 0 ? strchr(prefixes, *name.text | 0x20) : NULL;
    if (prefix)
        name = (struct cell){name.text + 1, name.length - 1};
    if (name.length > 0 && !cell_among(name, "b ib bytes"))
        return 0;
    return prefix ? KIB << 10 * (prefix - prefixes) : 1;
}

static int64_t in_units(const struct number *number, int64_t unit)
{
    int64_t value;

    if (number->whole < 0)
        return number->whole;
    if (number->rest.length > 0 && !(unit = unit_named(number->rest)))
        return NUMBER_MALFORMED;
    if (__builtin_mul_overflow(number->whole, unit, &value) || value > LARGEST)
        return NUMBER_TOO_LARGE;
    if (number->fraction == 0)
        return value;
    return value + unit / number->scale * number->fraction +
           unit % number->scale * number->fraction / number->scale;
}

int64_t number_size(struct cell cell, char mark, int64_t unit)
{
    struct number number = take_number(cell, mark);

    return in_units(&number, unit);
}

int64_t number_count(struct cell cell, char mark)
{
    struct number number = take_number(cell, mark);
    int64_t count = in_units(&number, 1);

    if (count >= 0 &&
        (number.rest.length == 0 ? number.fraction != 0
                                 : number.rest.length > 1 || *number.rest.text != 'K'))
        return NUMBER_MALFORMED;
    return count > INT32_MAX ? NUMBER_TOO_LARGE : count;
}

int64_t number_seconds(struct cell cell, char mark)
{
    const char *at = cell.text, *end = at + cell.length;
    int64_t days = 0, seconds = 0;
    int parts = 0;

    if (!memchr(at, ':', cell.length))
        return number_count(cell, mark);
    for (;; at++) {
        const char *start = at;
        int64_t value = 0;

        at = take_digits(at, end, &value);
        if (at == start || value > INT32_MAX || parts == 3)
            return NUMBER_MALFORMED;
        if (start == cell.text && at < end && *at == '-') {
            days = value;
            continue;
        }
        seconds = 60 * seconds + value;
        parts++;
        if (at == end || *at != ':')
            break;
    }
    if (at < end && other_mark(*at))
        at = take_digits(at + 1, end, &(int64_t){0});
    seconds += 86400 * days;
    return at < end ? NUMBER_MALFORMED : seconds > INT32_MAX ? NUMBER_TOO_LARGE : seconds;
}

char number_mark(struct cell cell)
{
    struct number number = take_number(cell, 0);

    return (char)(in_units(&number, 1) >= 0 ? number.mark : 0);
}

const char *number_fault(int64_t result)
{
    switch (result) {
    case NUMBER_AMBIGUOUS:
        return "may have decimals or thousands; save the file without thousands separators";
    case NUMBER_TOO_LARGE:
        return "is too large";
    case NUMBER_ROUNDED:
        return "has lost digits; save the file with numbers written in full";
    default:
        return "is not a valid number";
    }
}
