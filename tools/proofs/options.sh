# shellcheck shell=bash
# shellcheck disable=SC2034 # compile.sh and build.sh read the variables
# Turns make's options into cargo's features and the compilers' flags. build.sh sources it.

# The architectures that have kernels unless CUDA_ARCHS names others: Turing to Blackwell.
readonly default_cuda_archs="75 80 86 89 90 100 120"

# Prints the list of its arguments, with commas between them.
with_commas() (IFS=, && echo "$*")

# Sets features, the list for cargo; cuda_archs; and target_features, the instructions that rustc
# may use. It checks for what each option needs.
choose_features() {
	features=() cuda_archs=() target_features=
	local gpu=${GPU:-}
	gpu=${gpu//[[:space:]]/}
	gpu=${gpu,,}
	case $gpu in
	'') ;;
	cuda | cuda-supraseal)
		need_tool nvcc "install NVIDIA's CUDA toolkit, or use GPU=opencl"
		choose_cuda_archs
		features+=("$gpu-no-fvm")
		;;
	opencl)
		need_library OpenCL ocl-icd-opencl-dev
		features+=(opencl-no-fvm)
		;;
	*) die "GPU=$gpu is not understood: use GPU=cuda, GPU=cuda-supraseal or GPU=opencl" ;;
	esac
	[[ $gpu == cuda* || -z ${CUDA_ARCHS:-} ]] || die "CUDA_ARCHS needs GPU=cuda or GPU=cuda-supraseal"

	if [[ -z ${MULTICORE:-} ]] && pkg-config --exists hwloc || switched_on MULTICORE; then
		need_library hwloc libhwloc-dev
		features+=(multicore-sdr)
	fi
	if switched_on PORTABLE; then
		features+=(blst-portable)
	else
		target_features=$(this_cpu_features)
	fi
	if switched_on FVM; then
		features=("${features[@]%-no-fvm}" fvm)
	fi
}

# Prints those of upstream's target features that this CPU has, as rustc spells them.
# AVX and AVX2 are left out: with them C2 took a fifth more CPU time, and no task took less.
this_cpu_features() {
	local flag name found=()
	for flag in adx sha_ni sha2 sse2 sse4_2 sse4_1; do
		name=${flag%_ni}
		if grep -qw "$flag" /proc/cpuinfo; then found+=("+${name/_/.}"); fi
	done
	with_commas "${found[@]}"
}

# Sets cuda_archs, in ascending order. CUDA_ARCHS takes 86, sm_86 or 8.6, as nvidia-smi prints it.
choose_cuda_archs() {
	local known typed arch chosen=()
	known=" $(nvcc --list-gpu-code | tr '\n' ' ')" || die "nvcc does not list its architectures: install CUDA 11.4 or newer"
	read -ra typed <<<"$(tr ',;\r\n' ' ' <<<"${CUDA_ARCHS:-}")"
	for arch in "${typed[@]}"; do
		arch=${arch,,}
		arch=${arch#sm}
		arch=${arch//[_.]/}
		[[ $known == *" sm_$arch "* ]] || die "CUDA_ARCHS=$CUDA_ARCHS names an architecture that this toolkit lacks: it has${known% }"
		chosen+=("$arch")
	done
	if ((${#chosen[@]} == 0)); then
		for arch in $default_cuda_archs; do
			if [[ $known == *" sm_$arch "* ]]; then chosen+=("$arch"); fi
		done
	fi
	((${#chosen[@]})) || die "this CUDA toolkit knows nothing from sm_75 on: install CUDA 11.4 or newer"
	mapfile -t cuda_archs < <(printf '%s\n' "${chosen[@]}" | sort -nu)
}

# Tells the crates' build scripts which kernels to compile, and where the toolkit's stub of libcuda
# is, so that no driver is needed. Cards newer than all of cuda_archs compile the oldest one's PTX.
export_cuda_flags() {
	local oldest=compute_${cuda_archs[0]} arch
	# These kernels are the same for every architecture, so one PTX serves, which saves minutes.
	export EC_GPU_CUDA_NVCC_ARGS
	EC_GPU_CUDA_NVCC_ARGS="--optimize=6 --threads=0 --fatbin --gpu-architecture=$oldest"
	EC_GPU_CUDA_NVCC_ARGS+=" --gpu-code=$(with_commas "$oldest" "${cuda_archs[@]/#/sm_}")"

	export SEALYARD_NVCC_TARGETS="--threads=0 --generate-code=arch=$oldest,code=$oldest"
	for arch in "${cuda_archs[@]}"; do
		SEALYARD_NVCC_TARGETS+=" --generate-code=arch=compute_$arch,code=sm_$arch"
	done

	export LIBRARY_PATH
	LIBRARY_PATH=$(cuda_library_dirs | tr '\n' :)${LIBRARY_PATH:-/usr/lib}
}

# Prints the directories of the toolkit's libraries and stubs. Only nvcc knows them in every layout.
cuda_library_dirs() {
	nvcc --dryrun --compile any.cu 2>&1 | grep '^#\$ LIBRARIES=' | grep -o -- '-L[^" ]*' | cut -c3-
}
