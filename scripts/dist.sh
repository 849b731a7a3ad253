#!/bin/sh
# usage: dist.sh BINARY FOLDER. Packs a release into FOLDER, and prints the archive's path.
set -eu

root=$(dirname "$0")/..
name="smart-$("$1" --version | cut -d ' ' -f 2)-$(uname -m)-linux"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$2" "$stage/$name/bin" "$stage/$name/completions"
cp "$1" "$stage/$name/bin/smart"
cp -R "$root/slurm" "$root/configs" "$root/docs" "$root/README.md" "$root/CHANGELOG.md" \
    "$root"/LICENSE-* "$stage/$name"
"$1" completions bash >"$stage/$name/completions/smart.bash"
"$1" completions zsh >"$stage/$name/completions/_smart"
"$1" completions fish >"$stage/$name/completions/smart.fish"
tar --create --gzip --owner=0 --group=0 --file "$2/$name.tar.gz" --directory "$stage" "$name"
echo "$2/$name.tar.gz"
