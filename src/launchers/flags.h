/* Telling a launcher's flags and their values from the user's program. */
#ifndef LAUNCHERS_FLAGS_H
#define LAUNCHERS_FLAGS_H

#include "base/common.h"

/* Lists of names without their dashes; any may be NULL. */
struct flag_table {
    const char *exports_variables; /* those that stand for `sets_variables` where it is absent */
    bool joins_short;              /* as getopt does: -N2, -lo FILE */
    const char *no_value;
    const char *one_value;
    const char *two_values;     /* or one, as NAME=VALUE */
    const char *redirects;      /* send output to the file in their value */
    const char *names_programs; /* their value is a file of programs to start */
    const char *hosts;          /* their value lists the hosts */
    const char *ranks;          /* their value is the number of ranks */
    const char *sets_variable;  /* in the ranks, as NAME=VALUE or in two words */
    const char *sets_variables; /* the same, in a list with commas */
    const char *starts_nothing; /* such as --version */
    const char *interactive;    /* start a shell, in which jobs are yet to be launched */
};

struct flag {
    const char *name;
    size_t length;
    const char *value; /* the first, or NULL */
    int words;         /* how many it takes, itself included; the list may end sooner */
    char *const *rest; /* what follows those */
    bool doubtful;     /* the flag is unknown, and its value may be the program instead */
};

/* Read the flag at `words`. False if the flags end there. */
bool flag_read(const struct flag_table *table, char *const *words, struct flag *flag);
bool flag_is(const struct flag *flag, const char *names);

/* The value of the last of these flags before the program: "" if it has none, NULL if none is
 * there. */
const char *flags_find(const struct flag_table *table, char *const *words, const char *names);

/* The words after the next ":", which starts another program of the same launch; or NULL. */
char *const *flags_next_component(char *const *words);

#endif
