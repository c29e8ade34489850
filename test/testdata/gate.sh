#!/bin/sh
# An executor that holds its task until the test lets it pass or fail.
set -eu
mkfifo "$1/verdict.$$"
exec 3<>"$1/verdict.$$"
echo "$$ $SEALYARD_SECTOR" >"$1/arrivals"
read -r verdict <&3
if [ "$verdict" != pass ]; then
	echo "$verdict" >&2
	exit 3
fi
# The tests' GPUs compute nothing.
unset FIL_PROOFS_USE_GPU_TREE_BUILDER FIL_PROOFS_USE_GPU_COLUMN_BUILDER
exec "$SEALYARD_EXECUTOR_DEFAULT" execute
