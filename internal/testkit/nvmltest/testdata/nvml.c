// A stand-in for libnvidia-ml.so.1. nvmltest.Build defines CARDS, MODEL, MEMORY,
// UUID_FORMAT and STATE_DIR, and steers the library through files in STATE_DIR.

#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <unistd.h>

enum { SUCCESS = 0, INVALID_ARGUMENT = 2, NOT_SUPPORTED = 3, TIMEOUT = 10, GPU_IS_LOST = 15, VERSION_MISMATCH = 18 };
enum { CLOCK_MEMORY = 2, EVENT_XID = 8 };

typedef struct { unsigned index; int watched; } card;
typedef struct { uint64_t total, free, used; } memory_info;
typedef struct { unsigned gpu, memory; } utilization;
typedef struct { char legacy_id[16]; unsigned domain, bus, device, device_id, subsystem_id; char id[32]; } pci_info;
typedef struct { card *card; uint64_t type, data; unsigned gpu_instance, compute_instance; } event;

static card cards[CARDS + 1]; // C has no empty arrays.
static int initialized;

// read_number returns 0 if there is no such file.
static int read_number(const char *path) {
	int number = 0;
	FILE *file = fopen(path, "r");
	if (file) {
		if (fscanf(file, "%d", &number) != 1)
			number = 0;
		fclose(file);
	}
	return number;
}

static void state_path(char *path, const card *c, const char *suffix) {
	snprintf(path, PATH_MAX, "%s/" UUID_FORMAT ".%s", STATE_DIR, c->index, suffix);
}

// require_init makes a call out of turn as fatal as it is without a driver.
static void require_init(void) {
	if (!initialized) {
		fputs("stand-in NVML: called without a successful nvmlInit\n", stderr);
		_exit(127);
	}
}

static int status_of(const card *c) {
	char path[PATH_MAX];
	require_init();
	state_path(path, c, "lost");
	return access(path, F_OK) == 0 ? GPU_IS_LOST : SUCCESS;
}

static int answer(const card *c, unsigned *out, unsigned value) {
	*out = value;
	return status_of(c);
}

static int unsupported(const card *c) {
	int status = status_of(c);
	return status == SUCCESS ? NOT_SUPPORTED : status;
}

int nvmlInit_v2(void) {
	int status = read_number(STATE_DIR "/init");
	if (status == SUCCESS)
		initialized++;
	return status;
}

int nvmlShutdown(void) {
	require_init();
	initialized--;
	return SUCCESS;
}

const char *nvmlErrorString(int status) {
	switch (status) {
	case GPU_IS_LOST: return "GPU is lost";
	case VERSION_MISMATCH: return "Driver/library version mismatch";
	default: return "Unknown Error";
	}
}

int nvmlSystemGetDriverVersion(char *version, unsigned size) {
	require_init();
	snprintf(version, size, "550.54.15");
	return SUCCESS;
}

int nvmlDeviceGetCount_v2(unsigned *count) {
	require_init();
	*count = CARDS;
	return SUCCESS;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, card **c) {
	if (index >= CARDS)
		return INVALID_ARGUMENT;
	*c = &cards[index];
	(*c)->index = index;
	return status_of(*c);
}

int nvmlDeviceGetUUID(card *c, char *uuid, unsigned size) {
	snprintf(uuid, size, UUID_FORMAT, c->index);
	return status_of(c);
}

int nvmlDeviceGetName(card *c, char *name, unsigned size) {
	snprintf(name, size, "%s", MODEL);
	return status_of(c);
}

int nvmlDeviceGetPciInfo_v3(card *c, pci_info *pci) {
	*pci = (pci_info){.domain = 0x5ea1, .bus = c->index + 1}; // A domain that no real card is in.
	return status_of(c);
}

int nvmlDeviceGetMemoryInfo(card *c, memory_info *memory) {
	*memory = (memory_info){.total = MEMORY, .free = MEMORY - (1 << 20), .used = 1 << 20};
	return status_of(c);
}

int nvmlDeviceGetBAR1MemoryInfo(card *c, memory_info *bar1) {
	*bar1 = (memory_info){.total = 256 << 20, .free = 256 << 20};
	return status_of(c);
}

int nvmlDeviceGetUtilizationRates(card *c, utilization *rates) {
	*rates = (utilization){.gpu = 7, .memory = 3};
	return status_of(c);
}

int nvmlDeviceGetMaxClockInfo(card *c, int kind, unsigned *mhz) { return answer(c, mhz, kind == CLOCK_MEMORY ? 9750 : 2100); }
int nvmlDeviceGetMaxPcieLinkGeneration(card *c, unsigned *generation) { return answer(c, generation, 4); }
int nvmlDeviceGetMaxPcieLinkWidth(card *c, unsigned *lanes) { return answer(c, lanes, 16); }
int nvmlDeviceGetPowerManagementLimit(card *c, unsigned *milliwatts) { return answer(c, milliwatts, 350000); }
int nvmlDeviceGetPowerUsage(card *c, unsigned *milliwatts) { return answer(c, milliwatts, 30000); }
int nvmlDeviceGetTemperature(card *c, int sensor, unsigned *celsius) { return answer(c, celsius, 41); }
int nvmlDeviceGetDisplayActive(card *c, unsigned *active) { return answer(c, active, 0); }
int nvmlDeviceGetPersistenceMode(card *c, unsigned *mode) { return answer(c, mode, 1); }

// Like consumer cards, these have neither ECC nor MIG.
int nvmlDeviceGetTotalEccErrors(card *c, int kind, int counter, uint64_t *count) { return unsupported(c); }
int nvmlDeviceGetMigMode(card *c, unsigned *current, unsigned *pending) { return unsupported(c); }

int nvmlEventSetCreate(void **set) {
	require_init();
	*set = cards;
	return SUCCESS;
}

int nvmlEventSetFree(void *set) {
	require_init();
	return SUCCESS;
}

int nvmlDeviceRegisterEvents(card *c, uint64_t types, void *set) {
	c->watched = (types & EVENT_XID) != 0;
	return status_of(c);
}

int nvmlEventSetWait_v2(void *set, event *out, unsigned timeout_ms) {
	require_init();
	for (card *c = cards; c < cards + CARDS; c++) {
		char path[PATH_MAX];
		state_path(path, c, "xid");
		int xid = read_number(path);
		if (c->watched && xid != 0 && unlink(path) == 0) {
			*out = (event){.card = c, .type = EVENT_XID, .data = xid, .gpu_instance = UINT_MAX, .compute_instance = UINT_MAX};
			return SUCCESS;
		}
	}
	usleep(timeout_ms * 1000);
	return TIMEOUT;
}
