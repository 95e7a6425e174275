#include "view/phrase.h"

#include <inttypes.h>
#include <math.h>
#include <stdarg.h>
#include <stdio.h>

#include "analysis/breakdown.h"

struct phrase phrase_of(const char *format, ...)
{
    struct phrase phrase;
    va_list arguments;

    va_start(arguments, format);
    vsnprintf(phrase.text, sizeof phrase.text, format, arguments);
    va_end(arguments);
    return phrase;
}

const char *qualifier_of(bool estimated, bool partial)
{
    if (partial)
        return estimated ? "at least ~" : "at least ";
    return estimated ? "~" : "";
}

const char *moment_qualifier(const struct moment *moment)
{
    return qualifier_of(moment_is_estimate(moment), moment->partial);
}

struct phrase format_figure(int64_t bytes, bool estimated, bool partial)
{
    return phrase_of("%s%s", bytes >= 0 ? qualifier_of(estimated, partial) : "",
                     format_size(bytes).text);
}

struct phrase amount_phrase(struct amount amount)
{
    return format_figure(amount.bytes, amount.estimated, amount.partial);
}

struct phrase format_share(int64_t part, int64_t whole)
{
    double percent = part ? 100 * (double)part / (double)whole : 0;

    return percent >= 0.1 || part == 0 ? phrase_of("%.1f%%", percent) : phrase_of("<0.1%%");
}

struct phrase format_rate(double bytes_per_second)
{
    double seconds = bytes_per_second >= MIB ? 1 : bytes_per_second * 60 >= MIB ? 60 : 3600;
    const char *unit = seconds == 1 ? "a second" : seconds == 60 ? "a minute" : "an hour";

    return phrase_of("%s %s", format_size((int64_t)fmin(bytes_per_second * seconds, 0x1p62)).text,
                     unit);
}

struct phrase format_outside_pss(int64_t swap, int64_t hugetlb)
{
    return phrase_of("%s%s", swap < MIB ? "" : phrase_of(", swap %s", format_size(swap).text).text,
                     hugetlb < MIB ? ""
                                   : phrase_of(", hugetlb %s", format_size(hugetlb).text).text);
}

struct phrase format_rank(int32_t rank, const char *step, const char *host)
{
    return phrase_of("rank %" PRId32 "%s%.100s%s%.255s", rank, step ? " of " : "", step ? step : "",
                     host ? " on " : "", host ? host : "");
}

struct phrase member_name(const struct chart_member *member)
{
    return member->rank == UNKNOWN ? phrase_of("%.255s", member->host)
                                   : format_rank(member->rank, member->step, member->host);
}

struct phrase format_shape(size_t ranks, size_t hosts)
{
    return phrase_of("%zu rank%s, %zu host%s", ranks, plural(ranks), hosts, plural(hosts));
}

struct phrase format_ending(const struct record *record, enum ending ending)
{
    if (ending == ENDING_FAILED && record->end.exit_status > 0)
        return phrase_of("failed with status %" PRId32, record->end.exit_status);
    return phrase_of("%s", ending_words(record, ending));
}

struct phrase rough_time(int64_t time_ms, bool in_full)
{
    static const struct {
        int64_t ms;
        const char *name, *symbol;
    } units[] = {{86400000, "day", "d"},
                 {3600000, "hour", "h"},
                 {60000, "minute", "min"},
                 {1000, "second", "s"}};
    size_t unit = 0;

    while (unit + 1 < COUNT_OF(units) && time_ms < units[unit].ms * 3 / 2)
        unit++;
    double exact = (double)time_ms / (double)units[unit].ms;
    double count = exact > 20 ? 5 * round(exact / 5) : fmax(round(exact), 1);

    return in_full ? phrase_of("about %.0f %s%s", count, units[unit].name, count > 1 ? "s" : "")
                   : phrase_of("~%.0f %s", count, units[unit].symbol);
}

struct label mark_suffix(const struct round *round)
{
    struct label label = {""};

    if (round->occurrence > 1)
        snprintf(label.text, sizeof label.text, " #%" PRId32, round->occurrence);
    return label;
}

struct phrase snapshot_name(const struct snapshot *snapshot)
{
    const struct round *round = &snapshot->round;
    struct label time = format_duration(round->time_ms);

    if (snapshot_is_mark(snapshot))
        return phrase_of("%.255s%s at %s", round->mark, mark_suffix(round).text, time.text);
    if (breakdown_is_at(snapshot, MOMENT_LIMIT))
        return phrase_of("at the limit, at %s", time.text);
    if (breakdown_is_at(snapshot, MOMENT_KILL))
        return phrase_of("before the kill, at %s", time.text);
    return phrase_of("%s%s", snapshot_is_near_peak(snapshot) ? "near the peak, at " : "",
                     time.text);
}
