package opencl

/*
#cgo LDFLAGS: -ldl
#include <dlfcn.h>
#include <stddef.h>
#include <stdint.h>

// The four functions that we need, declared here so that building needs no
// OpenCL headers. Handles are opaque, and need not be valid Go pointers.
typedef int32_t (*info_func)(uintptr_t handle, uint32_t param, size_t size, void *value, size_t *used);
static int32_t (*platforms_func)(uint32_t size, uintptr_t *platforms, uint32_t *count);
static int32_t (*devices_func)(uintptr_t platform, uint64_t type, uint32_t size, uintptr_t *devices, uint32_t *count);
static info_func platform_info_func, device_info_func;

// load returns NULL, or the loader's message.
static const char *load(void) {
	void *library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
	if (library &&
	    (platforms_func = dlsym(library, "clGetPlatformIDs")) &&
	    (devices_func = dlsym(library, "clGetDeviceIDs")) &&
	    (platform_info_func = dlsym(library, "clGetPlatformInfo")) &&
	    (device_info_func = dlsym(library, "clGetDeviceInfo")))
		return NULL;
	return dlerror();
}

static int32_t get_platforms(uint32_t size, uintptr_t *platforms, uint32_t *count) {
	return platforms_func(size, platforms, count);
}

static int32_t get_devices(uintptr_t platform, uint32_t size, uintptr_t *devices, uint32_t *count) {
	const uint64_t all_types = 0xFFFFFFFF;
	return devices_func(platform, all_types, size, devices, count);
}

static int32_t get_platform_info(uintptr_t platform, uint32_t param, size_t size, void *value, size_t *used) {
	return platform_info_func(platform, param, size, value, used);
}

static int32_t get_device_info(uintptr_t device, uint32_t param, size_t size, void *value, size_t *used) {
	return device_info_func(device, param, size, value, used);
}
*/
import "C"

import (
	"errors"
	"fmt"
	"strings"
	"unsafe"
)

type (
	platformHandle C.uintptr_t
	deviceHandle   C.uintptr_t
)

// A status is OpenCL's error code.
type status int32

const (
	statusSuccess     status = 0
	statusNoDevices   status = -1
	statusNoPlatforms status = -1001
)

func (s status) Error() string { return fmt.Sprintf("OpenCL error %d", int32(s)) }

// Bounds on what a driver may return, far above what any does.
const (
	maxHandles  = 256
	maxInfoSize = 1024
)

var errNotInstalled = errors.New("OpenCL is not installed")

func load() error {
	switch message := C.GoString(C.load()); {
	case message == "":
		return nil
	case strings.Contains(message, "libOpenCL.so.1:") && strings.Contains(message, "No such file"):
		return errNotInstalled
	default:
		return fmt.Errorf("dlopen: %s", message)
	}
}

func platforms() ([]platformHandle, error) {
	var handles [maxHandles]platformHandle
	var count C.uint32_t
	switch s := status(C.get_platforms(maxHandles, (*C.uintptr_t)(&handles[0]), &count)); s {
	case statusSuccess:
		return handles[:min(count, maxHandles)], nil
	case statusNoPlatforms:
		return nil, nil
	default:
		return nil, fmt.Errorf("clGetPlatformIDs: %w", s)
	}
}

func (p platformHandle) devices() ([]deviceHandle, error) {
	var handles [maxHandles]deviceHandle
	var count C.uint32_t
	switch s := status(C.get_devices(C.uintptr_t(p), maxHandles, (*C.uintptr_t)(&handles[0]), &count)); s {
	case statusSuccess:
		return handles[:min(count, maxHandles)], nil
	case statusNoDevices:
		return nil, nil
	default:
		return nil, fmt.Errorf("clGetDeviceIDs: %w", s)
	}
}

func (p platformHandle) info(param uint32) ([]byte, error) {
	value := make([]byte, maxInfoSize)
	var used C.size_t
	s := status(C.get_platform_info(C.uintptr_t(p), C.uint32_t(param), maxInfoSize, unsafe.Pointer(&value[0]), &used))
	if s != statusSuccess {
		return nil, fmt.Errorf("clGetPlatformInfo(%#x): %w", param, s)
	}
	return value[:min(used, maxInfoSize)], nil
}

func (d deviceHandle) info(param uint32) ([]byte, error) {
	value := make([]byte, maxInfoSize)
	var used C.size_t
	s := status(C.get_device_info(C.uintptr_t(d), C.uint32_t(param), maxInfoSize, unsafe.Pointer(&value[0]), &used))
	if s != statusSuccess {
		return nil, fmt.Errorf("clGetDeviceInfo(%#x): %w", param, s)
	}
	return value[:min(used, maxInfoSize)], nil
}
