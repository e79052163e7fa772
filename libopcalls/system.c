// SPDX-License-Identifier: GPL-2.0-or-later
#include "libopcalls/system.h"

#include <errno.h>
#include <linux/futex.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/uio.h>
#include <time.h>

#include "libopcalls/runtime.h"

#ifdef __x86_64__
#include <cpuid.h>
#endif

enum {
	SAVED_REGISTERS_SIZE = OPC_PAGE,
	SIGSET_SIZE = 8,
};

void *opc_map(uintptr_t hint, size_t size, int protection, int flags, int fd)
{
	long result = opc_syscall(SYS_mmap, hint, size, protection, flags, fd);

	return result < 0 ? NULL : opc_pointer((uintptr_t)result);
}

void *opc_allocate(size_t size)
{
	return opc_map(0, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

void opc_populate(void *memory, size_t size)
{
	uintptr_t before = (uintptr_t)memory % opc.page_size;

	opc_syscall(SYS_madvise, (char *)memory - before, before + size, MADV_POPULATE_WRITE);
}

void opc_unmap(const void *memory, size_t size)
{
	opc_syscall(SYS_munmap, memory, size);
}

static uint64_t setting_mask(uint64_t mark)
{
	return SIG_SETMASK | (opc.settings.marks_work ? mark : 0);
}

uint64_t opc_mask(void)
{
	uint64_t all = UINT64_MAX, mask = 0;

	opc_syscall(SYS_rt_sigprocmask, setting_mask(OPC_WORK_BEGINS), &all, &mask, SIGSET_SIZE);
	return mask;
}

void opc_unmask(uint64_t mask)
{
	opc_syscall(SYS_rt_sigprocmask, setting_mask(OPC_WORK_ENDS), &mask, NULL, SIGSET_SIZE);
}

void opc_sleep(long microseconds)
{
	struct timespec pause = { .tv_nsec = 1000 * microseconds };

	opc_syscall(SYS_nanosleep, &pause);
}

uint64_t opc_nanoseconds(void)
{
	struct timespec now = { 0 };

	if (opc.read_clock)
		opc.read_clock(CLOCK_MONOTONIC, &now);
	else
		opc_syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
	return (uint64_t)now.tv_sec * 1000000000 + (uint64_t)now.tv_nsec;
}

enum {
	UNLOCKED,
	LOCKED,
	CONTENDED
};

uint64_t opc_lock(void)
{
	uint64_t mask = opc_mask();
	uint32_t expected = UNLOCKED;

	if (!__atomic_compare_exchange_n(&opc_fresh.lock, &expected, LOCKED, false,
					 __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
		while (__atomic_exchange_n(&opc_fresh.lock, CONTENDED, __ATOMIC_ACQUIRE))
			opc_syscall(SYS_futex, &opc_fresh.lock, FUTEX_WAIT_PRIVATE, CONTENDED);
	return mask;
}

void opc_unlock(uint64_t mask)
{
	if (__atomic_exchange_n(&opc_fresh.lock, UNLOCKED, __ATOMIC_RELEASE) == CONTENDED)
		opc_syscall(SYS_futex, &opc_fresh.lock, FUTEX_WAKE_PRIVATE, 1);
	opc_unmask(mask);
}

/* The kernel reads the set before it finds that there is no such operation. */
bool opc_is_readable(uintptr_t address)
{
	address &= ~(uintptr_t)(SIGSET_SIZE - 1);
	return address &&
	       opc_syscall(SYS_rt_sigprocmask, -1, address, NULL, SIGSET_SIZE) != -EFAULT;
}

size_t opc_read(uint32_t tid, void *to, uintptr_t from, size_t size)
{
	static bool is_refused;
	size_t first = OPC_MIN(size, OPC_PAGE - from % OPC_PAGE), done = 0;
	struct iovec local = { to, size };
	struct iovec parts[] = { { opc_pointer(from), first },
				 { opc_pointer(from + first), size - first } };

	if (!is_refused) {
		long result = opc_syscall(SYS_process_vm_readv, tid, &local, 1, parts, 2);

		if (result >= 0 || result == -EFAULT)
			return result < 0 ? 0 : (size_t)result;
		is_refused = true;
	}
	for (size_t i = 0; i < 2 && opc_is_readable(from + done); i++) {
		memcpy((char *)to + done, parts[i].iov_base, parts[i].iov_len);
		done += parts[i].iov_len;
	}
	return done;
}

#ifdef __x86_64__
/* x87, SSE, AVX and AVX-512 */
#define XSAVE_PARTS 0xe7

static bool has_xsave(void)
{
	static int known; /* cpuid leaves a virtual machine */
	unsigned a, b, c = 0, d;

	if (!known)
		known = __get_cpuid(1, &a, &b, &c, &d) && c & bit_OSXSAVE ? 1 : -1;
	return known > 0;
}

static void save_vectors(void *area)
{
	if (has_xsave())
		__asm__ volatile("xsave64 (%0)" ::"r"(area), "a"(XSAVE_PARTS), "d"(0) : "memory");
	else
		__asm__ volatile("fxsave64 (%0)" ::"r"(area) : "memory");
}

static void restore_vectors(void *area)
{
	if (has_xsave())
		__asm__ volatile("xrstor64 (%0)" ::"r"(area), "a"(XSAVE_PARTS), "d"(0) : "memory");
	else
		__asm__ volatile("fxrstor64 (%0)" ::"r"(area) : "memory");
}
#else
/* The only hooks here are ordinary calls, across which the compiler saves what it needs. */
#define save_vectors(area) ((void)(area))
#define restore_vectors(area) ((void)(area))
#endif

bool opc_libc_begin(struct opc_libc *saved)
{
	saved->registers = opc_allocate(SAVED_REGISTERS_SIZE);
	if (!saved->registers)
		return false;
	saved->mask = opc_mask();
	save_vectors(saved->registers);
	saved->thread = opc_own;
	saved->was_inside = opc_is_inside;
	opc_is_inside = true;
	opc_own = NULL;
	saved->error = errno;
	return true;
}

void opc_libc_end(struct opc_libc *saved)
{
	errno = saved->error;
	opc_own = saved->thread;
	opc_is_inside = saved->was_inside;
	restore_vectors(saved->registers);
	opc_unmask(saved->mask);
	opc_unmap(saved->registers, SAVED_REGISTERS_SIZE);
}
