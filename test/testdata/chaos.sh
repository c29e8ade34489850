#!/bin/sh
# An executor that waits for a line before its task computes, and for another
# before it ends, so that a fault can be sure to find the task running.
set -eu
mkfifo "$1/verdict.$$"
exec 8<>"$1/verdict.$$"
echo "$$ $SEALYARD_SECTOR $SEALYARD_TASK $2" >"$1/arrivals"
read -r _ <&8
status=0
"$SEALYARD_EXECUTOR_DEFAULT" execute 8>&- || status=$?
read -r _ <&8
exit "$status"
