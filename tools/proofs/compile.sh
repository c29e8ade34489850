# shellcheck shell=bash
# shellcheck disable=SC2154 # build.sh, which sources this, sets the variables
# Compiles libfilcrypto with cargo.

readonly oldest_rust=89

need_rust() {
	need_tool cargo "install Rust 1.$oldest_rust or newer from https://rustup.rs"
	local minor
	minor=$(cd / && cargo --version | cut -d. -f2)
	((minor >= oldest_rust)) || die "Rust 1.$minor is too old: run rustup update to get 1.$oldest_rust or newer"
}

# Lays out filecoin-ffi's crate with ours as a member, so that both build under its lock file.
prepare_workspace() {
	need_rust
	need_tool patch "apt-get install patch"
	local workspace=$cache/cargo$variant/src
	rm -rf "$workspace"
	mkdir -p "$cache/cargo$variant"
	# Upstream's files keep their times, so cargo does not compile them again.
	cp -Rp "$source/rust" "$workspace"
	chmod -R u+w "$workspace"
	mkdir "$workspace/sealyard"
	cp -R "$here/Cargo.toml" "$here/src" "$workspace/sealyard"
	cd "$workspace" || exit
	rm rust-toolchain.toml # its pin would download a second toolchain
	printf '\n[workspace]\nmembers = ["sealyard"]\n' >>Cargo.toml
	cargo update --quiet --workspace
	use_patched_crates
	cargo update --quiet --workspace
	if locked_versions "$source/rust/Cargo.lock" | grep -qvxFf <(locked_versions Cargo.lock); then
		die "tools/proofs/Cargo.toml moves a version that filecoin-ffi has locked"
	fi
	export CARGO_TARGET_DIR=$cache/cargo$variant/target
	export RUSTFLAGS="--print native-static-libs${target_features:+ -C target-feature=$target_features}"
}

locked_versions() { sed -n '/^name = /{N;s/\n/ /p}' "$1"; }

# Replaces each crate that has a file NAME-VERSION.patch in patches/ by a patched copy.
use_patched_crates() {
	local manifests file crate copy original
	manifests=$(cargo metadata --quiet --format-version=1 --no-default-features --features=cuda-supraseal-no-fvm \
		--filter-platform="$(rustc --print host-tuple)" | grep -o '"manifest_path":"[^"]*' | cut -d'"' -f4)
	printf '\n[patch.crates-io]\n' >>Cargo.toml
	for file in "$here"/patches/*.patch; do
		crate=$(basename "$file" .patch)
		# A copy that stays as it is keeps cargo from compiling all that depends on it again.
		copy=$cache/cargo$variant/patched/$crate-$(sha256sum <"$file" | cut -c-12)
		if [[ ! -d $copy ]]; then
			original=$(grep -F "/$crate/Cargo.toml" <<<"$manifests") || die "filecoin-ffi no longer uses $crate: update $file"
			rm -rf "$copy.partial"
			mkdir -p "$(dirname "$copy")"
			cp -R "$(dirname "$original")" "$copy.partial"
			patch --quiet --strip=1 --fuzz=0 --directory="$copy.partial" <"$file"
			mv "$copy.partial" "$copy"
		fi
		printf '%s = { path = "%s" }\n' "${crate%-*}" "$copy" >>Cargo.toml
	done
}

# The build scripts that run nvcc do not tell cargo of its flags, so cargo would keep their kernels.
forget_kernels_for_other_archs() {
	local record=$CARGO_TARGET_DIR/cuda-archs wanted
	wanted="$SEALYARD_NVCC_TARGETS $(nvcc --version | sha256sum)"
	if [[ -f $record && $(<"$record") != "$wanted" ]]; then
		rm -rf "$CARGO_TARGET_DIR"/release/build/{bellperson,neptune,supraseal-c2}-*/output
	fi
	mkdir -p "$CARGO_TARGET_DIR"
	echo "$wanted" >"$record"
}

# Puts libfilcrypto.a, its header and its pkg-config file into the directory $1.
compile() (
	local into=$1 cargo_features=("${features[@]/#/filcrypto/}") libraries
	prepare_workspace
	if ((${#cuda_archs[@]})); then
		export_cuda_flags
		forget_kernels_for_other_archs
	fi
	if [[ $flavour == *supraseal*portable* ]]; then cargo_features+=(portable-supraseal); fi
	echo "Building libfilcrypto $version ($flavour). The first build takes several minutes." >&2
	cargo build --release --locked --color never --package sealyard-proofs \
		--features "${cargo_features[*]}" 2>&1 | tee "$into/build.log" >&2
	cp "$CARGO_TARGET_DIR/release/libsealyard_proofs.a" "$into/libfilcrypto.a"
	# safer-ffi names the header's include guard after this.
	CARGO_PKG_NAME=filcrypto "$CARGO_TARGET_DIR/release/header" "$into/filcrypto.h"
	libraries=$(sed -n 's/.*native-static-libs: //p' "$into/build.log" | tail -n 1)
	if [[ $libraries == *-lcudart_static* ]]; then
		# Go's link looks beside the archive, and knows nothing of the toolkit.
		cp "$(cc -print-file-name=libcudart_static.a)" "$into"
	fi
	cat >"$into/filcrypto.pc" <<-EOF
		Name: filcrypto
		Version: $version
		Description: Filecoin proofs
		Libs: $libraries
	EOF
	make_drivers_optional "$into"
)

# The same through upstream's own script, as Lotus gets it from source. It is the benchmarks' peer.
compile_as_upstream() (
	local into=$1
	need_rust
	need_tool jq "apt-get install jq"
	echo "Building libfilcrypto $version with upstream's script. That takes several minutes." >&2
	rm "$into/rust/rust-toolchain.toml" # both sides use one compiler
	chmod +x "$into"/rust/scripts/*.sh     # Go modules keep no modes
	FFI_BUILD_FROM_SOURCE=1 FFI_USE_OPENCL=1 FFI_DISABLE_FVM=1 FFI_GIT_COMMIT=$version \
		bash "$into/install-filcrypto" >"$into/build.log" 2>&1 || die "upstream's build failed: $(tail "$into/build.log")"
	rm -r "$into/rust/target"
)

check() {
	choose_features
	lock_cache
	prepare_workspace
	# With the library's own features, the tests compile nothing of it again.
	local ours=(--release --locked --package sealyard-proofs --features "${features[*]/#/filcrypto/}")
	cargo fmt --package sealyard-proofs --check
	cargo clippy "${ours[@]}" --no-deps --all-targets -- -D warnings
	cargo test "${ours[@]}" --lib
}
