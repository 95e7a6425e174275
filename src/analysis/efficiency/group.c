#include "analysis/efficiency/group.h"

const char *const group_words[] = {
    [LABEL_NONE] = "user", [LABEL_ACCOUNT] = "account", [LABEL_PARTITION] = "partition",
    [LABEL_NAME] = "name", [LABEL_MONTH] = "month",     NULL};

const char *const group_headings[] = {[LABEL_NONE] = "User",
                                      [LABEL_ACCOUNT] = "Account",
                                      [LABEL_PARTITION] = "Partition",
                                      [LABEL_NAME] = "Name",
                                      [LABEL_MONTH] = "Month"};

const char *group_of(const struct job_list *list, const struct accounted_job *job)
{
    return list->label == LABEL_NONE ? job->user : job->label;
}

int group_check(struct job_list *list, struct error *error)
{
    const struct accounted_job *example = NULL;
    size_t counted = 0, lacking = 0;

    for (size_t i = 0; list->label != LABEL_NONE && i < list->count; i++) {
        const struct accounted_job *job = &list->jobs[i];

        counted += !job->skipped;
        if (!job->skipped && !group_of(list, job) && lacking++ == 0)
            example = job;
    }
    if (!example)
        return 0;
    const char *word = group_words[list->label];
    const char *advice = scheduler_label_advice((enum scheduler)example->scheduler, list->label);
    if (lacking == counted)
        return fail(error, "--by %s: the input gives no job's %s; %s", word, word, advice);
    job_list_note(list, "the input gives no %s for %zu of %zu jobs, whose row is '-'; %s", word,
                  lacking, counted, advice);
    return 0;
}
