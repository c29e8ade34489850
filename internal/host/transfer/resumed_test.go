package transfer

import (
	"errors"
	"io"
	"strings"
	"testing"
)

func TestATryThatBeginsWithOtherBytesIsNotJoined(t *testing.T) {
	var sent strings.Builder
	out := &Resumed{To: &sent}
	_, _ = io.WriteString(out, "p_aux")
	out.Rewind()
	if _, err := io.WriteString(out, "t_aux p_aux"); !errors.Is(err, errOtherStart) {
		t.Errorf("got %v", err)
	}
	out.Rewind()
	if _, err := io.WriteString(out, "p_aux t_aux"); err != nil || sent.String() != "p_aux t_aux" {
		t.Errorf("got %q (%v)", &sent, err)
	}
}
