#!/bin/sh
# An executor for a 32GiB sector's PC1, PC2 and C1. It makes their files with the
# right names and sizes but no content, and answers with $1/TASK.json.
set -eu
request=$(cat)
field() { printf '%s' "$request" | sed "s/.*\"$1\":\"\([^\"]*\)\".*/\1/"; }
cache=$(field Cache)
size=$((32 << 30))

case $SEALYARD_TASK in
PC1)
	test "$(stat --format=%s "$(field Unsealed)")" -ge $size
	mkdir -p "$cache"
	truncate --size=$size "$(field Sealed)"
	truncate --size=$((2 * size - 32)) "$cache/sc-02-data-tree-d.dat"
	for layer in $(seq 11); do truncate --size=$size "$cache/sc-02-data-layer-$layer.dat"; done
	;;
PC2)
	for part in $(seq 0 7); do
		truncate --size=4908534048 "$cache/sc-02-data-tree-c-$part.dat"
		truncate --size=9586976 "$cache/sc-02-data-tree-r-last-$part.dat"
	done
	truncate --size=64 "$cache/p_aux"
	truncate --size=1024 "$cache/t_aux"
	;;
C1)
	test "$(stat --format=%s "$cache/sc-02-data-layer-11.dat")" = $size
	;;
esac
cp "$1/$SEALYARD_TASK.json" "$(field ResultPath)"
