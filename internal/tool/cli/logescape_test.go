package cli

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	logging "github.com/ipfs/go-log/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"
)

const oddName = "箱-é\x1b[2J\r\n\t\x7f\u009b\u202e\u2066\u2028\U000e0041"

// logOddName logs it in each way that text gets into a line.
func logOddName(format logging.LogFormat) string {
	var output strings.Builder
	logger := zap.New(zapcore.NewCore(newLogEncoder(format), zapcore.AddSync(&output), zapcore.DebugLevel)).Sugar()
	logger.With("label", oddName).Warnw(oddName, "name", oddName, "error", errors.New(oddName), "names", []string{oddName})
	return output.String()
}

func TestTheLogSpellsOutWhatIsNotPrintable(t *testing.T) {
	for _, format := range []logging.LogFormat{logging.PlaintextOutput, logging.ColorizedOutput, logging.JSONOutput} {
		line := logOddName(format)
		if strings.ContainsAny(line, "\r\x7f\u009b\u202e\u2066\u2028\U000e0041") || strings.Contains(line, "\x1b[2J") || strings.Count(line, "\n") != 1 ||
			strings.Count(line, "箱-é") != 5 || strings.Count(line, `\u202e`) != 5 {
			t.Errorf("format %d: got %q", format, line)
		}
	}
}

func TestAJSONLogKeepsItsValues(t *testing.T) {
	var entry struct{ Msg, Name string }
	if err := json.Unmarshal([]byte(logOddName(logging.JSONOutput)), &entry); err != nil || entry.Msg != oddName || entry.Name != oddName {
		t.Errorf("got %q, %v", entry, err)
	}
}
