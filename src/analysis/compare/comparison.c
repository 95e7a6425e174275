#include "analysis/compare/comparison.h"

#include <stdlib.h>

#include "analysis/compare/warnings.h"
#include "base/alloc.h"

static void build(struct comparison *comparison, const struct record *const records[SIDES],
                  const char *const paths[SIDES], const struct match *matches, size_t count)
{
    *comparison = (struct comparison){.paths = {paths[SIDE_OLD], paths[SIDE_NEW]},
                                      .pairs = xcalloc(count, sizeof(struct pair)),
                                      .pair_count = count};
    for (enum side side = 0; side < SIDES; side++)
        job_build(&comparison->jobs[side], records[side]);
    for (size_t i = 0; i < count; i++)
        pair_build(&comparison->pairs[i], &matches[i], comparison->jobs);
    comparison->warnings =
        warnings_of(comparison->jobs, comparison->pairs, count, &comparison->warning_count);
}

void comparison_build(struct comparison *comparison, const struct record *const records[SIDES],
                      const char *const paths[SIDES])
{
    size_t count;
    struct match *matches = match_runs(records, &count);

    build(comparison, records, paths, matches, count);
    free(matches);
}

void comparison_build_at(struct comparison *comparison, const struct record *const records[SIDES],
                         const char *const paths[SIDES], const struct snapshot *const marks[SIDES])
{
    build(comparison, records, paths,
          &(struct match){MATCH_MARK, {marks[SIDE_OLD], marks[SIDE_NEW]}}, 1);
}

void comparison_release(struct comparison *comparison)
{
    for (size_t i = 0; i < comparison->pair_count; i++)
        pair_release(&comparison->pairs[i]);
    for (enum side side = 0; side < SIDES; side++)
        job_release(&comparison->jobs[side]);
    for (size_t i = 0; i < comparison->warning_count; i++)
        free(comparison->warnings[i]);
    free(comparison->pairs);
    free(comparison->warnings);
    *comparison = (struct comparison){0};
}
