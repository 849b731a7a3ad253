#!/bin/sh
# Installs the system packages that building and testing need, or names them where apt is missing.
# `cluster` adds Slurm and a second MPI, `oracles` the programs that some tests skip without, and
# `vulkan` Mesa's drivers.
set -eu

case ${1:-} in
cluster) extra="slurmctld slurmd slurm-client munge libpmix-dev mpich iproute2" ;;
oracles) extra="chromium fonts-dejavu-core pajeng" ;;
vulkan) extra="libvulkan1 mesa-vulkan-drivers" ;;
*) extra= ;;
esac

# Cray's MPI is in its compiler, and srun starts the processes.
mpicc=${MPICC:-mpicc}
[ -z "${CRAY_MPICH_DIR:-}" ] || mpicc=cc

if ! command -v apt-get >/dev/null; then
    for program in cc c++ pkg-config "$mpicc" python3; do
        if ! command -v "$program" >/dev/null; then
            echo "$program is missing. smart needs a C and a C++ compiler, pkg-config, libclang," >&2
            echo "an MPI with its headers, and Python 3 with venv for the tests." >&2
            exit 1
        fi
    done
    exit 0
fi

set --
for package in build-essential ca-certificates curl pkg-config libclang-dev python3-venv $extra; do
    dpkg-query --status "$package" 2>/dev/null | grep -q '^Status: .* installed' || set -- "$@" "$package"
done
# A cluster's own MPI, from a module, is the one to build with.
if ! "$mpicc" -E -include mpi.h -x c /dev/null >/dev/null 2>&1; then
    set -- "$@" libopenmpi-dev openmpi-bin
fi
[ $# -gt 0 ] || exit 0

as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "installing $*"
if ! { $as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "$@"; }; then
    echo "Could not install them. Ask an administrator to run: apt-get install $*" >&2
    exit 1
fi
