#!/bin/sh
# usage: gpu-kit.sh BINARY FOLDER. Packs the GPU kit into FOLDER, and prints the archive's path.
set -eu

root=$(dirname "$0")/..
most_bytes=60000000
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$2" "$stage/gpu-kit"
cp "$1" "$stage/gpu-kit/smart"
cp "$root/kit/run.sh" "$root/kit/peer.py" "$root/docs/gpu.md" "$root"/LICENSE-* "$stage/gpu-kit"
tar --create --gzip --owner=0 --group=0 --file "$2/gpu-kit.tar.gz" --directory "$stage" gpu-kit
if [ "$(wc -c <"$2/gpu-kit.tar.gz")" -ge "$most_bytes" ]; then
    echo "$2/gpu-kit.tar.gz is over its budget of $most_bytes bytes" >&2
    exit 1
fi
echo "$2/gpu-kit.tar.gz"
