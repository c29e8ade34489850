#!/usr/bin/env bash
# Copies the built programs, their units, completions and manual under $DESTDIR$PREFIX.
# Run it through make, from the repository's root.
set -euo pipefail

prefix=${PREFIX:-/usr/local}
prefix=${prefix/#\~\//$HOME/}
[[ $prefix == /* ]] || prefix=$PWD/$prefix
readonly prefix root=${DESTDIR:-}$prefix

if [[ ! -x bin/miner || ! -x bin/worker ]]; then
	echo "the programs are not built: run make first, without sudo" >&2
	exit 1
fi

# Writes standard input to the file $1 under the root.
put() { install -D --mode=644 /dev/stdin "$root/$1"; }

for program in miner worker; do
	# install replaces the file instead of writing into it, so running tasks keep their program.
	install -D "bin/$program" "$root/bin/$program"
	unit=$(<"packaging/systemd/sealyard-$program.service")
	put "lib/systemd/system/sealyard-$program.service" <<<"${unit//@PREFIX@/"$prefix"}"
	put "share/sealyard/$program.env" <"packaging/etc/$program.env"
	"bin/$program" completion bash | put "share/bash-completion/completions/$program"
	"bin/$program" completion zsh | put "share/zsh/site-functions/_$program"
	"bin/$program" completion fish | put "share/fish/vendor_completions.d/$program.fish"
done
put lib/sysusers.d/sealyard.conf <packaging/systemd/sysusers.conf
find README.md CONTRIBUTING.md LICENSE* docs examples -type f | while read -r file; do
	put "share/doc/sealyard/$file" <"$file"
done
echo "Installed in $root"
