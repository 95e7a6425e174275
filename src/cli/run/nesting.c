#include "cli/run/nesting.h"

#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/alloc.h"
#include "launchers/component.h"
#include "rank/rank_protocol.h"
#include "record/reader.h"
#include "record/settings.h"

/* By its missing end, as the writer may be on another host and locks may not reach it. */
static bool output_is_outer_record(void)
{
    const char *path = getenv("MEMPROFILE_OUTPUT");
    struct record record = {0};
    struct stat status;
    bool is_open = path && (component_profiles_job() || getenv(SOCKET_VARIABLE)) &&
                   stat(path, &status) == 0 && S_ISREG(status.st_mode) &&
                   record_load(&record, path, NULL) == 0 && record.end.time_ms == UNKNOWN;

    record_release(&record);
    return is_open;
}

/* An outer `run` with agents has removed both itself. */
void nesting_forget_outer(void)
{
    if (!component_profiles_job())
        return;
    unsetenv("MEMPROFILE");
    if (output_is_outer_record())
        unsetenv("MEMPROFILE_OUTPUT");
}

void nesting_spare_outer_record(void)
{
    if (!output_is_outer_record())
        return;
    char *other = xasprintf("%s.inner-%d", getenv("MEMPROFILE_OUTPUT"), getpid());

    say("an outer profile is writing %s, so this record is %s", getenv("MEMPROFILE_OUTPUT"), other);
    settings_override("MEMPROFILE_OUTPUT", other);
    free(other);
}
