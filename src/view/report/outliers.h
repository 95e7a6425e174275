/* The ranks or hosts that are far from the rest, high or low. Running out of memory is fatal. */
#ifndef VIEW_REPORT_OUTLIERS_H
#define VIEW_REPORT_OUTLIERS_H

#include "view/document.h"
#include "view/html/member.h"

/* A zeroed struct is empty. */
struct outliers {
    struct outlier *items;
    size_t count;
    bool searched; /* there were enough members to tell */
};

/* Look among peers, whose PSS is known and was taken in one way: `measure`, such as "peak". Their
 * strings must last until outliers_finish. */
void outliers_find(struct outliers *outliers, const struct chart_member *members, size_t count,
                   const char *measure);

/* Name every one, the farthest with their figures, and release them. `noun` is singular.
 */
void outliers_finish(struct outliers *outliers, struct document *document, const char *noun);

#endif
