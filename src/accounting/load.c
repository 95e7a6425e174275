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

int job_list_load(struct job_list *list, struct input *input, const struct read_options *options,
                  struct error *error)
{
    const struct format *const *format = formats;
    size_t length;
    const char *text = input_preview(input, &length);

    if (strspn(text, " \t\r\n") == length && length < INPUT_PREVIEW) {
        job_list_note(list, "%s is empty", input_name(input));
        return 0;
    }
    while (*format && !(*format)->recognize(text, length, options))
        format++;
    if (*format)
        return (*format)->read(input, options, list, error);
    if (options->columns)
        return fail(error,
                    "%s:1: no line fits --columns '%.200s'; name every column, in order, as "
                    "sacct -o or bjobs -o does, or as job,index,user,cpus,used,reserved",
                    input_name(input), options->columns);
    return refuse_input(input, error);
}
