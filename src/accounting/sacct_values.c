#include "accounting/sacct_values.h"

#include <string.h>

#include "accounting/job_list.h"
#include "accounting/number.h"

uint16_t sacct_month(struct cell cell)
{
    if (cell.length < strlen("2025-03-04") || is_digit(cell.text[4]))
        return 0;
    int year = 100 * two_digits(cell.text) + two_digits(cell.text + 2);
    int month = two_digits(cell.text + 5);
    return year >= 1970 && year < 2100 && month >= 1 && month <= 12 ? month_of(year, month) : 0;
}

int64_t sacct_time(struct cell cell)
{
    if (cell.length == strlen("1741078288"))
        return max64(number_count(cell, '.'), UNKNOWN);
    int month = cell.length == strlen("2025-03-04T10:00:00") ? sacct_month(cell) : 0;
    if (!month)
        return UNKNOWN;
    /* A year that starts in March has its leap day last. */
    int64_t year = (month - 2) / 12, day = two_digits(cell.text + 8);
    int64_t days = 365 * year + year / 4 + (153 * ((month - 2) % 12) + 2) / 5 + day;
    int64_t hour = two_digits(cell.text + 11), minute = two_digits(cell.text + 14);
    int64_t second = two_digits(cell.text + 17);
    if (day < 0 || hour < 0 || minute < 0 || second < 0)
        return UNKNOWN;
    return ((days * 24 + hour) * 60 + minute) * 60 + second;
}

static bool is_one_of(char c, const char *set)
{
    return c && strchr(set, c);
}

const char *sacct_split_id(struct cell id, char mark, char digits[static SACCT_ID_DIGITS],
                           struct cell *job, struct cell *step)
{
    const char *at = id.text, *end = at + id.length;
    char separator = mark == ',' ? '.' : ',';

    while (at < end && is_digit(*at))
        at++;
    *job = (struct cell){id.text, (size_t)(at - id.text)};
    if (job->length <= 3 && end - at > 3 && *at == separator) {
        memcpy(digits, job->text, job->length);
        for (job->text = digits; end - at > 3 && *at == separator && is_digit(at[1]) &&
                                 is_digit(at[2]) && is_digit(at[3]) && job->length < 12;
             at += 4, job->length += 3)
            memcpy(digits + job->length, at + 1, 3);
    } else if (at < end && (*at == '_' || *at == '+')) {
        while (at < end && (is_digit(*at) || is_one_of(*at, "_+[]-,%:") ||
                            (*at == '.' && memchr(id.text, '[', id.length))))
            at++;
        job->length = (size_t)(at - id.text);
    }
    *step = at < end ? (struct cell){at + 1, (size_t)(end - at - 1)} : (struct cell){"", 0};
    if (end - at > 3 && !cell_ends_with(id, '+') && is_letter(end[-4]) && end[-3] == '+')
        return "has lost digits; import the column into the spreadsheet as text";
    return at == end || *at == '.' || *at == ',' ? NULL : "is not one of Slurm's";
}
