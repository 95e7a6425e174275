/* What a study of need says in words. The caller frees each text. */
#ifndef VIEW_SCALE_NEED_SENTENCES_H
#define VIEW_SCALE_NEED_SENTENCES_H

#include "analysis/scale/need_study.h"

/* The request, or why there is none. */
char *describe_need_answer(const struct need_study *study);

/* The law of a study that has a request. */
char *describe_need_law(const struct need_study *study);

/* What to keep in mind about the request. The caller frees the array too. */
char **describe_need_doubts(const struct need_study *study, size_t *count);

#endif
