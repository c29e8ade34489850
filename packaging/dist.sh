#!/usr/bin/env bash
# Packs the built programs into dist/: a tarball to unpack in /usr/local, and a .deb.
# Run it through make, from the repository's root.
set -euo pipefail
umask 022

if ! command -v dpkg-shlibdeps >/dev/null; then
	echo "dpkg-shlibdeps is missing: apt-get install dpkg-dev" >&2
	exit 1
fi
read -r _ _ version _ < <(bin/miner --version)
architecture=$(dpkg --print-architecture)
stage=$(mktemp -d)
readonly version architecture stage
trap 'rm -rf "$stage"' EXIT
mkdir -p dist

make_tarball() {
	local name=sealyard-$version-linux-$architecture
	DESTDIR=$stage/tar PREFIX=/usr/local packaging/install.sh >/dev/null
	mv "$stage/tar/usr/local" "$stage/$name"
	tar --create --gzip --owner=0 --group=0 --sort=name --file "dist/$name.tar.gz" --directory "$stage" "$name"
	echo "dist/$name.tar.gz"
}

# Prints the packages of the libraries that the programs link. A GPU driver may come from none.
depends() (
	cd "$stage"
	install -D /dev/null debian/control # dpkg-shlibdeps insists on one
	dpkg-shlibdeps -O --ignore-missing-info --warnings=0 deb/usr/bin/* | sed 's/^shlibs:Depends=//'
)

make_deb() {
	local root=$stage/deb file=dist/sealyard_${version}_$architecture.deb libraries
	DESTDIR=$root PREFIX=/usr packaging/install.sh >/dev/null
	mv "$root/usr/share/zsh/"{site-functions,vendor-completions}
	install -D --mode=600 --target-directory="$root/etc/sealyard" packaging/etc/*.env
	install -D packaging/debian/postinst "$root/DEBIAN/postinst"
	printf '/etc/sealyard/%s.env\n' miner worker >"$root/DEBIAN/conffiles"
	libraries=$(depends)
	cat >"$root/DEBIAN/control" <<-EOF
		Package: sealyard
		Version: $version
		Architecture: $architecture
		Maintainer: Sealyard maintainers
		Section: net
		Priority: optional
		Installed-Size: $(du --summarize --block-size=1K "$root" | cut -f1)
		Depends: passwd, $libraries
		Description: Filecoin sealing cluster
		 A miner that schedules sealing, and a worker that runs it on each box.
	EOF
	dpkg-deb --build --root-owner-group -Zgzip "$root" "$file" >/dev/null
	echo "$file"
}

make_tarball
make_deb
