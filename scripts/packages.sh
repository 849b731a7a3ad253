#!/bin/sh
# usage: packages.sh [WHAT]. Installs what a build lacks, or names it where apt is missing. It tries
# each tool, so one from a module counts and nothing is installed for it.
# Other things to ask for are `portable` (a build without MPI), `python`, `test`, `cluster` (Slurm and a
# second MPI), `oracles` (the programs that some tests skip without) and `vulkan` (Mesa's drivers).
set -eu

missing=
packages=

# lack NAME PACKAGE...
lack() {
    missing="${missing:+$missing, }$1"
    shift
    packages="$packages $*"
}

has() {
    command -v "$1" >/dev/null
}

has_libclang() {
    for folder in $(echo "${LIBCLANG_PATH:-}:${LD_LIBRARY_PATH:-}:${LIBRARY_PATH:-}" | tr : ' ') \
        $(llvm-config --libdir 2>/dev/null) /usr/lib/llvm*/lib /usr/lib64 /usr/lib /usr/lib/*-gnu; do
        for file in "$folder"/libclang.so* "$folder"/libclang-[0-9]*.so* "$folder"; do
            case $file in *libclang*) [ ! -f "$file" ] || return 0 ;; esac
        done
    done
    return 1
}

# Packages that only tests use are taken from Debian alone.
lack_unless_installed() {
    for package; do
        dpkg-query --status "$package" 2>/dev/null | grep -q '^Status: .* installed' ||
            lack "$package" "$package"
    done
}

case ${1:-build} in
build)
    has "${CC:-cc}" || lack "a C compiler" build-essential
    has_libclang || lack "libclang (an LLVM module, or LIBCLANG_PATH)" libclang-dev
    # Cray's MPI is in its compiler.
    if [ -z "${CRAY_MPICH_DIR:-}${MPI_PKG_CONFIG:-}" ] &&
        ! "${MPICC:-mpicc}" -E -include mpi.h -x c /dev/null >/dev/null 2>&1; then
        lack "an MPI with mpicc and its headers" libopenmpi-dev openmpi-bin
    fi
    ;;
portable) has "${CC:-cc}" || lack "a C compiler" build-essential ;;
python) python3 -c 'import ensurepip' 2>/dev/null || lack "Python 3 with venv" python3-venv ;;
test) has curl || lack curl curl ca-certificates ;;
cluster) lack_unless_installed curl slurmctld slurmd slurm-client munge libpmix-dev mpich libmpich-dev iproute2 ;;
oracles) lack_unless_installed ca-certificates chromium environment-modules fonts-dejavu-core pajeng ;;
vulkan) lack_unless_installed libvulkan1 mesa-vulkan-drivers ;;
*) echo "usage: $0 [portable|python|test|cluster|oracles|vulkan]" >&2 && exit 2 ;;
esac
[ -n "$missing" ] || exit 0

echo "missing: $missing" >&2
advice="Load the modules that have them, or use the portable build: see docs/install.md"
has apt-get || { echo "$advice" >&2 && exit 1; }
as_root=
[ "$(id -u)" = 0 ] || as_root=sudo
echo "installing$packages"
# shellcheck disable=SC2086
if ! { $as_root apt-get update -qq &&
    $as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends $packages; }; then
    echo "Could not install them. $advice, or ask an administrator to run: apt-get install$packages" >&2
    exit 1
fi
