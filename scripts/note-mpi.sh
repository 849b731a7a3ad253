#!/bin/sh
# usage: note-mpi.sh TARGET. Cargo does not notice that another MPI module is loaded, and would keep
# the bindings to the former one. This removes them when the MPI has changed since the last build.
set -eu

note="$1/mpi"
now="${CRAY_MPICH_DIR:-} ${MPI_PKG_CONFIG:-} $("${MPICC:-mpicc}" -show 2>/dev/null || true)"
if [ -f "$note" ] && [ "$(cat "$note")" != "$now" ]; then
    echo "the MPI has changed, so its bindings are built again"
    cargo clean --quiet --release --package mpi-sys
fi
mkdir -p "$1"
echo "$now" >"$note"
