// SPDX-License-Identifier: GPL-2.0-or-later
/* The functions of libc that the runtime must hear of. Each does what libc's does. */
#undef _FORTIFY_SOURCE /* it renames longjmp */
#include <dlfcn.h>
#include <errno.h>
#include <execinfo.h>
#include <sched.h>
#include <setjmp.h>
#include <signal.h>
#include <stdarg.h>
#include <ucontext.h>

#include "libopcalls/runtime.h"

#ifdef __x86_64__
#define OLDEST_GLIBC "GLIBC_2.2.5"
#define CONTEXT_POSITION(context) ((uintptr_t)(context)->uc_mcontext.gregs[REG_RSP])
/* glibc hides the stack pointer in a jmp_buf by a rotation and a secret. */
#define JUMP_POSITION(buffer)                                                                      \
	((uintptr_t)(buffer)->__jmpbuf[6] >> 17 | (uintptr_t)(buffer)->__jmpbuf[6] << 47)
#define READ_STACK_POINTER "mov %%rsp, %0"
#else
#define OLDEST_GLIBC "GLIBC_2.17"
#define CONTEXT_POSITION(context) ((uintptr_t)(context)->uc_mcontext.sp)
#define JUMP_POSITION(buffer) ((uintptr_t)(buffer)->__jmpbuf[13])
#define READ_STACK_POINTER "mov %0, sp"
#endif

enum {
	NEW_CONTEXT_DEPTH = 512 /* makecontext() uses no more of a stack */
};

/* x86_64.S numbers the first three. */
enum next {
	DLOPEN,
	DLMOPEN,
	DLSYM,
	DLCLOSE,
	LONGJMP,
	PLAIN_LONGJMP,
	SIGLONGJMP,
	CHECKED_LONGJMP,
	SETCONTEXT,
	SWAPCONTEXT,
	SIGALTSTACK,
	CLONE,
	BACKTRACE,
	NEXT_COUNT
};

static void *next_functions[NEXT_COUNT];

/* This waits for the first jump, as ThreadSanitizer's _setjmp() is not ready when we start. */
static __attribute__((noinline)) uintptr_t jump_secret(void)
{
	static uintptr_t secret;
	uintptr_t position;
	jmp_buf buffer;

	if (!secret) {
		if (_setjmp(buffer) == 0) { // NOLINT(cert-err52-cpp)
			__asm__ volatile(READ_STACK_POINTER : "=r"(position));
			secret = JUMP_POSITION(buffer) ^ position;
		}
	}
	return secret;
}

void opc_find_next_functions(void)
{
	static const char names[NEXT_COUNT][16] = {
		"dlopen",      "dlmopen",    "dlsym",	      "dlclose",    "longjmp",
		"_longjmp",    "siglongjmp", "__longjmp_chk", "setcontext", "swapcontext",
		"sigaltstack", "clone",	     "backtrace",
	};
	void *(*find)(void *, const char *) = dlvsym(RTLD_NEXT, "dlsym", OLDEST_GLIBC);

	for (size_t i = 0; i < NEXT_COUNT; i++)
		next_functions[i] = find(RTLD_NEXT, names[i]);
}

static void *next(enum next which)
{
	if (!next_functions[which])
		opc_find_next_functions();
	return next_functions[which];
}

#define NEXT(which, function) ((__typeof__(&(function)))next(which))

/* A thread that has made no traced call has nothing to correct. */
static struct track *claim_if_known(uintptr_t position)
{
	return opc.state == OPC_RECORDING && opc_own ? opc_claim(position) : NULL;
}

/* Such a library finds libc's hooks before ours. */
static bool binds_apart(enum next which, const struct loader_arguments *arguments)
{
	if (which == DLMOPEN)
		return arguments->first != LM_ID_BASE || arguments->third & RTLD_DEEPBIND;
	return which == DLOPEN && arguments->second & RTLD_DEEPBIND;
}

/* The loader takes the return address for the binary that asks, so it must not be a stub's. */
void *opc_before_loader(uintptr_t *slot, int which, const struct loader_arguments *arguments)
{
	if (opc.state == OPC_RECORDING && binds_apart((enum next)which, arguments))
		opc_report_trouble(OPC_BOUND_APART);
	if (opc_is_stub(*slot)) {
		struct track *track = claim_if_known((uintptr_t)slot);

		opc_unhook(track, slot);
		if (track)
			opc_release(track);
	}
	if (which != DLSYM)
		opc_fresh.has_loaded = true;
	else if (!opc_is_inside)
		opc_scan_own_objects();
	return next((enum next)which);
}

/* Each library calls this before its constructors, unless the program has one of its own. */
OPC_EXPORT void __gmon_start__(void);

void __gmon_start__(void)
{
	if (opc_start() && !opc_is_inside)
		opc_scan_objects();
}

OPC_EXPORT int dlclose(void *handle)
{
	opc_scan_own_objects();
	int result = NEXT(DLCLOSE, dlclose)(handle);

	opc_scan_objects();
	return result;
}

/* A program that was built with -pg is to start no timer, and to write no gmon.out. */
OPC_EXPORT void __monstartup(unsigned long low, unsigned long high);
OPC_EXPORT void _mcleanup(void);

void __monstartup(unsigned long low, unsigned long high)
{
	(void)low, (void)high;
}

void _mcleanup(void)
{
}

static __attribute__((noreturn)) void jump(enum next which, jmp_buf buffer, int value)
{
	void (*real)(jmp_buf, int) = next(which);
	uintptr_t target = JUMP_POSITION(buffer) ^ jump_secret();
	struct track *track = claim_if_known(target);

	if (track) {
		opc_follow(track, target);
		opc_unwind(track, target);
		opc_release(track);
	}
	real(buffer, value);
	__builtin_trap();
}

OPC_EXPORT void longjmp(jmp_buf env, int val)
{
	jump(LONGJMP, env, val);
}

OPC_EXPORT void _longjmp(jmp_buf env, int val)
{
	jump(PLAIN_LONGJMP, env, val);
}

OPC_EXPORT void siglongjmp(sigjmp_buf env, int val)
{
	jump(SIGLONGJMP, env, val);
}

OPC_EXPORT void __longjmp_chk(jmp_buf env, int val);

void __longjmp_chk(jmp_buf env, int val)
{
	jump(CHECKED_LONGJMP, env, val);
}

/* Only makecontext() sets `uc_stack`, so that counts only if the context is at its very top. */
static void notice_context(const ucontext_t *context, bool may_unwind)
{
	uintptr_t target = CONTEXT_POSITION(context), low = (uintptr_t)context->uc_stack.ss_sp;
	uintptr_t high = low + context->uc_stack.ss_size;
	struct track *track = claim_if_known((uintptr_t)__builtin_frame_address(0));

	if (!track)
		return;
	/* An empty stack is at its end, where the next of an array begins. */
	if (low < target && high - target < NEW_CONTEXT_DEPTH)
		opc_declare_fibre(track, low + 1, high + 1);
	if (track->level == OP_LEVEL_PROGRAM && !opc_follow(track, target) && may_unwind)
		opc_unwind(track, target);
	opc_release(track);
}

OPC_EXPORT int setcontext(const ucontext_t *ucp)
{
	notice_context(ucp, true);
	return NEXT(SETCONTEXT, setcontext)(ucp);
}

OPC_EXPORT int swapcontext(ucontext_t *restrict oucp, const ucontext_t *restrict ucp)
{
	notice_context(ucp, false);
	return NEXT(SWAPCONTEXT, swapcontext)(oucp, ucp);
}

OPC_EXPORT int sigaltstack(const stack_t *restrict ss, stack_t *restrict oss)
{
	int result = NEXT(SIGALTSTACK, sigaltstack)(ss, oss);
	struct thread *thread = result == 0 && ss && opc_own ? opc_thread() : NULL;

	if (thread) {
		thread->signal_stack = (uintptr_t)ss->ss_sp;
		thread->signal_stack_size = ss->ss_flags & SS_DISABLE ? 0 : ss->ss_size;
	}
	return result;
}

int opc_after_vfork(long result)
{
	opc_unshare();
	if (result >= 0)
		return (int)result;
	errno = (int)-result;
	return -1;
}

OPC_EXPORT int clone(int (*fn)(void *), void *child_stack, int flags, void *arg, ...)
{
	bool shares = (flags & (CLONE_VM | CLONE_SETTLS)) == CLONE_VM;
	va_list rest;

	va_start(rest, arg);
	pid_t *parent_tid = va_arg(rest, pid_t *);
	void *tls = va_arg(rest, void *);
	pid_t *child_tid = va_arg(rest, pid_t *);

	va_end(rest);
	if (shares)
		opc_share((uintptr_t)child_stack);
	int result = NEXT(CLONE, clone)(fn, child_stack, flags, arg, parent_tid, tls, child_tid);

	if (shares && (result < 0 || flags & CLONE_VFORK))
		opc_unshare();
	return result;
}

/* Leaves out this function and the stubs, of which each caller can have one. */
OPC_EXPORT int backtrace(void **array, int size)
{
	size_t room = size > 0 ? 2 * (size_t)OPC_MIN(size, 1 << 24) + 2 : 0;
	void **all = room ? opc_allocate(room * sizeof(*all)) : NULL;
	int kept = 0;

	if (!all)
		return NEXT(BACKTRACE, backtrace)(array, size);
	int count = NEXT(BACKTRACE, backtrace)(all, (int)room);

	for (int i = 1; i < count && kept < size; i++)
		if (!opc_is_stub((uintptr_t)all[i]))
			array[kept++] = all[i];
	opc_unmap(all, room * sizeof(*all));
	return kept;
}
