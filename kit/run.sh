#!/bin/sh
# usage: run.sh [cuda|cpu] [FILE]
# Checks every network on the device against the CPU, times it, and writes FILE (gpu-kit.json). It then
# trains SMART on the bundled run, and writes those results beside FILE (gpu-kit-run.json).
set -eu

here=$(dirname "$0")
device=${1:-cuda}
out=${2:-gpu-kit.json}
case $device in
cuda | cpu) ;;
*) echo "usage: $0 [cuda|cpu] [FILE]" >&2 && exit 2 ;;
esac

# All of it, and PyTorch's part.
seconds=${KIT_SECONDS:-570}
peer_seconds=$((seconds / 3))
deadline=$(($(date +%s) + seconds))

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 130' INT TERM
export TMPDIR="$work"

# A toolkit that was only unpacked is not on the loader's path.
toolkit=${CUDA_PATH:-${CUDA_HOME:-/usr/local/cuda}}
smart() {
    left=$((deadline - $(date +%s)))
    LD_LIBRARY_PATH="${LD_LIBRARY_PATH:+$LD_LIBRARY_PATH:}$toolkit/lib64:$toolkit/lib" \
        timeout --foreground --signal KILL $((left > 0 ? left : 1)) "$here/smart" "$@" --set "train.device=$device"
}

# It takes seconds to learn that there is no GPU, and PyTorch minutes.
if ! smart doctor "$work" >"$work/doctor"; then
    echo "error: $(sed -n 's/^[A-Za-z]* *failed *//p' "$work/doctor")" >&2
    exit 2
fi

set -- check-device --out "$out" --overwrite
python=${PYTHON:-python3}
if "$python" -c 'import torch' 2>/dev/null; then
    echo "timing PyTorch, for at most $peer_seconds s" >&2
    timeout --foreground "$peer_seconds" "$python" -B "$here/peer.py" "$device" "$work/peer.json" ||
        echo "warning: PyTorch did not finish" >&2
    [ ! -s "$work/peer.json" ] || set -- "$@" --peer "$work/peer.json"
else
    echo "$python has no PyTorch, so there is nothing to compare with" >&2
fi

status=0
smart "$@" || status=$?
if [ "$status" = 0 ]; then
    set -- run "$work/demo/smart.toml" --json
    if ! HF_HUB_OFFLINE=1 smart fetch >/dev/null 2>&1; then
        echo "GPT-2 is not cached, so a small attention layer takes its place in the training" >&2
        set -- "$@" --set model.backbone=attention
    fi
    [ "$device" = cuda ] || set -- "$@" --set train.epochs=1
    smart example "$work/demo" >/dev/null
    smart "$@" >"${out%.json}-run.json" || status=$?
fi
if [ "$status" -ge 124 ] && [ $(($(date +%s) + 1)) -ge "$deadline" ]; then
    echo "error: cut off after $seconds s. The compiled kernels are kept, so run it again" >&2
    status=1
fi
[ ! -s "$out" ] || echo "The results are in $out" >&2
exit "$status"
