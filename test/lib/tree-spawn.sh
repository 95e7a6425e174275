# shellcheck shell=bash
# After launcher.sh, on seven hosts: have Open MPI start its daemons as a tree of three levels.

export OMPI_MCA_routed_radix=2 PRTE_MCA_rml_base_radix=2

# Have each login noted in the file logins, as "FROM TO".
note_logins() {
    # shellcheck disable=SC2016 # for the script
    printf '#!/bin/bash\necho "$(hostname) $1" >>%q\nexec %q "$@"\n' "$PWD/logins" "$RSH" \
        >"$HOME/login" && chmod +x "$HOME/login" &&
        export OMPI_MCA_plm_rsh_agent=$HOME/login PRTE_MCA_plm_ssh_agent=$HOME/login
}

tree_had_three_levels() {
    awk '{ parent[$2] = $1 }
        END { for (host in parent) if (parent[parent[parent[host]]] == "head") exit 0; exit 1 }' \
        logins || complain "no daemon was three logins from the head:" logins
}
