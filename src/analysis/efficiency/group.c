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

static const char *remedy(enum scheduler scheduler, enum job_label label)
{
    static const char *const remedies[][LABEL_MONTH + 1] = {
        [SCHEDULER_SLURM] = {[LABEL_ACCOUNT] = "add Account to sacct -o",
                             [LABEL_PARTITION] = "add Partition to sacct -o",
                             [LABEL_NAME] = "add JobName to sacct -o",
                             [LABEL_MONTH] = "add End to sacct -o"},
        [SCHEDULER_PBS] = {[LABEL_ACCOUNT] = "PBS has it for jobs submitted with qsub -A or -P",
                           [LABEL_PARTITION] = "the input needs PBS's queue",
                           [LABEL_NAME] = "the input needs PBS's jobname or Job_Name",
                           [LABEL_MONTH] = "the input needs PBS's end, obittime or stime"},
        [SCHEDULER_LSF] = {[LABEL_ACCOUNT] = "add proj_name to bjobs -o",
                           [LABEL_PARTITION] = "add queue to bjobs -o",
                           [LABEL_NAME] = "add job_name to bjobs -o",
                           [LABEL_MONTH] = "add finish_time to bjobs -o, with LSB_DISPLAY_YEAR=Y"},
    };

    return remedies[scheduler][label] ? remedies[scheduler][label]
                                      : "use the output of sacct, qstat or bjobs, which has it";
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
    const char *advice = remedy((enum scheduler)example->scheduler, list->label);
    if (lacking == counted)
        return fail(error, "--by %s: the input gives no job's %s; %s", word, word, advice);
    job_list_note(list, "the input gives no %s for %zu of %zu jobs, whose row is '-'; %s", word,
                  lacking, counted, advice);
    return 0;
}
