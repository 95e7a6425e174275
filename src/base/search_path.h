/* Finding commands on PATH, where a launcher may lie behind our stand-in for it. */
#ifndef BASE_SEARCH_PATH_H
#define BASE_SEARCH_PATH_H

#include <limits.h>

#include "base/common.h"

/* PATH, or what execvp takes in its absence. */
const char *search_path(void);

/* The next executable file of this name in a list of folders, which is moved past it and is NULL at
 * its end. The path has a slash, and its links are not resolved. */
bool search_path_next(const char **folders, const char *name, char path[static PATH_MAX]);

/* Whether a file is a stand-in, of any installation. */
bool is_stand_in(const char *path);

/* PATH reaches a stand-in's folder by way of its launcher's, as in
 * /opt/mpi/bin/../../../usr/lib/... So the stand-in's path says what it runs, on every host and
 * under any PATH, and nothing has to be written down. This variable lists the same folders, for a
 * path that has lost its dots. */
#define STAND_INS_VARIABLE "MEMPROFILE_STAND_INS"

/* "PID FILE": a stand-in in that process became FILE, which may call a stand-in again. That is
 * `memprofile run`, or a site's script that looks for the real launcher on PATH. */
#define STAND_IN_VARIABLE "MEMPROFILE_STAND_IN"

/* The name of the launcher that the stand-in at this path is for. */
void stand_in_name(const char *stand_in, char name[static NAME_MAX + 1]);

/* What a stand-in hides from a search of PATH: the next command of its name that is no stand-in.
 * What comes before it may be its caller, and is passed over. So is `wrapper`, or NULL, and what
 * comes before that. */
bool search_path_behind(const char *stand_in, const char *wrapper, char path[static PATH_MAX]);

/* For a stand-in that is called by its path: the launcher that it was put in front of. False if
 * nothing tells, as what PATH has now may be another MPI. */
bool stand_in_launcher(const char *stand_in, char path[static PATH_MAX]);

/* Whether a search of PATH can have given this very path. */
bool search_path_gives(const char *file);

/* The real path of a command, looked up as a shell would but through any stand-in. */
bool find_command(const char *name, char real[static PATH_MAX]);
bool command_is_runnable(const char *name);

/* A list with colons, which may be NULL, with `item` put first or last; to be freed. NULL if it is
 * there already, or memory ran out. */
char *list_with(const char *list, const char *item, bool first);

#endif
