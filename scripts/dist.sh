#!/bin/sh
# usage: dist.sh BINARY FOLDER [VARIANT]. Packs a release into FOLDER, and prints the archive's path.
set -eu

root=$(dirname "$0")/..
version=$("$1" --version | cut -d ' ' -f 2)
name="smart-$version-$(uname -m)-linux${3:+-$3}"
stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT

mkdir -p "$2" "$stage/$name/bin" "$stage/$name/completions" "$stage/$name/modulefiles/smart"
cp "$1" "$stage/$name/bin/smart"
cp "$root/packaging/modulefile" "$stage/$name/modulefiles/smart/$version"
cp -R "$root/slurm" "$root/configs" "$root/docs" "$root/README.md" "$root/CHANGELOG.md" \
    "$root"/LICENSE-* "$stage/$name"
"$1" completions bash >"$stage/$name/completions/smart.bash"
"$1" completions zsh >"$stage/$name/completions/_smart"
"$1" completions fish >"$stage/$name/completions/smart.fish"
tar --create --gzip --owner=0 --group=0 --file "$2/$name.tar.gz" --directory "$stage" "$name"
echo "$2/$name.tar.gz"
