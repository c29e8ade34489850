package workers

import (
	"cmp"
	"context"
	"strings"

	"github.com/google/uuid"

	"github.com/sealyard/sealyard/storiface"
)

// Reported returns a task's call as its worker last reported it.
func (f *Fleet) Reported(task uuid.UUID) storiface.LiveCall {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.byTask[task]
	if p == nil || p.link == nil {
		return storiface.LiveCall{}
	}
	live, _ := p.link.liveCall(p.id)
	live.Warning = cmp.Or(p.warning, live.Warning)
	return live
}

// NoteWarning keeps a call's warning for Reported. A short task's result can overtake its worker's next report.
func (f *Fleet) NoteWarning(ctx context.Context, id storiface.CallID, warning string) error {
	p, _, err := f.findStarted(ctx, id)
	if p != nil {
		f.mu.Lock()
		defer f.mu.Unlock()
		p.warning = strings.ToValidUTF8(warning[:min(len(warning), maxTextLength)], "")
	}
	return err
}
