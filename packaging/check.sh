#!/usr/bin/env bash
# Installs Sealyard from the .deb and from a clone, and runs the demo from each as nobody.
# It needs root, and changes nothing outside its own mount and network namespaces.
set -euo pipefail

if [[ ${1:-} != inside ]]; then
	((EUID == 0)) || { echo "this check installs a package, and needs root" >&2 && exit 1; }
	work=$(mktemp -d)
	trap 'rm -rf "$work"' EXIT
	chmod 755 "$work"
	git clone --quiet "file://$PWD" "$work/clone"
	make -C "$work/clone" install dist PREFIX="$work/prefix"
	mv "$work/clone/dist" "$work"
	rm -rf "$work/clone" # what is installed must not need it
	unshare --mount --net "$0" inside "$work"
	exit
fi

readonly work=$2
cd "$work"
ip link set lo up
for dir in etc usr var; do
	mkdir -p "layers/$dir/"{upper,work}
	mount -t overlay overlay -o "lowerdir=/$dir,upperdir=$work/layers/$dir/upper,workdir=$work/layers/$dir/work" "/$dir"
done
install --directory --owner=nobody home

demo_from() {
	echo "== the demo from $1"
	setpriv --reuid=nobody --regid=nogroup --clear-groups env -i HOME="$work/home" PATH="$1:/usr/bin:/bin" miner demo
}

# The package is not installed yet, so the first demo cannot borrow its worker.
demo_from "$work/prefix/bin"

dpkg --install dist/*.deb
getent passwd sealyard
[[ $(stat --format=%a /etc/sealyard/worker.env) == 600 ]]
if command -v systemd-analyze >/dev/null; then
	systemd-analyze verify /usr/lib/systemd/system/sealyard-{miner,worker}.service
else
	echo "systemd-analyze is missing, so the units are not checked"
fi
demo_from /usr/bin
cmp <(tar --extract --to-stdout --wildcards --file dist/*.tar.gz '*/bin/worker') /usr/bin/worker
echo "== both installations work"
