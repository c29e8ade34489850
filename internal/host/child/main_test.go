package child

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"go.uber.org/goleak"
)

// TestMain lets the test binary play the executor, and a worker that runs one.
func TestMain(m *testing.M) {
	var err error
	switch append(os.Args, "")[1] {
	case "execute":
		err = Main()
	case "worker":
		_, _ = io.ReadAll(os.Stdin) // the test closes it when all is ready
		_, err = Child{Dir: os.Args[2], Command: os.Args[3]}.Run(context.Background(), hello())
	default:
		// Otherwise every child that is built with -race lingers for a second.
		_ = os.Setenv("GORACE", "atexit_sleep_ms=0")
		goleak.VerifyTestMain(m, goleak.IgnoreCurrent())
		return
	}
	if err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
	os.Exit(0)
}

func wantError(t *testing.T, err error, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if err == nil || !strings.Contains(err.Error(), text) {
			t.Errorf("got error %v, want one with %q", err, text)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBadInputIsExplained(t *testing.T) {
	for input, want := range map[string]string{
		"":                                  "standard input is empty",
		"hello\n":                           "does not hold a task",
		"\x00\xff":                          "does not hold a task",
		"{}\n":                              "does not hold a task",
		`{"Protocol":1,"ResultPa`:           "does not hold a task",
		`{"Protocol":2,"Task":7}`:           "speaks executor protocol 2",
		`{"Protocol":1,"ResultPath":"r"}xy`: "does not end with a newline",
	} {
		_, err := readRequest(strings.NewReader(input))
		wantError(t, err, want)
	}
}

func TestTerminalIsRefused(t *testing.T) {
	terminal, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skip("no terminal to be had:", err)
	}
	defer func(stdin *os.File) { os.Stdin, _ = stdin, terminal.Close() }(os.Stdin)
	os.Stdin = terminal
	wantError(t, Main(), "standard input is a terminal")
}
