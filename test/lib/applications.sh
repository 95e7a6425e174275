# shellcheck shell=bash
# Real applications from Debian, at any size. They are linked with the system's Open MPI 4.
#
#     prepare_application petsc 64 && mpirun -n 4 "${application[@]}"
#
# NAME      SIZE                                   Default
# petsc     points on each edge of a cubic grid    64       ex45, with algebraic multigrid
# espresso  silicon atoms, a multiple of 8         64       pw.x: two steps, then forces
# lammps    cells of 4 atoms on each edge          40       a Lennard-Jones melt
# hpcc      MiB for each rank                      32       all of its tests
# torch     MiB of data                            128      a DataLoader with two workers; no MPI
#
# Each default takes a few seconds on two ranks, and any number of ranks will do.

# shellcheck disable=SC2034 # for the caller
applications=(petsc espresso lammps hpcc torch)

petsc_example=$(compgen -G '/usr/share/petsc/*/share/petsc/examples/src/ksp/ksp/tutorials/ex45.c' | tail -n 1)
silicon=/usr/share/espresso/pseudo/Si.pbe-nl-rrkjus_psl.1.0.0.UPF

# Otherwise each rank starts a thread for each core.
export OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

has_application() {
    case $1 in
    petsc) [[ $petsc_example ]] && pkg-config --exists PETSc ;;
    espresso) [[ -f $silicon ]] && command -v pw.x ;;
    lammps) command -v lmp ;;
    hpcc) command -v hpcc ;;
    torch) compgen -G '/usr/lib/python3/dist-packages/torch' ;;
    *) false ;;
    esac >/dev/null
}

# prepare_application NAME [SIZE]: write its input to the current folder, and set the array
# $application to the command of a rank.
prepare_application() {
    has_application "$1" || complain "$1 is not installed; see scripts/setup" || return
    "prepare_$1" "${@:2}"
}

prepare_petsc() {
    local edge=${1:-64} flags
    read -ra flags < <(pkg-config --cflags --libs PETSc ompi-c)
    [[ -x ex45 ]] || "${CC:-cc}" -g -O2 -o ex45 "$petsc_example" "${flags[@]}" -lm || return
    application=("$PWD/ex45" -da_grid_x "$edge" -da_grid_y "$edge" -da_grid_z "$edge" -pc_type gamg)
}

prepare_espresso() {
    local atoms=${1:-64}
    cat >silicon.in <<END
&control pseudo_dir = '${silicon%/*}', tprnfor = .true., disk_io = 'none' /
&system ibrav = 6, celldm(1) = 20.52, celldm(3) = $((15625 * atoms))e-6, nat = $atoms, ntyp = 1,
    ecutwfc = 4, ecutrho = 40 /
&electrons electron_maxstep = ${ESPRESSO_STEPS:-2}, scf_must_converge = .false., startingwfc = 'random' /
ATOMIC_SPECIES
Si 28.086 ${silicon##*/}
K_POINTS gamma
ATOMIC_POSITIONS alat
END
    # The diamond lattice, in quarters of a cell's edge. Each plane has 8 atoms.
    awk -v planes=$((atoms / 8)) 'BEGIN {
        for (x = 0; x < 8; x++) for (y = x % 2; y < 8; y += 2) for (z = x % 2; z < planes; z += 2)
            if ((x + y + z) % 4 == 3 * (x % 2)) print "Si", x / 8, y / 8, z / 8
    }' >>silicon.in
    application=(pw.x -in silicon.in)
}

prepare_lammps() {
    local edge=${1:-40}
    printf '%s\n' "lattice fcc 0.8442" "region box block 0 $edge 0 $edge 0 $edge" "create_box 1 box" \
        "create_atoms 1 box" "mass 1 1" "velocity all create 3 1" "pair_style lj/cut 2.5" \
        "pair_coeff 1 1 1 1" "fix 1 all nve" "run ${LAMMPS_STEPS:-20}" >melt.in
    application=(lmp -in melt.in -log none)
}

prepare_hpcc() {
    echo "Process=${1:-32}" >hpccmemf.txt
    application=(hpcc)
}

prepare_torch() {
    application=(/usr/bin/python3 "$TEST_SOURCE/programs/loader.py" "${1:-128}")
}
