//go:build ffi && !prebuilt

package ffi

/*
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

// Defined in tools/proofs/src/lib.rs.
bool sealyard_generate_params(const char *circuit, uint64_t sector_size, const char *key_path, const char *params_path);
bool sealyard_comm_r(const void *roots, void *comm_r);
*/
import "C"

import (
	"errors"
	"unsafe"

	_ "github.com/filecoin-project/filecoin-ffi" // links the archive that holds our functions too
	"github.com/filecoin-project/go-state-types/abi"
)

// GenerateParams writes a circuit's insecure verifying key to keyPath and, unless
// paramsPath is empty, the proving parameters to that. Every box generates the
// same bytes. It cannot be cancelled, and reports its progress and the cause of
// a failure on standard error.
func GenerateParams(circuit string, size abi.SectorSize, keyPath, paramsPath string) error {
	name, key := C.CString(circuit), C.CString(keyPath)
	defer C.free(unsafe.Pointer(name))
	defer C.free(unsafe.Pointer(key))

	var params *C.char
	if paramsPath != "" {
		params = C.CString(paramsPath)
		defer C.free(unsafe.Pointer(params))
	}
	if !C.sealyard_generate_params(name, C.uint64_t(size), key, params) {
		return errors.New("the parameter generator failed, for the reason printed above")
	}
	return nil
}

// hashRoots computes CommR from the content of a p_aux file.
func hashRoots(roots [64]byte) (commR [32]byte, err error) {
	if !C.sealyard_comm_r(unsafe.Pointer(&roots), unsafe.Pointer(&commR)) { //nolint:gocritic // the finding is in code that cgo writes
		return commR, errors.New("its roots are not field elements")
	}
	return commR, nil
}
