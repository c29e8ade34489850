#!/usr/bin/env bash
# Provides libfilcrypto to Go. Run it through make, from the repository's root.
#
#   build.sh link      build or fetch the library, once per user, and point .build/go.work at it
#   build.sh peer      the same for the module in peer/: .build/peer.work, or peer-fvm.work with FVM=1
#   build.sh upstream  build it with upstream's script instead, for .build/upstream.work
#   build.sh check     run rustfmt, clippy and the tests on our Rust
#
# GPU, CUDA_ARCHS, MULTICORE and PORTABLE choose features, as `make help` says; FETCH=1 takes
# upstream's release. FVM=1 adds the virtual machine, which only a Lotus full node needs.
# BUILD_DIR stands in for .build, so that a second flavour can lie beside the first.
set -euo pipefail

readonly module=github.com/filecoin-project/filecoin-ffi
readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/sealyard
readonly releases=${FFI_RELEASE_URL:-https://$module/releases/download}
here=$(cd "$(dirname "$0")" && pwd)
readonly here out=${BUILD_DIR:-.build}
export GOWORK=off

# shellcheck source=tools/proofs/options.sh
. "$here/options.sh"
# shellcheck source=tools/proofs/compile.sh
. "$here/compile.sh"

die() {
	echo "$*" >&2
	exit 1
}

need_tool() { command -v "$1" >/dev/null || die "$1 is missing: $2"; }

need_library() { pkg-config --exists "$1" || die "the $1 library is missing: apt-get install $2"; }

switched_on() {
	case ${!1:-0} in
	1) return 0 ;;
	0) return 1 ;;
	*) die "$1=${!1} is not understood: use $1=1 or leave it out" ;;
	esac
}

# Every checkout shares the cache. The lock is held until this script ends.
lock_cache() {
	mkdir -p "$cache"
	exec 9>"$cache/build$variant.lock"
	flock --nonblock 9 || { echo "Waiting for another build of libfilcrypto." >&2 && flock 9; }
}

download() {
	local into=$1 url name found
	url=$releases/$version/filecoin-ffi-$(uname)-$(uname -m)-standard.tar.gz
	need_tool curl "apt-get install curl"
	echo "Downloading $url" >&2
	mkdir "$into/release"
	curl --fail --silent --show-error --location "$url" --output "$into/release.tar.gz" ||
		die "could not download the prebuilt library: run make without FETCH=1 to build it"
	tar -xzf "$into/release.tar.gz" -C "$into/release" || die "$url is not a whole archive"
	for name in libfilcrypto.a filcrypto.h filcrypto.pc; do
		found=$(find "$into/release" -type f -name "$name" -print -quit)
		[[ $found ]] || die "$url does not hold $name"
		mv "$found" "$into/$name"
	done
	rm -r "$into/release" "$into/release.tar.gz"
	make_drivers_optional "$into"
}

# Makes the library in the directory $1 load the driver $2 at run time, where it would link to it.
# $3 begins the names of the driver's functions, and $4 is its error code for "no device".
load_at_run_time() {
	local into=$1 driver=$2 prefix=$3 no_device=$4 functions
	grep -qw -- "-l$driver" "$into/filcrypto.pc" || return 0
	functions=$(readelf --symbols --wide "$into/libfilcrypto.a" |
		sed -n "s/.* UND \(${prefix}[A-Z][A-Za-z0-9_]*\)$/EACH(\1)/p" | sort -u | xargs)
	cc -O2 -fPIC -c -o "$into/loader.o" "$here/src/driver.c" \
		-DDRIVER="\"lib$driver.so.1\"" -DNO_DEVICE="$no_device" -DFUNCTIONS="$functions"
	# It is an archive of its own, because ar can drop Rust's symbols from an index that it rewrites.
	ar rcs "$into/lib$driver-loader.a" "$into/loader.o"
	rm "$into/loader.o"
	sed -i "s/-l$driver\b/&-loader -ldl/g" "$into/filcrypto.pc"
}

# Lets the programs start on a box without the driver that the library in the directory $1 is for.
make_drivers_optional() {
	load_at_run_time "$1" cuda cu 100     # CUDA_ERROR_NO_DEVICE
	load_at_run_time "$1" OpenCL cl -1001 # CL_PLATFORM_NOT_FOUND_KHR
}

# Makes $1 a copy of the Go module with the library in it, by the function $2.
install_module() {
	lock_cache
	[[ ! -d $1 ]] || return 0 # the lock's last holder made it
	partial=$1.partial
	trap 'rm -rf "$partial"' EXIT
	rm -rf "$partial"
	cp -R "$source" "$partial"
	chmod -R u+w "$partial"
	"$2" "$partial"
	# Go's build cache does not look at the archive, but it does look at this.
	printf 'package cgo\n\nconst archiveHash = "%s"\n' \
		"$(sha256sum <"$partial/libfilcrypto.a" | cut -d' ' -f1)" >"$partial/cgo/archive_hash.go"
	mv "$partial" "$1"
}

# Replaces the file $1 by standard input in one step, since a running build may be reading it.
publish() { cat >"$1.$$" && mv "$1.$$" "$1"; }

# Prints a short digest of the files that go into the library, and of its arguments.
build_key() {
	(cd "$here" && find Cargo.toml patches src -type f | LC_ALL=C sort | xargs cat && echo "$@") |
		sha256sum | cut -c-12
}

# Sets library, the directory of a filecoin-ffi that links, and flavour, what it was built with.
provide_library() {
	local provide name
	if switched_on FETCH; then
		[[ -z ${GPU:-} ]] || die "FETCH=1 takes upstream's OpenCL build: leave out GPU=$GPU"
		need_library hwloc libhwloc-dev
		provide=download flavour=prebuilt,opencl,multicore-sdr name=prebuilt-$(build_key)
	else
		choose_features
		provide=compile flavour=$(with_commas "${features[@]%-no-fvm}" "${cuda_archs[@]/#/sm_}")
		flavour=${flavour:-cpu}
		# Boxes with different CPUs may share a home directory, and a toolkit may be replaced.
		name=${flavour//,/+}-$(build_key "$target_features${cuda_archs:+$(nvcc --version)}")
	fi
	library=$cache/ffi-$version-$(uname -m)-$name
	[[ -d $library ]] || install_module "$library" "$provide"
	mkdir -p "$out"
}

# Prints a Go workspace of the module in the directory $1, with the library as its filecoin-ffi.
go_workspace() {
	printf 'go %s\n\nuse "%s"\n\nreplace %s => "%s"\n' \
		"$(go list -m -f '{{.GoVersion}}')" "$(realpath --relative-to="$out" "$1")" "$module" "$library"
}

link() {
	provide_library
	publish "$out/features" <<<"$flavour"
	go_workspace . | publish "$out/go.work"
}

peer() {
	provide_library
	go_workspace peer | publish "$out/peer$variant.work"
}

upstream() {
	need_library hwloc libhwloc-dev
	need_library OpenCL ocl-icd-opencl-dev
	variant=-upstream
	library=$cache/ffi-$version-$(uname -m)-upstream-$(grep -m1 -E '^(flags|Features)' /proc/cpuinfo | sha256sum | cut -c-12)
	[[ -d $library ]] || install_module "$library" compile_as_upstream
	mkdir -p "$out"
	go_workspace peer | publish "$out/upstream.work"
}

[[ ${1:-} =~ ^(link|peer|upstream|check)$ ]] || die "usage: build.sh link|peer|upstream|check"
need_tool go "install Go 1.26 or newer from https://go.dev/dl"
need_tool cc "apt-get install build-essential"
need_tool pkg-config "apt-get install pkg-config"
need_tool flock "apt-get install util-linux"

# The FVM takes far longer to build than the rest, so it has a lock and a cargo directory of its own.
variant=
if switched_on FVM; then variant=-fvm; fi

go mod download "$module"
version=$(go list -m -f '{{.Version}}' "$module")
source=$(go list -m -f '{{.Dir}}' "$module")

"$1"
