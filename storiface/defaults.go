package storiface

const (
	kib = 1 << 10
	mib = 1 << 20
	gib = 1 << 30

	allThreads = -1
)

// rowsBySize holds a task's rows for 2KiB, 8MiB, 512MiB, 32GiB and 64GiB sectors.
type rowsBySize [sizeCount]Resources

// cpu is the row of a task that leaves the GPU alone.
func cpu(threads int, minMemory, maxMemory, baseMemory uint64) Resources {
	return Resources{MinMemory: minMemory, MaxMemory: maxMemory, BaseMinMemory: baseMemory, MaxParallelism: threads}
}

// gpu is the row of a task that takes a whole GPU, and threadsWithGPU beside it.
func gpu(threads, threadsWithGPU int, minMemory, maxMemory, baseMemory uint64) Resources {
	row := cpu(threads, minMemory, maxMemory, baseMemory)
	row.GPUUtilization, row.MaxParallelismGPU = 1, threadsWithGPU
	return row
}

// sized completes the three real sizes with the two test sizes, at which a task
// needs one sector of each kind of memory and otherwise follows the 512MiB row.
func sized(at512M, at32G, at64G Resources) *rowsBySize {
	tiny := func(size uint64) Resources {
		row := at512M
		row.MinMemory, row.MaxMemory, row.BaseMinMemory = size, size, size
		return row
	}
	return &rowsBySize{tiny(2 * kib), tiny(8 * mib), at512M, at32G, at64G}
}

func unsized(row Resources) *rowsBySize { return &rowsBySize{row, row, row, row, row} }

// These rows serve more than one task.
var (
	labelRows = sized(
		cpu(1, 768*mib, gib, mib),
		cpu(1, 56*gib, 64*gib, 10*mib),
		cpu(1, 112*gib, 128*gib, 10*mib))
	vanillaProofRows = sized(
		cpu(0, gib, gib, gib),
		cpu(0, gib, gib, gib),
		cpu(0, gib, gib, gib))
	snarkRows = sized(
		gpu(1, 0, gib, 1536*mib, 10*gib),
		gpu(allThreads, 6, 30*gib, 150*gib, 32*gib),
		gpu(allThreads, 6, 60*gib, 190*gib, 64*gib))
	encodeRows = sized(
		gpu(1, 0, gib, gib, gib),
		gpu(1, 6, 4*gib, 4*gib, gib),
		gpu(1, 6, 8*gib, 8*gib, gib))
)

// defaultRow is a task's row for one sector size, or zeros if the task costs nothing.
func defaultRow(task TaskType, size int) Resources {
	if rows := task.entry().rows; rows != nil {
		return rows[size]
	}
	return Resources{}
}

// DefaultResources returns a new copy of the table that holds with no overrides.
func DefaultResources() ResourceTable {
	rows := map[TaskType]rowsBySize{}
	for _, task := range tabledTasks() {
		rows[task] = *task.entry().rows
	}
	return tableOf(rows)
}
