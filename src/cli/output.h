/* The file that -o names for a report. A process has one at a time. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <stdio.h>

/* Standard output if `path` is NULL or "-". It exits with status 2 if the file cannot be written,
 * holds a record or accounting, or is one of the `input_count` inputs, where "-" is standard input.
 */
FILE *output_open(const char *path, char *const *inputs, size_t input_count);

/* Only now is an earlier file replaced, in one step. It exits with status 2 if any write failed. */
void output_close(FILE *out);

#endif
