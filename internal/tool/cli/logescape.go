package cli

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf16"

	logging "github.com/ipfs/go-log/v2"
	"go.uber.org/zap"
	"go.uber.org/zap/buffer"
	"go.uber.org/zap/zapcore"
)

// escapeLog keeps text from peers and users, such as a worker's name, from forging a line of the log or
// steering the terminal that shows it. go-log cannot wrap its output, so this opens the same one anew.
func escapeLog() error {
	config := logging.GetConfig()
	outputs := []string{config.File, config.URL}
	if config.Stderr {
		outputs = append(outputs, "stderr")
	}
	if config.Stdout {
		outputs = append(outputs, "stdout")
	}
	output, _, err := zap.Open(slices.DeleteFunc(outputs, func(name string) bool { return name == "" })...)
	if err != nil {
		return fmt.Errorf("opening the log: %w", err)
	}
	core := zapcore.NewCore(newLogEncoder(config.Format), output, zapcore.DebugLevel) // each logger has its own level
	for name, value := range config.Labels {
		core = core.With([]zap.Field{zap.String(name, value)})
	}
	logging.SetPrimaryCore(core)
	return nil
}

// newLogEncoder writes go-log's formats.
func newLogEncoder(format logging.LogFormat) zapcore.Encoder {
	layout := zap.NewProductionEncoderConfig()
	layout.EncodeTime = zapcore.ISO8601TimeEncoder
	switch format {
	case logging.JSONOutput:
		return escapingEncoder{Encoder: zapcore.NewJSONEncoder(layout)}
	case logging.PlaintextOutput:
		layout.EncodeLevel = zapcore.CapitalLevelEncoder
	default:
		layout.EncodeLevel = zapcore.CapitalColorLevelEncoder
	}
	return escapingEncoder{Encoder: zapcore.NewConsoleEncoder(layout), bareMessage: true}
}

// An escapingEncoder spells out what zap lets through.
type escapingEncoder struct {
	zapcore.Encoder
	// bareMessage is set if the format writes the message as it is. Fields are always JSON.
	bareMessage bool
}

func (e escapingEncoder) Clone() zapcore.Encoder {
	return escapingEncoder{e.Encoder.Clone(), e.bareMessage}
}

func (e escapingEncoder) EncodeEntry(entry zapcore.Entry, fields []zapcore.Field) (*buffer.Buffer, error) {
	if e.bareMessage {
		entry.Message = escape(entry.Message)
	}
	line, err := e.Encoder.EncodeEntry(entry, fields)
	if err != nil {
		return nil, err
	}
	if text := line.String(); strings.ContainsFunc(text, slipsThroughJSON) {
		line.Reset()
		for _, r := range text {
			line.AppendString(spellForJSON(r))
		}
	}
	return line, nil
}

// slipsThroughJSON reports whether a character is unprintable, and yet passes a JSON encoder, as the bidirectional
// marks do. The encoder has spelt out those below a space, so any that are left are the format's own.
func slipsThroughJSON(r rune) bool { return r > ' ' && !unicode.IsGraphic(r) }

func spellForJSON(r rune) (spelling string) {
	if !slipsThroughJSON(r) {
		return string(r)
	}
	for _, unit := range utf16.AppendRune(nil, r) {
		spelling += fmt.Sprintf(`\u%04x`, unit)
	}
	return spelling
}
