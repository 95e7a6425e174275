#include "accounting/load.h"

#include <string.h>

#include "accounting/refusal.h"

/* In the order in which they are tried: the most distinctive first. */
/* clang-format off */
static const struct format *const formats[] = {
    &format_bjobs_json,
    &format_qstat_json,
    &format_sacct_json,
    &format_qstat,
    &format_pbs,
    &format_lsb_acct,
    &format_sacct,
    &format_bjobs,
    &format_six_column,
    NULL,
};
/* clang-format on */

int job_list_load(struct job_list *list, const char *path, const struct format *first,
                  const struct read_options *options, struct error *error)
{
    struct input *input = input_open(path, error);
    const struct format *format = first;
    size_t length;
    int result = 0;

    if (!input)
        return -1;
    const char *text = input_preview(input, &length);
    for (size_t i = 0; format && !format->recognize(text, length, options); i++)
        format = formats[i];
    if (strspn(text, " \t\r\n") == length && length < INPUT_PREVIEW)
        job_list_note(list, "%s is empty", input_name(input));
    else if (format)
        result = format->read(input, options, list, error);
    else if (options->columns)
        result = fail(error,
                      "%s:1: no line fits --columns '%.200s'; name every column, in order, as "
                      "sacct -o or bjobs -o does, or as job,index,user,cpus,used,reserved",
                      input_name(input), options->columns);
    else
        result = refuse_input(input, error);
    return input_close(input, error) < 0 ? -1 : result;
}
