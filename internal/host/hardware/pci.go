package hardware

import "io/fs"

// laneBandwidth is what one lane carries after encoding, in bytes per second,
// by PCIe generation.
var laneBandwidth = map[int]uint64{1: 250e6, 2: 500e6, 3: 985e6, 4: 1969e6, 5: 3938e6, 6: 7563e6}

func pcieBandwidth(generation, lanes *int) *uint64 {
	if generation == nil || lanes == nil {
		return nil
	}
	return nonZero(laneBandwidth[*generation] * uint64(*lanes))
}

// pciNUMANode asks sysfs, which unlike the drivers knows it for every card.
func pciNUMANode(root fs.FS, busID string) *int {
	node, ok := readNumber(root, "sys/bus/pci/devices/"+busID+"/numa_node")
	if !ok {
		return nil
	}
	return new(int(node))
}

// nonZero turns a zero, which stands for "unknown", into nil.
func nonZero[T uint32 | uint64](n T) *T {
	if n == 0 {
		return nil
	}
	return &n
}
