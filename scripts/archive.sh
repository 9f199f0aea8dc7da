#!/usr/bin/env bash
# Builds the release archive for this machine into a folder (default: target/dist), and prints its path.
# CLOSERANKS names a binary to use instead of building one.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
target=${CARGO_TARGET_DIR:-$root/target}
out=${1:-$target/dist}

if [ -z "${CLOSERANKS:-}" ]; then
  cargo build --release --locked --manifest-path "$root/Cargo.toml" --target-dir "$target"
fi
binary=${CLOSERANKS:-$target/release/closeranks}
version=$("$binary" --version)
name=closeranks-${version##* }-$(uname -s | tr '[:upper:]' '[:lower:]')-$(uname -m)

work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
folder=$work/$name
mkdir -p "$out" "$folder/completions"
cp "$binary" "$folder/closeranks"
ln -s closeranks "$folder/kubectl-closeranks"
"$binary" completions bash >"$folder/completions/closeranks.bash"
"$binary" completions zsh >"$folder/completions/_closeranks"
"$binary" completions fish >"$folder/completions/closeranks.fish"
cp -R "$root"/{README.md,ARCHITECTURE.md,LICENSE,docs,examples,deploy,charts} "$folder"
tar -czf "$work/archive" -C "$work" "$name"

# What was packed must run with no checkout in reach.
mkdir "$work/trial"
tar -xzf "$work/archive" -C "$work/trial"
(cd "$work/trial" && "./$name/closeranks" demo >/dev/null)

mv "$work/archive" "$out/$name.tar.gz"
echo "$out/$name.tar.gz"
