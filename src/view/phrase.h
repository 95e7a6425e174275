/* The words for figures, ranks and snapshots that the views share. */
#ifndef VIEW_PHRASE_H
#define VIEW_PHRASE_H

#include "analysis/ending.h"
#include "analysis/outliers.h"
#include "base/units.h"
#include "record/curve.h"
#include "record/record.h"

/* Returned by value, as a label is, but long enough for names. */
struct phrase {
    char text[400];
};

/* What does not fit is cut. */
struct phrase phrase_of(const char *format, ...) PRINTF_LIKE(1, 2);

/* What goes before a size that is in doubt: "", "~", "at least " or "at least ~". */
const char *qualifier_of(bool estimated, bool partial);
const char *moment_qualifier(const struct moment *moment);

/* "at least ~1.50 GiB"; "-" for UNKNOWN. */
struct phrase format_figure(int64_t bytes, bool estimated, bool partial);
struct phrase amount_phrase(struct amount amount);

/* "12.5%"; "<0.1%" for what is less, but not nothing. */
struct phrase format_share(int64_t part, int64_t whole);

/* "3.0 MiB a minute": in the shortest unit of time that makes it a MiB or more. */
struct phrase format_rate(double bytes_per_second);

/* "rank 3 of ./solver on n1". `step` is a label. It and `host` may be NULL. */
struct phrase format_rank(int32_t rank, const char *step, const char *host);

/* The same, or a host's name. */
struct phrase member_name(const struct chart_member *member);

/* "8 ranks, 2 hosts". */
struct phrase format_shape(size_t ranks, size_t hosts);

/* What the job did: "finished", "failed with status 7" or "was ended as asked". */
struct phrase format_ending(const struct record *record, enum ending ending);

/* No more exactly than a forecast deserves: "about 40 minutes" in full, or else "~40 min". */
struct phrase rough_time(int64_t time_ms, bool in_full);

/* What follows a mark's name wherever it is shown: " #2", or nothing for its first occurrence. */
struct label mark_suffix(const struct round *round);

/* "5.0 s", or "after setup #2 at 5.0 s". */
struct phrase snapshot_name(const struct snapshot *snapshot);

/* The ending of a regular noun: "" or "s". */
static inline const char *plural(size_t count)
{
    return count == 1 ? "" : "s";
}

/* ", swap 20.0 MiB, hugetlb 1.00 GiB", without one that is under 1 MiB. */
struct phrase format_outside_pss(int64_t swap, int64_t hugetlb);

#endif
