package storiface

import (
	"fmt"
	"time"

	"github.com/sealyard/sealyard/internal/units"
)

// Progress is how far the native engine has come with a sector's layers. Other tasks report none.
type Progress struct {
	Layer, Layers int
	// Done is the share of all layers, from 0 to 1.
	Done float64
	// Left is the time to the expected end, or zero before there is a pace to go by.
	Left time.Duration `json:",omitempty"`
}

// String is empty if there is no progress to tell of.
func (p Progress) String() string {
	if p.Layers == 0 {
		return ""
	}
	text := fmt.Sprintf("layer %d of %d, %d%%", p.Layer, p.Layers, int(100*p.Done))
	if p.Left > 0 {
		text += ", ends in " + units.Duration(max(p.Left.Round(time.Second), time.Second))
	}
	return text
}
