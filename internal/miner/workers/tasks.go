package workers

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/sealyard/sealyard/api"
	"github.com/sealyard/sealyard/storiface"
)

// changeTimeout bounds how long a frozen worker delays the report on the others.
const changeTimeout = 10 * time.Second

// ChangeTasks makes one change on every sealing worker whose name matches a pattern.
// It changes nothing unless each pattern matches some worker.
func (f *Fleet) ChangeTasks(ctx context.Context, patterns []string, change api.TaskChange) ([]api.TaskOutcome, error) {
	if err := change.Check(); err != nil {
		return nil, err
	}
	links, err := f.sealersCalled(patterns)
	if err != nil {
		return nil, err
	}
	ctx, cancel := context.WithTimeout(ctx, changeTimeout)
	defer cancel()
	outcomes := make([]api.TaskOutcome, len(links))
	var changing sync.WaitGroup
	for i, l := range links {
		changing.Go(func() {
			changed, err := l.changeTasks(ctx, change)
			outcomes[i] = api.TaskOutcome{Worker: l.info.Hostname, Session: l.session, TasksChanged: changed}
			if errors.Is(err, context.DeadlineExceeded) {
				err = fmt.Errorf("it did not answer in %s, and may yet make the change", changeTimeout)
			}
			if err != nil {
				outcomes[i].Error = err.Error()
			}
			f.Scheduler.CheckWorker(l.session)
		})
	}
	changing.Wait()
	return outcomes, nil
}

// sealersCalled leaves out PoSt workers, which often have the name of the sealing worker beside them.
func (f *Fleet) sealersCalled(patterns []string) ([]*link, error) {
	sealers := slices.DeleteFunc(f.allLinks(), func(l *link) bool {
		return l.local || slices.ContainsFunc(l.latest.Load().Tasks, storiface.TaskType.IsPoSt)
	})
	for _, pattern := range patterns {
		if !slices.ContainsFunc(sealers, func(l *link) bool { return matches(pattern, l.info.Hostname) }) {
			return nil, fmt.Errorf("no sealing worker is called %q, so nothing was changed: see `miner sealing workers`", pattern)
		}
	}
	sealers = slices.DeleteFunc(sealers, func(l *link) bool {
		return !slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, l.info.Hostname) })
	})
	slices.SortFunc(sealers, func(a, b *link) int {
		return cmp.Or(cmp.Compare(a.info.Hostname, b.info.Hostname), cmp.Compare(a.address, b.address))
	})
	return sealers, nil
}

// matches takes a name, or a shell's pattern, in any letter case. A slash in a name is like any other character.
func matches(pattern, name string) bool {
	fold := func(text string) string { return strings.ToLower(strings.ReplaceAll(text, "/", "\x00")) }
	matched, _ := path.Match(fold(pattern), fold(name)) // a malformed pattern may still be a name
	return matched || strings.EqualFold(pattern, name)
}

func (l *link) changeTasks(ctx context.Context, change api.TaskChange) (api.TasksChanged, error) {
	if l.stock.Load() {
		return l.changeStockTasks(ctx, change)
	}
	changed, err := l.control.TasksChange(ctx, change)
	if errors.Is(err, api.ErrUnsupported) {
		err = errors.New("its release does not let the miner change its tasks: upgrade it, or run `worker tasks` on its box")
	}
	return changed, err
}

func (l *link) changeStockTasks(ctx context.Context, change api.TaskChange) (changed api.TasksChanged, err error) {
	toggle := l.control.TaskDisable
	if change.Enable {
		toggle = l.control.TaskEnable
	}
	for _, task := range change.Tasks {
		if err := toggle(ctx, task); err != nil {
			return changed, err
		}
	}
	tasks, err := l.control.TaskTypes(ctx)
	changed.Tasks = slices.Sorted(maps.Keys(tasks))
	if err == nil && change.Save {
		err = errors.New("changed, but a lotus-worker cannot save that: change its flags before it restarts")
	}
	return changed, err
}
