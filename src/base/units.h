/* Sizes, durations, percentages and counts, as users write and read them. No locale applies. */
#ifndef BASE_UNITS_H
#define BASE_UNITS_H

#include "base/error.h"

/* "512", "2G", "1.5 GiB", "300mb": powers of 1024, bytes without a unit, at most 1 EiB. */
int parse_size(const char *text, int64_t *bytes, struct error *error);

/* "5", "1.5", "500ms", "90s", "2m", "1h", "1d": seconds without a unit, at most a year.
 * A time above zero is at least 1 ms. */
int parse_duration(const char *text, int64_t *milliseconds, struct error *error);

/* "2%" or "2" gives 20000 parts per million. At most 100000%. */
int parse_percent(const char *text, int64_t *ppm, struct error *error);

/* A whole decimal number from `low` to `high`. */
int parse_count(const char *text, int64_t low, int64_t high, int64_t *count, struct error *error);

/* Returned by value, so that `format_size(n).text` can be an argument of printf. */
struct label {
    char text[32];
};

/* "512 B", "36.2 MiB", "1.50 GiB"; "-" for UNKNOWN. */
struct label format_size(int64_t bytes);

/* "250 ms", "5.0 s", "2m05s", "3h07m"; "-" for UNKNOWN. */
struct label format_duration(int64_t milliseconds);

#endif
