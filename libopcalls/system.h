// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The runtime's way to the kernel. A hook runs between any two instructions that the ABI allows, so
 * it may change neither errno nor a vector register, and may not enter a function that the program
 * could have replaced. It calls libc only between opc_libc_begin() and opc_libc_end().
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/syscall.h>

#define OPC_EXPORT __attribute__((visibility("default")))
#define OPC_THREAD_LOCAL __thread __attribute__((tls_model("initial-exec")))
/* No signal handler sees the stores before it in another order with those after it. */
#define opc_barrier() __atomic_signal_fence(__ATOMIC_SEQ_CST)

enum {
	OPC_PAGE = 4096 /* the smallest */
};

/* Returns a negative errno after a failure. */
long opc_syscall6(long number, long a, long b, long c, long d, long e, long f);

#define OPC_SYSCALL(number, a, b, c, d, e, f, ...)                                                 \
	opc_syscall6(number, (long)(a), (long)(b), (long)(c), (long)(d), (long)(e), (long)(f))
#define opc_syscall(...) OPC_SYSCALL(__VA_ARGS__, 0, 0, 0, 0, 0, 0, 0)

static inline void *opc_pointer(uintptr_t address)
{
	return (void *)address; // NOLINT(performance-no-int-to-ptr)
}

/* These return NULL after a failure. What opc_allocate() returns is zeroed. */
void *opc_map(uintptr_t hint, size_t size, int protection, int flags, int fd);
void *opc_allocate(size_t size);
/* Takes the page faults now, so that they do not pass for the time of some call. */
void opc_populate(void *memory, size_t size);
void opc_unmap(const void *memory, size_t size);

/* Blocks all signals, and returns the former mask. */
uint64_t opc_mask(void);
void opc_unmask(uint64_t mask);
void opc_sleep(long microseconds);
uint64_t opc_nanoseconds(void);

/* One lock guards what threads share. Signals are blocked while it is held. */
uint64_t opc_lock(void);
void opc_unlock(uint64_t mask);

bool opc_is_readable(uintptr_t address);
/* Copies up to the first unreadable page, and returns how much that was. `size` is at most 4 KiB.
 */
size_t opc_read(uint32_t tid, void *to, uintptr_t from, size_t size);

/* In between, signals are blocked and the thread's hooks do nothing. */
struct opc_libc {
	uint64_t mask;
	void *registers, *thread;
	int error;
	bool was_inside;
};

bool opc_libc_begin(struct opc_libc *saved);
void opc_libc_end(struct opc_libc *saved);
