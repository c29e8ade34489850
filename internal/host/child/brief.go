package child

import "context"

// Run performs a task that nobody would adopt after a restart, such as a
// verification, in a directory that lasts as long as its child.
func (s Scratch) Run(ctx context.Context, req Request) (result Result, err error) {
	dir, remove, err := s.NewDir()
	if err != nil {
		return Result{}, err
	}
	defer remove()
	if req.Task == TaskVanilla {
		result.Readings, err = Child{Dir: dir}.ReadChallenges(ctx, req)
		return result, err
	}
	return Child{Dir: dir}.Run(ctx, req)
}
