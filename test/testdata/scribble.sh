#!/bin/sh
# A PC2 that is frozen in the middle of its encoding: it has the sealed file open
# while it is held, and then writes to that and to every file that it was given.
set -eu
request=$(cat)
field() { printf '%s' "$request" | sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/"; }
exec 4<>"$(field Sealed)"
printf 'half encoded' >&4
mkfifo "$1/verdict.$$"
exec 3<>"$1/verdict.$$"
echo "$$ $SEALYARD_SECTOR" >"$1/arrivals"
read -r _ <&3
printf 'and encoded again' >&4
for name in "$(field Sealed)" "$(field Cache)/p_aux"; do
	printf 'encoded again' | dd of="$name" conv=notrunc status=none || true
done
exit 3
