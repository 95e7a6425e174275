#include "accounting/number.h"

#include <strings.h>

#define LARGEST (MIB * TIB)

struct number {
    int64_t digits; /* as one whole number */
    int64_t scale;  /* what that is to be divided by: a power of ten */
    int64_t fault;  /* UNKNOWN or a NUMBER_ result; else 0 */
    char mark;      /* the decimal mark that its form proves, or 0 */
    const char *rest;
};

bool cell_is_absent(struct cell cell)
{
    static const char *const words[] = {"-", "NA", "N/A", "#N/A", "NaN", "NULL", "\\N"};

    for (size_t i = 0; cell.length > 0 && !is_digit(*cell.text) && i < COUNT_OF(words); i++)
        if (strlen(words[i]) == cell.length && strncasecmp(words[i], cell.text, cell.length) == 0)
            return true;
    return cell.length == 0;
}

static const char *take_digits(const char *at, int64_t *value)
{
    int64_t sum = *value;

    for (; is_digit(*at); at++)
        sum = sum > LARGEST / 10 ? LARGEST + 1 : 10 * sum + (*at - '0');
    *value = sum;
    return at;
}

/* The length of the separator at `at`, if exactly three digits follow it; otherwise 0. */
static size_t group_separator(const char *at)
{
    static const char *const separators[] = {
        ",", ".", " ", "'", "\xc2\xa0", "\xe2\x80\xaf", "\xe2\x80\x99"};

    for (size_t i = 0; *at && !is_letter(*at) && i < COUNT_OF(separators); i++) {
        size_t length = strlen(separators[i]);

        if (strncmp(at, separators[i], length) == 0)
            return strspn(at + length, DIGITS) == 3 ? length : 0;
    }
    return 0;
}

static char other_mark(char mark)
{
    return (char)(mark == '.' ? ',' : mark == ',' ? '.' : 0);
}

/* Take the groups of thousands at `at`, if that is what they are. */
static const char *take_groups(const char *at, char mark, struct number *number)
{
    char first = *at;

    if (other_mark(first) && group_separator(at)) {
        if (other_mark(at[4]) && is_digit(at[5]))
            number->mark = other_mark(first);
        else if (mark == first || (!mark && first == '.' && at[4]))
            return at;
        else if (!mark)
            number->fault = NUMBER_AMBIGUOUS;
    }
    while (*at == first && group_separator(at))
        at = take_digits(at + group_separator(at), &number->digits);
    return at;
}

static inline struct number take_number(const char *text, char mark)
{
    struct number number = {.scale = 1};
    const char *at = take_digits(text, &number.digits);
    int64_t exponent = 0;

    if (at == text)
        return (struct number){.fault = number_is_absent(text) ? UNKNOWN : NUMBER_MALFORMED};
    if (*at && at - text <= 3 && *text != '0')
        at = take_groups(at, mark, &number);
    if (other_mark(*at) && is_digit(at[1])) {
        if (number.mark && number.mark != *at)
            number.fault = NUMBER_MALFORMED;
        if (!group_separator(at))
            number.mark = *at;
        for (at++; is_digit(*at); at++) {
            if (number.digits < LARGEST / 10 && number.scale < LARGEST / 10) {
                number.digits = 10 * number.digits + (*at - '0');
                number.scale *= 10;
            }
        }
    }
    if ((*at | 0x20) == 'e' && at[1] == '+' && is_digit(at[2]))
        at = take_digits(at + 2, &exponent);
    /* An exponent is harmless only if every digit before the point was written. */
    for (; exponent > 0 && number.scale > 1; exponent--)
        number.scale /= 10;
    number.fault = exponent > 0 ? NUMBER_ROUNDED : number.fault;
    number.rest = at;
    return number;
}

/* "K", "kb", "KiB" or "Kbytes"; 0 for anything else. */
static int64_t unit_named(const char *text)
{
    static const char prefixes[] = "kmgtp";
    struct cell name = text[1] ? cell_trim(cell_of(text)) : (struct cell){text, 1};
    const char *prefix = name.length > 0 ? strchr(prefixes, *name.text | 0x20) : NULL;

    if (prefix)
        name = (struct cell){name.text + 1, name.length - 1};
    if (name.length > 0 && !cell_among(name, "b ib bytes"))
        return 0;
    return prefix ? KIB << 10 * (prefix - prefixes) : 1;
}

/* Rounded down. */
static inline int64_t value_of(const char *text, const struct number *number, int64_t unit)
{
    if (number->fault == UNKNOWN)
        return UNKNOWN;
    if (number->fault || (*number->rest && !(unit = unit_named(number->rest))))
        return is_cut(text) ? NUMBER_CUT : number->fault ? number->fault : NUMBER_MALFORMED;
    if (number->scale == 1)
        return number_times(number->digits, unit);
    long double value = (long double)number->digits * unit / number->scale;

    return value <= LARGEST ? (int64_t)value : NUMBER_TOO_LARGE;
}

int64_t number_size(const char *text, char mark, int64_t unit)
{
    struct number number = take_number(text, mark);

    return value_of(text, &number, unit);
}

int64_t number_count(const char *text, char mark)
{
    struct number number = take_number(text, mark);
    int64_t count = value_of(text, &number, 1);

    if (count >= 0 &&
        (*number.rest ? strcmp(number.rest, "K") != 0 : count * number.scale != number.digits))
        return NUMBER_MALFORMED;
    return count > INT32_MAX ? NUMBER_TOO_LARGE : count;
}

int64_t number_seconds(const char *text, char mark)
{
    int64_t days = 0, seconds = 0;
    const char *at = take_digits(text, &days);

    if (!strchr(at, ':') || is_cut(text))
        return number_count(text, mark);
    if (at > text && *at == '-')
        text = at + 1;
    else
        days = 0;
    for (int parts = 1;; parts++, text = at + 1) {
        int64_t value = 0;

        if ((at = take_digits(text, &value)) == text || parts > 3 || max64(value, days) > INT32_MAX)
            return NUMBER_MALFORMED;
        seconds = 60 * seconds + value;
        if (*at != ':')
            break;
    }
    if (other_mark(*at))
        at += 1 + strspn(at + 1, DIGITS);
    seconds += 86400 * days;
    return *at ? NUMBER_MALFORMED : seconds > INT32_MAX ? NUMBER_TOO_LARGE : seconds;
}

int64_t number_times(int64_t bytes, int64_t count)
{
    int64_t product;

    if (bytes < 0)
        return bytes;
    return __builtin_mul_overflow(bytes, count, &product) || product > LARGEST ? NUMBER_TOO_LARGE
                                                                               : product;
}

char number_mark(const char *text)
{
    struct number number = take_number(text, 0);

    return (char)(value_of(text, &number, 1) >= 0 ? number.mark : 0);
}

const char *number_fault(int64_t result)
{
    if (result == NUMBER_AMBIGUOUS)
        return "may have decimals or thousands; save the file without thousands separators";
    if (result == NUMBER_ROUNDED)
        return "has lost digits; save the file with numbers written in full";
    return result == NUMBER_TOO_LARGE ? "is too large" : "is not a valid number";
}
