// An OpenCL driver that is PoCL with a few of its calls replaced. The proofs library takes only
// GPUs from NVIDIA or AMD, so PoCL's devices are shown as NVIDIA's.
//
// STATE_DIR holds "launches", with a line for each kernel that ran, and may hold "hook", a script
// that decides on each launch.

#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_icd.h>
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_CARDS = 8, HOOK_SKIPS = 2 };
static const char VENDOR[] = "NVIDIA Corporation";

// pocl has the calls as they were before they were replaced.
static cl_icd_dispatch pocl;
static cl_platform_id platform;
static cl_device_id cards[MAX_CARDS];
static cl_uint card_count;

// A reply is where a clGet...Info call wants its answer.
typedef struct {
	size_t room;
	void *value;
	size_t *size;
} reply;

static cl_int answer(reply to, const void *value, size_t size) {
	if (to.value && to.room < size) return CL_INVALID_VALUE;
	if (to.value) memcpy(to.value, value, size);
	if (to.size) *to.size = size;
	return CL_SUCCESS;
}

static unsigned card_index(cl_device_id device) {
	unsigned index = 0;
	while (index < card_count && cards[index] != device) index++;
	return index;
}

static int is_visible(unsigned index) {
	const char *visible = getenv("CUDA_VISIBLE_DEVICES");
	char uuid[16];
	snprintf(uuid, sizeof uuid, "GPU-%08x", index);
	return !visible || strstr(visible, uuid);
}

static cl_int platform_info(cl_platform_id id, cl_platform_info what, size_t room, void *value, size_t *size) {
	if (what == CL_PLATFORM_VENDOR) return answer((reply){room, value, size}, VENDOR, sizeof VENDOR);
	return pocl.clGetPlatformInfo(id, what, room, value, size);
}

static cl_int list_devices(cl_platform_id id, cl_device_type type, cl_uint room, cl_device_id *devices, cl_uint *count) {
	if (!card_count) pocl.clGetDeviceIDs(id, CL_DEVICE_TYPE_ALL, MAX_CARDS, cards, &card_count);
	cl_uint listed = 0;
	for (unsigned index = 0; index < card_count; index++) {
		if (!(type & CL_DEVICE_TYPE_GPU) || !is_visible(index)) continue;
		if (devices && listed < room) devices[listed] = cards[index];
		listed++;
	}
	if (count) *count = listed;
	return listed ? CL_SUCCESS : CL_DEVICE_NOT_FOUND;
}

static cl_int device_info(cl_device_id device, cl_device_info what, size_t room, void *value, size_t *size) {
	reply to = {room, value, size};
	switch (what) {
	case CL_DEVICE_TYPE:
		return answer(to, &(cl_device_type){CL_DEVICE_TYPE_GPU}, sizeof(cl_device_type));
	case CL_DEVICE_VENDOR:
		return answer(to, VENDOR, sizeof VENDOR);
	case CL_DEVICE_VENDOR_ID:
		return answer(to, &(cl_uint){0x10de}, sizeof(cl_uint));
	case CL_DEVICE_HOST_UNIFIED_MEMORY:
		return answer(to, &(cl_bool){CL_FALSE}, sizeof(cl_bool));
	case CL_DEVICE_UUID_KHR:
		return answer(to, (uint8_t[16]){0, 0, 0, card_index(device), 0x5e, 0xa1, 0x40, 0, 0x80}, 16);
	}
	return pocl.clGetDeviceInfo(device, what, room, value, size);
}

// The library asks for a program's binary in order to cache it, and PoCL would then compile every
// kernel, used or not, for many minutes. So the source passes for the binary, in both directions.
static cl_int program_info(cl_program program, cl_program_info what, size_t room, void *value, size_t *size) {
	if (what != CL_PROGRAM_BINARY_SIZES && what != CL_PROGRAM_BINARIES) return pocl.clGetProgramInfo(program, what, room, value, size);
	size_t length;
	pocl.clGetProgramInfo(program, CL_PROGRAM_SOURCE, 0, NULL, &length);
	if (what == CL_PROGRAM_BINARY_SIZES) return answer((reply){room, value, size}, &length, sizeof length);
	if (size) *size = sizeof(char *);
	return value ? pocl.clGetProgramInfo(program, CL_PROGRAM_SOURCE, length, *(char **)value, NULL) : CL_SUCCESS;
}

static cl_program program_from_binary(cl_context context, cl_uint count, const cl_device_id *devices, const size_t *sizes,
				      const unsigned char **binaries, cl_int *statuses, cl_int *status) {
	const char *source = (const char *)binaries[0];
	size_t length = strnlen(source, sizes[0]);
	if (statuses) statuses[0] = CL_SUCCESS;
	return pocl.clCreateProgramWithSource(context, 1, &source, &length, status);
}

static int run_hook(unsigned card, const char *kernel) {
	static int launches;
	launches++;
	if (access(STATE_DIR "/hook", R_OK)) return 0;
	char command[4096];
	snprintf(command, sizeof command, "sh '%s/hook' %u %s %d", STATE_DIR, card, kernel, launches);
	return WEXITSTATUS(system(command));
}

static cl_int launch(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions, const size_t *offset, const size_t *global,
		     const size_t *local, cl_uint wait_count, const cl_event *waits, cl_event *event) {
	char name[256];
	cl_device_id device;
	pocl.clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
	pocl.clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE, sizeof device, &device, NULL);

	int verdict = run_hook(card_index(device), name);
	if (verdict == HOOK_SKIPS) return pocl.clEnqueueMarkerWithWaitList(queue, wait_count, waits, event);
	if (verdict) return CL_OUT_OF_RESOURCES;

	const char *task = getenv("SEALYARD_TASK");
	FILE *log = fopen(STATE_DIR "/launches", "a");
	if (log) {
		fprintf(log, "%u %s %s\n", card_index(device), task ? task : "-", name);
		fclose(log);
	}
	return pocl.clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, wait_count, waits, event);
}

// All of PoCL's objects begin with a pointer to one table of calls, so that is where ours go.
static void replace_calls(void) {
	cl_icd_dispatch *calls = *(cl_icd_dispatch **)platform;
	uintptr_t page = (uintptr_t)calls & -(uintptr_t)getpagesize();
	mprotect((void *)page, (uintptr_t)(calls + 1) - page, PROT_READ | PROT_WRITE);
	pocl = *calls;
	calls->clGetPlatformInfo = platform_info;
	calls->clGetDeviceIDs = list_devices;
	calls->clGetDeviceInfo = device_info;
	calls->clGetProgramInfo = program_info;
	calls->clCreateProgramWithBinary = program_from_binary;
	calls->clEnqueueNDRangeKernel = launch;
}

static cl_int list_platforms(cl_uint room, cl_platform_id *platforms, cl_uint *count) {
	if (!platform) {
		void *library = dlopen("libpocl.so.2", RTLD_NOW);
		if (!library) return CL_PLATFORM_NOT_FOUND_KHR;
		void *(*find)(const char *) = dlsym(library, "clGetExtensionFunctionAddress");
		clIcdGetPlatformIDsKHR_fn list = find("clIcdGetPlatformIDsKHR");
		if (list(1, &platform, NULL)) return CL_PLATFORM_NOT_FOUND_KHR;
		replace_calls();
	}
	if (platforms && room) platforms[0] = platform;
	if (count) *count = 1;
	return CL_SUCCESS;
}

// This is all that OpenCL's loader looks for by name.
void *clGetExtensionFunctionAddress(const char *name) {
	if (!strcmp(name, "clIcdGetPlatformIDsKHR")) return list_platforms;
	if (!strcmp(name, "clGetPlatformInfo")) return platform_info;
	return NULL;
}
