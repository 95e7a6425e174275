/* ssh, and the commands of other schedulers that run a program out of our sight. */
#include "launchers/launcher.h"

const struct launcher ssh_launcher = {
    .commands = {[ROLE_REMOTE_SHELL] = "ssh rsh qrsh oarsh", [ROLE_SUBMIT] = "oarsub"},
    .callers = "scp sftp rsync git svn sshfs",
};
