// Stands between the proofs library and a GPU driver, so that the programs start on a box without
// one. Each function of the driver that the library calls becomes a jump through a pointer, which
// is set when the program starts. Without the driver, the library is told that there is no device,
// and works on the CPU.
//
// build.sh defines DRIVER, the file to load; NO_DEVICE, its error code for that; and FUNCTIONS, as
// EACH(name) for every function.

#include <dlfcn.h>

// The jumps are hidden, or the driver's calls of its own functions could be bound to them.
#define LABEL(name) ".text\n.globl " #name "\n.hidden " #name "\n.type " #name ", %function\n" #name ":\n"

#if defined(__x86_64__)
#define JUMP(pointer) "jmp *" #pointer "(%rip)\n"
#elif defined(__aarch64__)
#define JUMP(pointer) "adrp x16, " #pointer "\nldr x16, [x16, :lo12:" #pointer "]\nbr x16\n"
#else
#error "GPU builds need x86-64 or arm64"
#endif

static int no_device(void) { return NO_DEVICE; }

#define EACH(name)                                                \
	__attribute__((used)) static void *real_##name = no_device; \
	__asm__(LABEL(name) JUMP(real_##name));
FUNCTIONS
#undef EACH

__attribute__((constructor)) static void load_driver(void) {
	void *driver = dlopen(DRIVER, RTLD_LAZY), *function;
	if (!driver) return;
#define EACH(name) \
	if ((function = dlsym(driver, #name))) real_##name = function;
	FUNCTIONS
}
