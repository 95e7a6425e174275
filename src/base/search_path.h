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

/* What a stand-in hides: the next command of its name on PATH that is no stand-in. What comes
 * before it may be its caller, and is passed over. So is `wrapper`, or NULL, and what comes before
 * that. */
bool search_path_behind(const char *stand_in, const char *wrapper, char path[static PATH_MAX]);

/* The real path of a command, looked up as a shell would but through any stand-in, to be freed; or
 * NULL. */
char *find_command(const char *name);
bool command_is_runnable(const char *name);

#endif
