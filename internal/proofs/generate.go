//go:build ffi && !prebuilt

package proofs

/*
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>

// Defined in tools/proofs/src/lib.rs.
bool sealyard_generate_porep_params(uint64_t sector_size, const char *key_path, const char *params_path);
*/
import "C"

import (
	"errors"
	"unsafe"

	_ "github.com/filecoin-project/filecoin-ffi" // links the archive that holds the generator
	"github.com/filecoin-project/go-state-types/abi"
)

// GenerateParams writes an insecure PoRep verifying key to keyPath and, unless
// paramsPath is empty, the proving parameters to that. Every box generates the
// same bytes. It cannot be cancelled, and reports its progress and the cause of
// a failure on standard error.
func GenerateParams(size abi.SectorSize, keyPath, paramsPath string) error {
	key := C.CString(keyPath)
	defer C.free(unsafe.Pointer(key))

	var params *C.char
	if paramsPath != "" {
		params = C.CString(paramsPath)
		defer C.free(unsafe.Pointer(params))
	}
	if !C.sealyard_generate_porep_params(C.uint64_t(size), key, params) {
		return errors.New("the parameter generator failed, for the reason printed above")
	}
	return nil
}
