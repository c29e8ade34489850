package hardware

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/google/uuid"
)

// machineIDVariable lets an operator state the identity, which a container
// cannot work out for itself.
const machineIDVariable = "SEALYARD_MACHINE_ID"

// machineNamespace keeps our IDs apart from any other hash of the same facts.
// Changing it would rename every machine.
var machineNamespace = uuid.MustParse("6f1c7d0e-52b9-4a36-9c41-8e0d3b7a5f12")

// MachineID returns a UUID that names this machine across restarts: that in
// SEALYARD_MACHINE_ID, or else a hash of the installation's ID and the factory
// address of a network card. The address tells apart machines that were cloned
// from one image; without a card the hostname does. The DMI UUID would too, but
// only root may read it, and all users must agree.
func MachineID() (string, error) {
	stated := os.Getenv(machineIDVariable)
	if stated == "" {
		return deriveMachineID(rootFS())
	}
	id, err := uuid.Parse(stated)
	if err != nil {
		return "", fmt.Errorf("%s=%q is not a UUID: %w", machineIDVariable, stated, err)
	}
	return id.String(), nil
}

func deriveMachineID(root fs.FS) (string, error) {
	installation := installationID(root)
	box := cmp.Or(lowestFactoryAddress(root), readText(root, "proc/sys/kernel/hostname"))
	if installation == "" && box == "" {
		return "", errors.New("this box has no /etc/machine-id, network card or hostname to identify it: set " + machineIDVariable)
	}
	const customVersion = 8
	return uuid.NewHash(sha256.New(), machineNamespace, []byte(installation+"\n"+box), customVersion).String(), nil
}

func installationID(root fs.FS) string {
	for _, name := range []string{"etc/machine-id", "var/lib/dbus/machine-id"} {
		// Images ship the file empty, or holding the word "uninitialized".
		if id := readText(root, name); uuid.Validate(id) == nil {
			return id
		}
	}
	return ""
}

// lowestFactoryAddress picks a network card by its address, because names and
// order change with the kernel.
func lowestFactoryAddress(root fs.FS) string {
	const dir = "sys/class/net"
	var addresses []string
	for _, card := range entryNames(root, dir) {
		if address := factoryAddress(root, path.Join(dir, card)); address != "" {
			addresses = append(addresses, address)
		}
	}
	if len(addresses) == 0 {
		return ""
	}
	return slices.Min(addresses)
}

// factoryAddress returns "" for the interfaces that come and go: virtual ones,
// SR-IOV functions, USB adapters and those with a made-up address.
func factoryAddress(root fs.FS, card string) string {
	const ethernet, permanent = "1", "0"

	_, deviceErr := fs.Stat(root, card+"/device")
	_, parentErr := fs.Stat(root, card+"/device/physfn") // only an SR-IOV function has one
	if deviceErr != nil || parentErr == nil ||
		strings.HasPrefix(readText(root, card+"/device/modalias"), "usb:") ||
		readText(root, card+"/type") != ethernet {
		return ""
	}
	// A bond overwrites the addresses of its members.
	if address := readText(root, card+"/bonding_slave/perm_hwaddr"); address != "" {
		return address
	}
	if readText(root, card+"/addr_assign_type") != permanent {
		return ""
	}
	return readText(root, card+"/address")
}
