#!/usr/bin/env bash
# Provides libfilcrypto to Go. Run it through make, from the repository's root.
#
#   build.sh link    build or fetch the library, once per user, and point .build/go.work at it
#   build.sh peer    the same for the module in peer/: .build/peer.work, or peer-fvm.work with FVM=1
#   build.sh check   run rustfmt, clippy and the tests on our Rust
#
# GPU=cuda|opencl, MULTICORE=1 and PORTABLE=1 choose features; FETCH=1 takes upstream's build.
# FVM=1 adds the virtual machine, which only a Lotus full node needs.
set -euo pipefail

readonly module=github.com/filecoin-project/filecoin-ffi
readonly oldest_rust=89
readonly cache=${XDG_CACHE_HOME:-$HOME/.cache}/sealyard
readonly releases=${FFI_RELEASE_URL:-https://$module/releases/download}
here=$(cd "$(dirname "$0")" && pwd)
readonly here
export GOWORK=off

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

# Sets features, the list for cargo, and checks for what each of them needs.
choose_features() {
	features=()
	local gpu=${GPU:-}
	gpu=${gpu//[[:space:]]/}
	case ${gpu,,} in
	'') ;;
	cuda)
		need_tool nvcc "install NVIDIA's CUDA toolkit, or use GPU=opencl"
		features+=(cuda-no-fvm)
		;;
	opencl)
		need_library OpenCL ocl-icd-opencl-dev
		features+=(opencl-no-fvm)
		;;
	*) die "GPU=$gpu is not understood: use GPU=cuda or GPU=opencl" ;;
	esac
	if switched_on MULTICORE; then
		need_library hwloc libhwloc-dev
		features+=(multicore-sdr)
	fi
	if switched_on PORTABLE; then
		features+=(blst-portable)
	fi
	if switched_on FVM; then
		features=("${features[@]%-no-fvm}" fvm)
	fi
}

# Lays out filecoin-ffi's crate with ours as a member, so that both build under its lock file.
prepare_workspace() {
	need_tool cargo "install Rust 1.$oldest_rust or newer from https://rustup.rs"
	local minor
	minor=$(cd / && cargo --version | cut -d. -f2)
	((minor >= oldest_rust)) || die "Rust 1.$minor is too old: run rustup update to get 1.$oldest_rust or newer"

	local workspace=$cache/cargo$variant/src
	rm -rf "$workspace"
	mkdir -p "$cache/cargo$variant"
	# Upstream's files keep their times, so cargo does not compile them again.
	cp -Rp "$source/rust" "$workspace"
	chmod -R u+w "$workspace"
	mkdir "$workspace/sealyard"
	cp -R "$here/Cargo.toml" "$here/src" "$workspace/sealyard"
	cd "$workspace"
	rm rust-toolchain.toml # its pin would download a second toolchain
	printf '\n[workspace]\nmembers = ["sealyard"]\n' >>Cargo.toml
	cargo update --quiet --workspace
	if grep -qvxFf Cargo.lock "$source/rust/Cargo.lock"; then
		die "tools/proofs/Cargo.toml moves a version that filecoin-ffi has locked"
	fi
	export CARGO_TARGET_DIR=$cache/cargo$variant/target RUSTFLAGS="--print native-static-libs"
}

compile() (
	local into=$1
	prepare_workspace
	echo "Building libfilcrypto $version ($flavour). The first build takes several minutes." >&2
	cargo build --release --locked --color never --package sealyard-proofs \
		--features "${features[*]/#/filcrypto/}" 2>&1 | tee "$into/build.log" >&2
	cp "$CARGO_TARGET_DIR/release/libsealyard_proofs.a" "$into/libfilcrypto.a"
	# safer-ffi names the header's include guard after this.
	CARGO_PKG_NAME=filcrypto "$CARGO_TARGET_DIR/release/header" "$into/filcrypto.h"
	cat >"$into/filcrypto.pc" <<-EOF
		Name: filcrypto
		Version: $version
		Description: Filecoin proofs
		Libs: $(sed -n 's/.*native-static-libs: //p' "$into/build.log" | tail -n 1)
	EOF
)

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

# Sets library, the directory of a filecoin-ffi that links, and flavour, what it was built with.
provide_library() {
	local provide
	if switched_on FETCH; then
		[[ -z ${GPU:-} ]] || die "FETCH=1 takes upstream's OpenCL build: leave out GPU=$GPU"
		need_library hwloc libhwloc-dev
		need_library OpenCL ocl-icd-opencl-dev
		provide=download flavour=prebuilt,opencl,multicore-sdr
		library=$cache/ffi-$version-$(uname -m)-prebuilt
	else
		choose_features
		provide=compile flavour=$(IFS=, && echo "${features[*]:-cpu}")
		flavour=${flavour//-no-fvm/}
		local ours
		ours=$(cd "$here" && find Cargo.toml src -type f | LC_ALL=C sort | xargs cat | sha256sum)
		library=$cache/ffi-$version-$(uname -m)-${flavour//,/+}-${ours:0:12}
	fi
	[[ -d $library ]] || install_module "$library" "$provide"
	mkdir -p .build
}

# Prints a Go workspace of the module in the directory $1, with the library as its filecoin-ffi.
go_workspace() {
	printf 'go %s\n\nuse %s\n\nreplace %s => "%s"\n' "$(go list -m -f '{{.GoVersion}}')" "$1" "$module" "$library"
}

link() {
	provide_library
	publish .build/features <<<"$flavour"
	go_workspace .. | publish .build/go.work
}

peer() {
	provide_library
	go_workspace ../peer | publish ".build/peer$variant.work"
}

check() {
	lock_cache
	prepare_workspace
	cargo fmt --package sealyard-proofs --check
	cargo clippy --release --locked --package sealyard-proofs --no-deps --all-targets -- -D warnings
	cargo test --release --locked --package sealyard-proofs --lib
}

[[ ${1:-} =~ ^(link|peer|check)$ ]] || die "usage: build.sh link|peer|check"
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
