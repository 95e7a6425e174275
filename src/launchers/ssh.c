/* ssh, and the commands of other schedulers that run a program out of our sight. */
#include "launchers/launcher.h"

const struct launcher ssh_launcher = {
    .commands = {[ROLE_REMOTE_SHELL] = "ssh rsh blaunch lsrun pbsdsh pbs_tmrsh qrsh oarsh",
                 [ROLE_SUBMIT] = "qsub bsub oarsub"},
    .callers = "scp sftp rsync git svn sshfs",
};
