/* ssh, and the remote shells of schedulers. */
#include "launchers/launcher.h"

const struct launcher ssh_launcher = {
    .commands = {[ROLE_REMOTE_SHELL] = "ssh rsh blaunch lsrun pbsdsh pbs_tmrsh qrsh oarsh"},
    .callers = "scp sftp rsync git svn sshfs",
};
