// SPDX-License-Identifier: GPL-2.0-or-later
/* A stopped thread's registers and system calls, on x86-64 and arm64. */
#include <elf.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/uio.h>

#include "daemon/source/process_sampler.h"

/* One range that runs into unmapped memory is read as far as that. */
size_t process_read_memory(pid_t tid, uint64_t address, void *into, size_t size)
{
	struct iovec to = { into, size }, from = { (void *)address, size }; /* NOLINT(*-to-ptr) */
	ssize_t done = process_vm_readv(tid, &to, 1, &from, 1, 0);

	return done < 0 ? 0 : (size_t)done;
}

static bool transfer(enum __ptrace_request request, pid_t tid, long set, void *bytes, size_t size)
{
	struct iovec span = { bytes, size };

	return !ptrace(request, tid, set, &span) && span.iov_len == size;
}

bool process_get_registers(pid_t tid, struct user_regs_struct *registers)
{
	return transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, registers, sizeof(*registers));
}

bool process_set_registers(pid_t tid, const struct user_regs_struct *registers)
{
	return transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, (void *)registers, sizeof(*registers));
}

#ifdef __aarch64__
#define PC pc
#define RESULT regs[0]
static const uint8_t call_instruction[] = { 0x01, 0x00, 0x00, 0xd4 }; /* svc #0 */
#else
#define PC rip
#define RESULT rax
static const uint8_t call_instruction[] = { 0x0f, 0x05 }; /* syscall */
#endif

int64_t process_result(const struct user_regs_struct *registers)
{
	return (int64_t)registers->RESULT;
}

void process_set_result(struct user_regs_struct *registers, int64_t result)
{
	registers->RESULT = (uint64_t)result;
}

static bool follows_call(pid_t tid, uint64_t pc)
{
	uint8_t code[sizeof(call_instruction)];

	return process_read_memory(tid, pc - sizeof(code), code, sizeof(code)) == sizeof(code) &&
	       memcmp(code, call_instruction, sizeof(code)) == 0;
}

#ifdef __aarch64__

enum {
	SIGNAL_FRAME_WORDS = 2048,
	SAVED_REGISTERS = 33 /* up to the pc */
};

struct op_walk process_walk_from(const struct user_regs_struct *registers)
{
	struct op_walk walk = { registers->pc, .known = OP_ALL_REGISTERS, .exact = true };

	memcpy(walk.registers, registers->regs, sizeof(registers->regs));
	walk.registers[OP_REG_SP] = registers->sp;
	return walk;
}

uint64_t process_thread_pointer(pid_t tid, const struct user_regs_struct *registers)
{
	uint64_t pointer = 0;

	(void)registers;
	transfer(PTRACE_GETREGSET, tid, NT_ARM_TLS, &pointer, sizeof(pointer));
	return pointer;
}

/* The pc has been set back if the call is to be restarted. */
bool process_is_at_call(pid_t tid, const struct user_regs_struct *registers)
{
	return follows_call(tid, registers->pc) ||
	       follows_call(tid, registers->pc + sizeof(call_instruction));
}

/* The return from a signal's handler looks like one from the call that the signal has cut. */
static bool returns_from_handler(pid_t tid, const struct user_regs_struct *registers)
{
	uint64_t words[SIGNAL_FRAME_WORDS];
	size_t size = sizeof(words);

	while (size && process_read_memory(tid, registers->sp - size, words, size) != size)
		size -= sizeof(words) / 16;
	return memmem(words, size, registers, SAVED_REGISTERS * sizeof(*words));
}

bool process_find_call(pid_t tid, const struct user_regs_struct *registers,
		       struct process_call *call)
{
	call->number = (int)registers->regs[8];
	memcpy(call->args, registers->regs, sizeof(call->args));
	if (!follows_call(tid, registers->pc) || returns_from_handler(tid, registers))
		return false;
	call->lacks_first = !process_find_first_argument(tid, registers, call->args);
	return true;
}

static void load_call(struct user_regs_struct *registers, const struct process_call *call)
{
	memcpy(registers->regs, call->args, sizeof(call->args));
	registers->regs[8] = (uint64_t)call->number;
}

/* The kernel has decided about restarting before the stop, so it cannot be left to do it. */
void process_restart_call(pid_t tid, struct user_regs_struct registers,
			  const struct process_call *call)
{
	struct process_signals signals = process_read_signals(tid);
	uint64_t mask;

	if (signals.pending & ~signals.ignored)
		return;
	/* This ends the temporary mask of epoll_pwait(), so no signal slips in before the call. */
	if (!ptrace(PTRACE_GETSIGMASK, tid, sizeof(mask), &mask))
		ptrace(PTRACE_SETSIGMASK, tid, sizeof(mask), &mask);
	process_make_call(tid, registers, call);
}

#else

enum {
	ERESTARTNOHAND = 514 /* the kernel's: restart, or give EINTR if a handler runs */
};

struct op_walk process_walk_from(const struct user_regs_struct *registers)
{
	const struct user_regs_struct *r = registers;

	return (struct op_walk){ r->rip,
				 { r->rax, r->rdx, r->rcx, r->rbx, r->rsi, r->rdi, r->rbp, r->rsp,
				   r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15 },
				 .known = OP_ALL_REGISTERS,
				 .exact = true };
}

uint64_t process_thread_pointer(pid_t tid, const struct user_regs_struct *registers)
{
	uint64_t self = 0;

	/* A C library's descriptor begins with its own address. Go keeps other things there. */
	process_read_memory(tid, registers->fs_base, &self, sizeof(self));
	return self == registers->fs_base ? self : 0;
}

bool process_is_at_call(pid_t tid, const struct user_regs_struct *registers)
{
	(void)tid;
	return (long)registers->orig_rax >= 0;
}

bool process_find_call(pid_t tid, const struct user_regs_struct *registers,
		       struct process_call *call)
{
	const struct user_regs_struct *r = registers;

	*call = (struct process_call){ (long)r->orig_rax,
				       .args = { r->rdi, r->rsi, r->rdx, r->r10, r->r8, r->r9 } };
	return call->number >= 0 && follows_call(tid, r->rip);
}

static void load_call(struct user_regs_struct *registers, const struct process_call *call)
{
	registers->orig_rax = UINT64_MAX;
	registers->rax = (uint64_t)call->number;
	registers->rdi = call->args[0];
	registers->rsi = call->args[1];
	registers->rdx = call->args[2];
	registers->r10 = call->args[3];
	registers->r8 = call->args[4];
	registers->r9 = call->args[5];
}

void process_restart_call(pid_t tid, struct user_regs_struct registers,
			  const struct process_call *call)
{
	(void)call;
	process_set_result(&registers, -ERESTARTNOHAND);
	process_set_registers(tid, &registers);
}

#endif

bool process_make_call(pid_t tid, struct user_regs_struct registers,
		       const struct process_call *call)
{
	registers.PC -= sizeof(call_instruction);
	load_call(&registers, call);
	return process_set_registers(tid, &registers);
}

bool process_force_call(pid_t tid, struct user_regs_struct registers,
			const struct process_call *call)
{
	uint64_t code = 0;

	memcpy(&code, call_instruction, sizeof(call_instruction));
	load_call(&registers, call);
	return !ptrace(PTRACE_POKETEXT, tid, registers.PC, code) &&
	       process_set_registers(tid, &registers);
}
