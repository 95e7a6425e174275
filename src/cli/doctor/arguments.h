/* Parting a launcher's flags from the user's program, which `doctor` must never run. */
#ifndef CLI_DOCTOR_ARGUMENTS_H
#define CLI_DOCTOR_ARGUMENTS_H

#include "base/error.h"

/* The lists end with NULL, and their strings are the caller's. */
struct launch_line {
    char **launcher; /* with its flags, as given; to be freed */
    char **trial;    /* the same without flags that send output to files; to be freed */
    char **program;  /* may be empty */
    bool uses_exec;  /* `memprofile exec` stood before the program */
};

/* It refuses a line in which a word may be either a flag's value or the program. */
int launch_line_parse(struct launch_line *line, char **words, struct error *error);
void launch_line_release(struct launch_line *line);

#endif
