#!/bin/bash
# A hybrid CODES run, with smart serve beside it. In the run's folder:
#   sbatch [OPTION...] slurm/hybrid.sbatch [SERVE_OPTION...] -- [LAUNCHER...] SIMULATOR [ARGUMENT...]
#SBATCH --job-name=smart-hybrid
#SBATCH --open-mode=append
set -eo pipefail
if [ -z "$SMART_SLURM" ]; then
    # Slurm runs a copy of this script, but knows the command that named it.
    command=$(squeue --noheader --jobs "$SLURM_JOB_ID" --format %o)
    SMART_SLURM=$(dirname "${command%%.sbatch*}")
fi
# shellcheck source=slurm/load.sh
. "$SMART_SLURM/load.sh"

max_restarts=3

refuse() {
    echo "error: $1" >&2
    exit 2
}

# serve ARGUMENT...: starts a server, waits until it listens, and sets server and ZMQML_ENDPOINT.
serve() {
    : >"$log"
    "$smart" serve "${options[@]}" "$@" 2> >(tee -a "$log" >&2) &
    server=$!
    until grep -q 'listening on ' "$log"; do
        kill -0 "$server" 2>/dev/null || { wait "$server" || return; return 1; }
        sleep 0.1
    done
    ZMQML_ENDPOINT=$(sed -n 's/.*listening on //p' "$log")
    export ZMQML_ENDPOINT
}

# However the job ends, the server prints its summary.
# shellcheck disable=SC2329 # a trap calls it
stop() {
    for process in $simulator $server; do
        kill "$process" 2>/dev/null || true
    done
    for process in $simulator $server; do
        wait "$process" || true
    done
    rm -f "$log"
}

options=() overwrite=() address=
while [ $# -gt 0 ] && [ "$1" != -- ]; do
    case $1 in
    # A restart needs the first server's port and its records, so these two are for the first alone.
    --bind) address=$2 && shift ;;
    --bind=*) address=${1#*=} ;;
    --overwrite) overwrite=(--overwrite) ;;
    *) options+=("$1") ;;
    esac
    shift || break
done
[ $# -gt 1 ] || refuse "the simulator's command must follow --"
shift

if [ -z "$address" ] && [ "${SLURM_JOB_NUM_NODES:-1}" -gt 1 ]; then
    [ -n "$interface" ] || refuse "other nodes must reach the server: set interface in site.sh, or give --bind"
    read -r _ _ _ network _ < <(PATH=$PATH:/usr/sbin:/sbin ip -4 -oneline address show dev "$interface") ||
        refuse "the interface $interface has no IPv4 address"
    address="tcp://${network%/*}:*"
fi

prepare
# After sbatch --export=NONE, srun would not tell the simulator where the server is.
export SLURM_EXPORT_ENV=ALL
log=$(mktemp) server='' simulator=''
trap stop EXIT
trap 'exit 143' TERM
serve --bind "${address:-tcp://127.0.0.1:*}" "${overwrite[@]}"
"$@" &
simulator=$!

# Without a server the simulator would wait until the time limit.
restarts=0
while kill -0 "$simulator" 2>/dev/null; do
    if [ -n "$server" ] && ! kill -0 "$server" 2>/dev/null; then
        wait "$server" && status=0 || status=$?
        server=
        # It ends well when the director tells it to, or when the job is cancelled.
        if [ "$status" != 0 ]; then
            echo "the server ended with status $status" >&2
            [ $((restarts += 1)) -le "$max_restarts" ] || exit 1
            serve --bind "$ZMQML_ENDPOINT"
        fi
    fi
    sleep 0.5 || true
done
wait "$simulator" && status=0 || status=$?
simulator=
exit "$status"
