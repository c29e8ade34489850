package cli

import (
	"errors"
	"fmt"
	"strings"
	"testing"
	"testing/synctest"

	urfave "github.com/urfave/cli/v2"

	"github.com/sealyard/sealyard/api"
)

func TestAWatchOutlastsOnlyARestart(t *testing.T) {
	refused := errors.New("refused")
	for _, test := range []struct {
		answers []error
		frames  string
	}{
		{[]error{nil, api.ErrUnreachable, nil, refused}, "1 3 "},
		{[]error{api.ErrUnreachable}, ""},
	} {
		synctest.Test(t, func(t *testing.T) {
			var out, notes strings.Builder
			asked := 0
			show := Watchable(&urfave.Command{Name: "show", Action: func(c *urfave.Context) error {
				asked++
				if test.answers[asked-1] == nil {
					fmt.Fprint(c.App.Writer, asked, " ")
				}
				return test.answers[asked-1]
			}})
			err := Run(t.Context(), &urfave.App{Writer: &out, ErrWriter: &notes, Commands: []*urfave.Command{show}}, []string{"show", "--watch"})
			if !errors.Is(err, test.answers[len(test.answers)-1]) || out.String() != test.frames {
				t.Errorf("answers %v gave the frames %q, and then %v", test.answers, out.String(), err)
			}
		})
	}
}
