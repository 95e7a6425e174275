# shellcheck shell=bash
# In place of slurm.sh, for a Slurm that records every job as docs/site.md says. SITE_SETTINGS has
# further lines for slurm.conf. The spool is $spool, and the hosts' system log is the file $syslog.

export CLUSTER_SETTINGS="Prolog=/run/shared/prolog
Epilog=/run/shared/epilog
PrologFlags=Alloc
${SITE_SETTINGS-}"
# shellcheck source=test/lib/slurm.sh
. "$(dirname "${BASH_SOURCE[0]}")/slurm.sh"

spool=$SHARED/spool syslog=$SHARED/syslog

# site_script prolog|epilog WORD...: it calls `memprofile site` with these words.
site_script() {
    script "$SHARED/$1" "PATH=/usr/bin:/bin timeout 2 $FULL_PATH site ${*:2}" "exit 0"
}

# site_flags FLAG...: set up anew, with these flags besides the spool.
# shellcheck disable=SC2120
site_flags() {
    site_script prolog start --spool "$spool" "$@" && site_script epilog stop
}

site_is_idle() {
    ! pgrep -r R,S,D,T -a memprofile >&2
}

# Each host gets a /dev of its own, so that its log is ours.
start_syslog() {
    local host
    # shellcheck disable=SC2016 # for Perl
    perl -MIO::Socket::UNIX -e 'umask 0; $| = 1;
        my $log = IO::Socket::UNIX->new(Type => SOCK_DGRAM, Local => shift) or die $!;
        while (defined $log->recv(my $line, 4096)) { chomp $line; print "$line\n" if $line =~ /memprofile/ }' \
        "$SHARED/syslog.socket" >>"$syslog" 3>&- 4>&- 5>&- 6>&- 7>&- &
    lasting_processes+="/proc/$! "
    disown
    eventually test -S "$SHARED/syslog.socket" || return
    for host in ${HOSTS//,/ }; do
        # shellcheck disable=SC2016 # for that shell
        on "$host" sh -ec 'mkdir /run/node/dev && cd /run/node/dev && mkdir shm &&
            cp -a /dev/null /dev/zero /dev/full /dev/random /dev/urandom /dev/fd /dev/std* . &&
            ln -s "$SHARED/syslog.socket" log && mount --bind /dev/shm shm && mount --rbind . /dev' || return
    done
}

install -d -m 1777 "$spool" && site_flags && start_syslog || exit 1
