#!/bin/sh
# Unpacks and runs the program beside it. Its kernels for all cards take more room than the folder may have.
set -eu
dir=$(mktemp -d)
trap 'rm -rf "$dir"' EXIT
trap 'exit 1' HUP INT TERM
gunzip <"$(dirname "$0")/program.gz" >"$dir/gpu-check"
chmod +x "$dir/gpu-check"
"$dir/gpu-check" "$@"
