#include "accounting/lsf.h"

#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "accounting/number.h"

#define SKIP_UNREADABLE "its rusage[mem=] cannot be read"
#define SKIP_SEVERAL "its resource requirement has several reservations"

void lsf_count_hosts(const char *list, struct accounted_job *job)
{
    static const char separators[] = ": ,";
    struct table seen = {0};
    int64_t slots = 0;

    if (strcmp(list, "-") == 0)
        return;
    while (slots <= INT32_MAX && *(list += strspn(list, separators))) {
        size_t digits = strspn(list, "0123456789");
        bool has_count = digits > 0 && list[digits] == '*';
        const char *host = has_count ? list + digits + 1 : list;
        size_t length = strcspn(host, separators);

        slots = sum_known(slots, has_count ? strtoll(list, NULL, 10) : 1);
        if (length == 0)
            slots = INT64_MAX;
        else
            xtable_put(&seen, host, length, job);
        list = host + length;
    }
    if (slots > 0 && slots <= INT32_MAX) {
        job->cpus = (int32_t)slots;
        job->nodes = (int32_t)seen.count;
    }
    table_release(&seen);
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* What follows the next "mem=" inside a rusage[], or NULL. `inside` says that `text` is in one. */
static const char *find_memory(const char *text, bool inside)
{
    for (; *text; text++) {
        if (!inside && strncmp(text, "rusage", 6) == 0 && *skip_spaces(text + 6) == '[') {
            text = skip_spaces(text + 6);
            inside = true;
        } else if (*text == ']') {
            inside = false;
        } else if (inside && strncmp(text, "mem", 3) == 0 && strchr("[:,| ", text[-1]) &&
                   *skip_spaces(text + 3) == '=') {
            return skip_spaces(skip_spaces(text + 3) + 1);
        }
    }
    return NULL;
}

/* "2000.00" or "4GB", moving `at` past it. UNKNOWN if it is neither. */
static int64_t read_amount(const char **at, const struct read_options *options, bool *is_bare)
{
    struct cell amount = {*at, strspn(*at, "0123456789.")};

    *is_bare |= !is_letter(amount.text[amount.length]);
    while (is_letter(amount.text[amount.length]))
        amount.length++;
    *at += amount.length;
    return max64(number_size(amount, '.', options->lsf_unit), UNKNOWN);
}

/* A reservation in phases, "(4000 1000)", counts as its largest. */
static int64_t read_phases(const char **at, const struct read_options *options, bool *is_bare)
{
    int64_t largest = UNKNOWN;

    if (**at != '(')
        return read_amount(at, options, is_bare);
    for (*at = skip_spaces(*at + 1); **at != ')'; *at = skip_spaces(*at)) {
        int64_t bytes = read_amount(at, options, is_bare);

        if (bytes == UNKNOWN)
            return UNKNOWN;
        largest = max64(largest, bytes);
    }
    ++*at;
    return largest;
}

static bool read_scope(const char **at, enum lsf_scope *scope)
{
    static const char *const names[] = {
        [LSF_PER_HOST] = "/host", [LSF_PER_TASK] = "/task", [LSF_PER_JOB] = "/job"};

    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (strncasecmp(*at, names[i], strlen(names[i])) == 0) {
            *at += strlen(names[i]);
            *scope = (enum lsf_scope)i;
            return true;
        }
    }
    return false;
}

static bool give_up(struct accounted_job *job, const char *reason)
{
    if (!job->skipped)
        job->skipped = reason;
    return true;
}

bool lsf_read_reservation(const char *requirement, const struct source *source,
                          struct accounted_job *job)
{
    const struct read_options *options = source->options;
    const char *at = find_memory(requirement, false);
    enum lsf_scope scope = options->lsf_scope;
    bool is_bare = false;

    if (!at)
        return false;
    int64_t bytes = read_phases(&at, options, &is_bare);
    bool has_scope = read_scope(&at, &scope);
    if (bytes == UNKNOWN || !*at || !strchr("]:,| ", *at))
        return give_up(job, SKIP_UNREADABLE);
    /* The file does not say which hosts each part of "1*{...} + 8*{...}" got, nor which of several
     * alternatives was met. */
    if (find_memory(at, true) || strstr(requirement, "*{"))
        return give_up(job, SKIP_SEVERAL);
    if (bytes == 0)
        return false;
    if (job->nodes <= 0 && (job->cpus == 1 || strstr(requirement, "span[hosts=1]")))
        job->nodes = 1;
    int64_t times = scope == LSF_PER_JOB ? 1 : scope == LSF_PER_TASK ? job->cpus : job->nodes;
    if (times <= 0 && !job->skipped)
        job_list_note(source->list,
                      "an LSF reservation is for each %s, so bjobs -o must also print %s",
                      scope == LSF_PER_TASK ? "task" : "host",
                      scope == LSF_PER_TASK ? "slots" : "exec_host or nexec_host");
    if (times <= 0)
        return give_up(job, SKIP_NO_RESERVATION);
    if (bytes > INT64_MAX / times)
        return give_up(job, SKIP_UNREADABLE);
    job->reserved = bytes * times;
    if (is_bare && !options->lsf_unit_given)
        job_list_note(source->list, "LSF reservations without a unit were taken as MiB; if "
                                    "LSF_UNIT_FOR_LIMITS is not MB at your site, give --lsf-unit");
    if (!has_scope && !options->lsf_scope_given && job->cpus != 1)
        job_list_note(source->list,
                      "LSF reservations without a scope were taken as per host; if your site "
                      "sets RESOURCE_RESERVE_PER_TASK, give --lsf-scope task");
    return true;
}
