#!/bin/sh
# A PC2 on a box with a bad disk: it succeeds, and its replica is all zeros.
set -eu
request=$(cat)
printf '%s\n' "$request" | "$SEALYARD_EXECUTOR_DEFAULT" execute
dd if=/dev/zero of="$(printf '%s' "$request" | sed 's/.*"Sealed":"\([^"]*\)".*/\1/')" bs=2048 count=1 conv=notrunc status=none
