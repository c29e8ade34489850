// Package child runs one task in a child process, because calls into the
// proofs library cannot be cancelled and can crash.
//
// The child, or executor, reads one line of JSON from its standard input,
// followed by the piece's data if the task has any, and writes its result to
// the file that the line names. Its output is only a log. An operator's script
// that ends with `exec worker execute` is therefore an executor too. It is told:
//
//	SEALYARD_TASK              the task's short name, such as PC1
//	SEALYARD_SECTOR            the sector's number
//	SEALYARD_EXECUTOR_DEFAULT  the binary that started it
//	TMPDIR                     a directory of its own
//
// An executor has its own process group, which is killed when the task ends.
//
// Child.Run starts one that ends with its caller. Child.Detach puts a supervisor
// in between: a process in a session of its own, which enforces the time limit
// and stores how the executor ended, so that any later process can Adopt the task.
package child
