package cli

// DaemonVariables are those that the settings of both programs may hold. Most are the proofs library's.
func DaemonVariables() []Variable {
	return []Variable{
		{Name: logLevelVariable, Usage: "The log's level, also by subsystem, as in info,worker=debug"},
		{Name: "FIL_PROOFS_PARAMETER_CACHE", Usage: "Where the official Groth parameters are", IsPath: true},
		{Name: "SEALYARD_INSECURE_PARAMS", Usage: "Where generated parameters are", IsPath: true},
		{Name: "FIL_PROOFS_VERIFY_PRODUCTION_PARAMS", Usage: "1 has the library check the parameters' checksums"},
		{Name: "FIL_PROOFS_ROWS_TO_DISCARD", Usage: "The rows of tree-r-last that are not stored. Sealed sectors depend on it"},
		{Name: "FIL_PROOFS_WINDOW_POST_SYNTHESIS_NUM_CPUS", Usage: "The threads that synthesise a Window PoSt"},
		{Name: "RAYON_NUM_THREADS", Usage: "The size of the library's pool of threads"},
		{Name: "RUST_LOG", Usage: "The level of the library's log"},
		{Name: "RUST_BACKTRACE", Usage: "1 adds a backtrace to a panic of the library"},
	}
}

// SealingVariables are those that only a worker has a use for.
func SealingVariables() []Variable {
	return []Variable{
		{Name: "FIL_PROOFS_CACHE_DIR", Usage: "The directory under which the proofs library puts the parent cache by default; end it with a slash"},
		{Name: "FIL_PROOFS_PARENT_CACHE", Usage: "The directory of the parent cache, which PC1 reads", IsPath: true},
		{Name: "FIL_PROOFS_VERIFY_CACHE", Usage: "1 has the library check the parent cache before it uses it"},
		{Name: "FIL_PROOFS_SDR_PARENTS_CACHE_SIZE", Usage: "The nodes of the parent cache that are mapped at once"},
		{Name: "FIL_PROOFS_USE_MULTICORE_SDR", Usage: "1 runs PC1 on several cores, and reserves them"},
		{Name: "FIL_PROOFS_MULTICORE_SDR_PRODUCERS", Usage: "The number of extra threads for each PC1 under multicore SDR"},
		{Name: "FIL_PROOFS_MULTICORE_SDR_PRODUCER_STRIDE", Usage: "How many graph nodes each extra thread of multicore SDR takes at once"},
		{Name: "FIL_PROOFS_MULTICORE_SDR_LOOKAHEAD", Usage: "How many graph nodes the extra threads of multicore SDR may work ahead"},
		{Name: "FIL_PROOFS_USE_GPU_COLUMN_BUILDER", Usage: "0 keeps PC2's column hashes off the GPUs"},
		{Name: "FIL_PROOFS_USE_GPU_TREE_BUILDER", Usage: "With 0, PC2 and updates get no card"},
		{Name: "FIL_PROOFS_MAX_GPU_COLUMN_BATCH_SIZE", Usage: "The columns that go to a GPU at once"},
		{Name: "FIL_PROOFS_MAX_GPU_TREE_BATCH_SIZE", Usage: "The leaves of a tree that go to a GPU at once"},
		{Name: "FIL_PROOFS_COLUMN_WRITE_BATCH_SIZE", Usage: "The nodes of tree-c that are written at once"},
		{Name: "BELLMAN_CPU_UTILIZATION", Usage: "The share of a SNARK's multi-exponentiations that the CPU does beside the GPU"},
		{Name: "EC_GPU_FRAMEWORK", Usage: "Which of cuda and opencl a SNARK uses, in a build that has both"},
		{Name: "EC_GPU_NUM_THREADS", Usage: "The threads of a SNARK's work on the CPU"},
		{Name: "NEPTUNE_GPU_FRAMEWORK", Usage: "Which of cuda and opencl the trees use, in a build that has both"},
		{Name: "CUDA_VISIBLE_DEVICES", Usage: "The NVIDIA cards that the worker may use, or -1 for none", EmptyCounts: true},
		{Name: "CUDA_DEVICE_ORDER", Usage: "The order in which the numbers of those cards are read"},
		{Name: "GPU_DEVICE_ORDINAL", Usage: "The AMD cards that the worker may use", EmptyCounts: true},
		{Name: "SEALYARD_LOCK_DIR", Usage: "Where the workers of one box claim its cores and GPUs", IsPath: true},
		{Name: "SEALYARD_MACHINE_ID", Usage: "A UUID to use as the box's ID, as in a container"},
		{Name: "BELLMAN_NO_GPU"},
		{Name: "BELLMAN_CUSTOM_GPU"},
		{Name: "RUST_GPU_TOOLS_CUSTOM_GPU"},
		{Name: "TRUST_PARAMS"},
	}
}
