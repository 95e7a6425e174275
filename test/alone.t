#!/bin/bash
# needs: launcher
test_description='a job has the same output, errors, status and environment, alone and profiled'
. "$(dirname "$0")/lib/slurm.sh"
. "$TEST_SOURCE/lib/hydra.sh"

jobs=$SHARED/jobs
mkdir "$jobs"
cp "$mpich/bin/mpiexec.hydra" "$mpich/bin/hydra_pmi_proxy" "$SHARED/bin"

# compile COMPILER NAME BODY [FLAG...]
compile() {
    printf '#include <%s.h>\n' stdio stdlib sys/wait unistd |
        cat - <(echo "int main(void) { $3 }") | "$1" -x c -o "$jobs/$2" - "${@:4}"
}

test_expect_success 'build the jobs' '
    script "$jobs/speaks" "echo out" "echo err >&2" &&
    script "$jobs/fails" "exit 7" &&
    script "$jobs/reads" "tr a-z A-Z" &&
    script "$jobs/state" "ls /proc/self/fd" "grep ^Sig[BI] /proc/self/status" "ulimit -n" umask &&
    script "$jobs/python" "exec /usr/bin/python3 -c \"import os; print(os.system(\\\"exit 3\\\"))\"" &&
    compile "${CC:-cc}" reaps "int n = 0; while (wait(0) > 0) n++; return n;" &&
    compile "${CC:-cc}" static "puts(\"static\"); return 5;" -static &&
    compile musl-gcc musl "puts(\"musl\"); return 0;"
'

# outcome NAME COMMAND...: launchers name jobs and processes by numbers that change.
outcome() {
    if [[ ${*: -1} == */reads ]]; then
        echo input | as-user "${@:2}"
    else
        as-user "${@:2}" <>"$endless_input"
    fi >"$1.out" 2>"$1.raw"
    echo "status $?" >>"$1.out"
    sed -E 's/[0-9]+/N/g; s/-[a-zA-Z0-9]*-N@N/-N/' "$1.raw" | sort >"$1.err"
}

# fares_the_same LAUNCHER...: under a spool, where we print nothing ourselves.
fares_the_same() {
    local job
    for job in "$jobs"/*; do
        outcome alone "$@" "$job" && outcome profiled memprofile run --spool "$PWD" -- "$@" "$job" &&
            test_cmp alone.out profiled.out && test_cmp alone.err profiled.err ||
            complain "in $job" || return
    done
}

sed -n '/^## What a job can notice/,/^## [^W]/p' "$TEST_SOURCE/../docs/launchers.md" |
    grep -o '`[A-Z][A-Za-z_*]*`' | tr -d '`' | sed 's/[*]/.*/' >"$HOME/documented"

# Two runs alone show which variables the launcher itself changes from run to run.
environment_differs_as_documented() {
    {
        as-user "$@" printenv | sort >first && as-user "$@" printenv | sort >second &&
            as-user memprofile run --format none -- "$@" printenv | sort >profiled
    } <>"$endless_input" && contains first ^PATH= || return
    comm -3 first second | tr -d '\t' | cut -d= -f1 | sort -u >unsteady
    comm -3 first profiled | tr -d '\t' | cut -d= -f1 | sort -u | comm -23 - unsteady |
        grep -vxf "$HOME/documented" >undocumented
    has_lines undocumented 0 && lacks profiled '[0-9a-f]{64}'
}

# Even alone, Open MPI prints only sometimes why a job has failed. Until Slurm has cleared up after
# the last job, it would choose another host, or say that this one waits.
for launcher in env "srun --quiet -n 1 -w n1" "mpiexec.hydra -n 1" "mpirun --quiet -n 1"; do
    slurm_case "$launcher" '
        fares_the_same $launcher && environment_differs_as_documented $launcher
    '
done

test_done
