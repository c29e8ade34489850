// A stand-in for libOpenCL.so.1 with one AMD card. It crashes if CRASH is set.

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ANSWER(...) (memcpy(value, &(__VA_ARGS__), *used = sizeof(__VA_ARGS__)), 0)

int clGetPlatformIDs(uint32_t size, uintptr_t *platforms, uint32_t *count) {
	puts("drivers like to print");
	fflush(stdout);
	if (getenv("CRASH"))
		abort();
	platforms[0] = *count = 1;
	return 0;
}

int clGetDeviceIDs(uintptr_t platform, uint64_t type, uint32_t size, uintptr_t *devices, uint32_t *count) {
	devices[0] = *count = 1;
	return 0;
}

int clGetPlatformInfo(uintptr_t platform, uint32_t param, size_t size, void *value, size_t *used) {
	return ANSWER("Advanced Micro Devices, Inc.");
}

int clGetDeviceInfo(uintptr_t device, uint32_t param, size_t size, void *value, size_t *used) {
	switch (param) {
	case 0x1000: return ANSWER((uint64_t){4});           // Type: GPU.
	case 0x1001: return ANSWER((uint32_t){0x1002});      // Vendor.
	case 0x101F: return ANSWER((uint64_t){16ULL << 30}); // Memory.
	case 0x1027: return ANSWER((uint32_t){1});           // Available.
	case 0x102B: return ANSWER("gfx1030");
	case 0x102D: return ANSWER("3614.0");
	case 0x4037: return ANSWER((uint8_t[24]){1, [21] = 0xc3}); // PCI address.
	case 0x4038: return ANSWER("Radeon RX 6800");
	default: return -30; // Invalid value.
	}
}
