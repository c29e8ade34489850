package hardware

import (
	"testing"

	"github.com/google/uuid"
)

func networkCard(name, address string) files {
	dir := "sys/class/net/" + name
	return files{
		dir + "/device/modalias":  "pci:v00008086",
		dir + "/type":             "1",
		dir + "/addr_assign_type": "0",
		dir + "/address":          address,
	}
}

func TestDeriveMachineID(t *testing.T) {
	const installation, address, lower = "0123456789abcdef0123456789abcdef", "3c:ec:ef:00:00:10", "00:11:22:33:44:55"
	image := files{"etc/machine-id": installation, "proc/sys/kernel/hostname": "sealer"}
	box := image.with(networkCard("eth0", address))
	blank := box.with(files{"etc/machine-id": ""})
	extraCard := box.with(networkCard("x", lower))

	tests := map[string]struct {
		a, b files
		same bool
	}{
		"clone on another box":      {box, image.with(networkCard("eth0", lower)), false},
		"clone without a card":      {image, image.with(files{"proc/sys/kernel/hostname": "other"}), false},
		"another installation":      {box, box.with(files{"etc/machine-id": "f" + installation[1:]}), false},
		"two boxes without an ID":   {blank, blank.with(networkCard("eth0", lower)), false},
		"renamed host":              {box, box.with(files{"proc/sys/kernel/hostname": "other"}), true},
		"renamed card":              {box, image.with(networkCard("enp1s0", address)), true},
		"root, who can read DMI":    {box, box.with(files{"sys/class/dmi/id/product_uuid": installation}), true},
		"ID kept by D-Bus":          {box, blank.with(files{"var/lib/dbus/machine-id": installation}), true},
		"uninitialized is empty":    {blank, box.with(files{"etc/machine-id": "uninitialized"}), true},
		"new bridge":                {box, box.with(files{"sys/class/net/br0/address": lower, "sys/class/net/br0/type": "1", "sys/class/net/br0/addr_assign_type": "0"}), true},
		"new USB adapter":           {box, extraCard.with(files{"sys/class/net/x/device/modalias": "usb:v0B95"}), true},
		"new SR-IOV function":       {box, extraCard.with(files{"sys/class/net/x/device/physfn/vendor": "0x8086"}), true},
		"new card with random MAC":  {box, extraCard.with(files{"sys/class/net/x/addr_assign_type": "1"}), true},
		"card that joined its bond": {box, box.with(files{"sys/class/net/eth0/address": lower, "sys/class/net/eth0/addr_assign_type": "3", "sys/class/net/eth0/bonding_slave/perm_hwaddr": address}), true},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			if a, b := machineIDOf(t, test.a), machineIDOf(t, test.b); (a == b) != test.same {
				t.Errorf("got %s and %s, want same = %v", a, b, test.same)
			}
		})
	}

	t.Run("never changes between releases", func(t *testing.T) {
		if got, want := machineIDOf(t, box), "3c474a56-e42a-80fa-ba85-39cc4fc99da4"; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
	t.Run("nothing to go by", func(t *testing.T) {
		_, err := deriveMachineID(files{}.fs())
		wantError(t, err, "set SEALYARD_MACHINE_ID")
	})
}

func machineIDOf(t *testing.T, machine files) string {
	t.Helper()
	id, err := deriveMachineID(machine.fs())
	if err != nil {
		t.Fatal(err)
	}
	return id
}

func TestMachineID(t *testing.T) {
	t.Setenv(machineIDVariable, "")
	if id, err := MachineID(); err != nil || uuid.Validate(id) != nil {
		t.Errorf("derived %q, %v; want a UUID", id, err)
	}

	t.Setenv(machineIDVariable, "AAAAAAAA-0000-4000-8000-000000000001")
	if id, err := MachineID(); err != nil || id != "aaaaaaaa-0000-4000-8000-000000000001" {
		t.Errorf("got %q, %v; want the stated ID", id, err)
	}

	t.Setenv(machineIDVariable, "box-7")
	_, err := MachineID()
	wantError(t, err, `SEALYARD_MACHINE_ID="box-7" is not a UUID`)
}
