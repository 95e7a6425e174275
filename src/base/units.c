#include "base/units.h"

#include <inttypes.h>
#include <locale.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct unit {
    const char *name;
    int64_t factor;
};

/* As in "1.5 GiB". UNKNOWN if the text is malformed; INT64_MAX if the value is above `largest`. */
static int64_t scaled(const char *text, const struct unit *units, int64_t largest)
{
    char *name;

    text += strspn(text, " \t");
    size_t digits = strspn(text, "0123456789.");
    /* The locale is that of the program that we are loaded in. glibc makes this one for nothing. */
    long double number = strtold_l(text, &name, newlocale(LC_ALL_MASK, "C", NULL));
    if (digits == 0 || digits > 40 || name != text + digits)
        return UNKNOWN;
    name += strspn(name, " \t");
    size_t length = strcspn(name, " \t\r\n");
    if (name[length + strspn(name + length, " \t\r\n")])
        return UNKNOWN;
    while (units->name &&
           (strlen(units->name) != length || strncasecmp(name, units->name, length) != 0))
        units++;
    if (!units->name)
        return UNKNOWN;
    number *= (long double)units->factor;
    return number > (long double)largest ? INT64_MAX : max64((int64_t)(number + 0.5L), number > 0);
}

int parse_size(const char *text, int64_t *bytes, struct error *error)
{
    static const struct unit units[] = {
        {"", 1},           {"b", 1},           {"k", KIB},   {"kb", KIB},  {"kib", KIB},
        {"m", MIB},        {"mb", MIB},        {"mib", MIB}, {"g", GIB},   {"gb", GIB},
        {"gib", GIB},      {"t", TIB},         {"tb", TIB},  {"tib", TIB}, {"p", KIB * TIB},
        {"pb", KIB * TIB}, {"pib", KIB * TIB}, {NULL, 0}};

    *bytes = scaled(text, units, MIB * TIB);
    if (*bytes == UNKNOWN)
        return fail(error, "'%.60s' is not a size; write it like 512M or 2G", text);
    if (*bytes == INT64_MAX)
        return fail(error, "'%.60s' is above the largest size, 1024 PiB", text);
    return 0;
}

int parse_duration(const char *text, int64_t *milliseconds, struct error *error)
{
    static const struct unit units[] = {{"", 1000},     {"ms", 1},       {"s", 1000},
                                        {"sec", 1000},  {"m", 60000},    {"min", 60000},
                                        {"h", 3600000}, {"d", 86400000}, {NULL, 0}};

    *milliseconds = scaled(text, units, INT64_C(366) * 86400000);
    if (*milliseconds == UNKNOWN)
        return fail(error, "'%.60s' is not a time; write it like 5, 1.5, 500ms, 2m or 1h", text);
    if (*milliseconds == INT64_MAX)
        return fail(error, "'%.60s' is longer than a year", text);
    return 0;
}

int parse_percent(const char *text, int64_t *ppm, struct error *error)
{
    static const struct unit units[] = {{"", 10000}, {"%", 10000}, {NULL, 0}};

    *ppm = scaled(text, units, 1000000000);
    if (*ppm == UNKNOWN || *ppm == INT64_MAX)
        return fail(error, "'%.60s' is not a percentage; write it like 2%%", text);
    return 0;
}

int parse_count(const char *text, int64_t low, int64_t high, int64_t *count, struct error *error)
{
    static const struct unit units[] = {{"", 1}, {NULL, 0}};

    *count = strchr(text, '.') ? UNKNOWN : scaled(text, units, INT64_MAX / 2);
    if (*count == UNKNOWN || *count == INT64_MAX || *count < low || *count > high)
        return fail(error, "'%.60s' is not a whole number from %" PRId64 " to %" PRId64, text, low,
                    high);
    return 0;
}

struct label format_size(int64_t bytes)
{
    static const char *const names[] = {"KiB", "MiB", "GiB", "TiB", "PiB", "EiB"};
    struct label label = {"-"};

    if (bytes >= KIB) {
        double value = (double)bytes / 1024;
        size_t unit = 0;

        for (; value >= 1023.95; unit++)
            value /= 1024;
        snprintf(label.text, sizeof label.text, "%.*f %s", unit >= 2 && value < 99.995 ? 2 : 1,
                 value, names[unit]);
    } else if (bytes >= 0) {
        snprintf(label.text, sizeof label.text, "%d B", (int)bytes);
    }
    return label;
}

struct label format_duration(int64_t milliseconds)
{
    struct label label = {"-"};
    int64_t seconds = milliseconds / 1000 + (milliseconds % 1000 >= 500);

    if (milliseconds < 0)
        return label;
    if (milliseconds < 1000)
        snprintf(label.text, sizeof label.text, "%d ms", (int)milliseconds);
    else if (milliseconds < 59950)
        snprintf(label.text, sizeof label.text, "%.1f s", (double)milliseconds / 1000);
    else if (seconds < 3600)
        snprintf(label.text, sizeof label.text, "%dm%02ds", (int)seconds / 60, (int)seconds % 60);
    else
        snprintf(label.text, sizeof label.text, "%" PRId64 "h%02dm", seconds / 3600,
                 (int)(seconds / 60 % 60));
    return label;
}
