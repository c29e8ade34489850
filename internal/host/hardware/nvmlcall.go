package hardware

import (
	"errors"
	"fmt"
	"strings"

	"github.com/NVIDIA/go-nvml/pkg/dl"
	"github.com/NVIDIA/go-nvml/pkg/nvml"
)

const nvmlLibraryName = "libnvidia-ml.so.1"

var errNoDriver = errors.New("no NVIDIA driver")

// loadNVML returns an initialized library. It is the only source of one,
// because any other call before a successful Init would end the process.
func loadNVML() (nvml.Interface, error) {
	// go-nvml neither says why a library did not load, nor checks the functions
	// that it calls by itself.
	handle := dl.New(nvmlLibraryName, dl.RTLD_LAZY|dl.RTLD_NODELETE)
	if err := handle.Open(); err != nil {
		if strings.Contains(err.Error(), nvmlLibraryName+":") && strings.Contains(err.Error(), "No such file") {
			return nil, errNoDriver
		}
		return nil, fmt.Errorf("dlopen: %w", err)
	}
	defer func() { _ = handle.Close() }()
	for _, function := range []string{"nvmlInit", "nvmlShutdown", "nvmlErrorString"} {
		if !exported(handle.Lookup, function) {
			return nil, errors.New(missingFunction(function))
		}
	}
	return initNVML(nvml.New())
}

func initNVML(library nvml.Interface) (nvml.Interface, error) {
	switch status := library.Init(); status {
	case nvml.SUCCESS:
		return library, nil
	case nvml.ERROR_LIBRARY_NOT_FOUND, nvml.ERROR_DRIVER_NOT_LOADED:
		return nil, errNoDriver
	default:
		return nil, fmt.Errorf("nvmlInit: %w", status)
	}
}

// newerVersions are the symbols that go-nvml calls in place of a function, if
// the library has them.
var newerVersions = map[string][]string{
	"nvmlInit":                   {"_v2"},
	"nvmlDeviceGetCount":         {"_v2"},
	"nvmlDeviceGetHandleByIndex": {"_v2"},
	"nvmlDeviceGetPciInfo":       {"_v2", "_v3"},
	"nvmlEventSetWait":           {"_v2"},
}

func exported(lookup func(symbol string) error, function string) bool {
	for _, suffix := range newerVersions[function] {
		if lookup(function+suffix) == nil {
			return true
		}
	}
	return lookup(function) == nil
}

func missingFunction(function string) string {
	return function + ": this NVIDIA driver lacks the function"
}

// An nvmlCaller makes NVML calls safely, and collects what went wrong.
type nvmlCaller struct {
	library nvml.Interface
	// subject is the card that problems are about, or empty for the driver.
	subject string

	problems []string
	// fault is set once a call shows that the card is gone.
	fault string
}

// do runs call, which must use only the named NVML function, and reports
// whether it succeeded. Calling a function that the library lacks would end the
// process, so do looks it up first.
func (c *nvmlCaller) do(function string, call func() nvml.Return) bool {
	if c.fault != "" {
		return false // Calls to a dead card can be slow, and would say nothing new.
	}
	if !exported(c.library.Extensions().LookupSymbol, function) {
		c.problems = append(c.problems, missingFunction(function))
		return false
	}
	status := call()
	switch status {
	case nvml.SUCCESS:
		return true
	case nvml.ERROR_NOT_SUPPORTED, nvml.ERROR_DEPRECATED:
		return false
	case nvml.ERROR_GPU_IS_LOST, nvml.ERROR_GPU_NOT_FOUND, nvml.ERROR_RESET_REQUIRED:
		c.fault = fmt.Sprintf("%s: %v", function, status)
	}
	c.complain("%s: %v", function, status)
	return false
}

func (c *nvmlCaller) complain(format string, args ...any) {
	problem := fmt.Sprintf(format, args...)
	if c.subject != "" {
		problem = c.subject + ": " + problem
	}
	c.problems = append(c.problems, problem)
}

// ask is nvmlCaller.do for a call that returns a value. Nil is unknown.
func ask[T any](c *nvmlCaller, function string, call func() (T, nvml.Return)) *T {
	var value T
	ok := c.do(function, func() (status nvml.Return) {
		value, status = call()
		return status
	})
	if !ok {
		return nil
	}
	return &value
}

// askText is ask for a string. Empty is unknown.
func askText(c *nvmlCaller, function string, call func() (string, nvml.Return)) string {
	if text := ask(c, function, call); text != nil {
		return *text
	}
	return ""
}
