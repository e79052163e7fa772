// SPDX-License-Identifier: GPL-2.0-or-later
/* On arm64 a system call's result replaces its first argument. Three ways can lead back to that. */
#include <elf.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "daemon/source/process_sampler.h"
#include "libop/base/file.h"

#ifdef __aarch64__

enum {
	LOOK_BACK = 10, /* instructions */
	ZERO_REGISTER = 31
};

/* Follows the code before the `svc` back to where it has loaded x0, as most wrappers do. */
static bool from_code(pid_t tid, const struct user_regs_struct *registers, uint64_t *argument)
{
	uint32_t code[LOOK_BACK], changed = 1;

	if (process_read_memory(tid, registers->pc - sizeof(*code) - sizeof(code), code,
				sizeof(code)) != sizeof(code))
		return false;
	for (int i = LOOK_BACK - 1; i >= 0; i--) {
		uint32_t word = code[i], target = word & 31, source = word >> 16 & 31;
		bool moves = (word & 0x7fe0ffe0) == 0x2a0003e0; /* mov Rd, Rm */
		bool sets = (word & 0x7f800000) == 0x52800000;	/* mov Rd, #N */
		bool loads = (word & 0xffc003e0) == 0xf94003e0; /* ldr Xd, [sp, #N] */
		uint64_t slot = registers->sp + (uint64_t)(word >> 10 & 0xfff) * sizeof(*argument);

		if (!moves && !sets && !loads)
			return false;
		if (!target && loads)
			return process_read_memory(tid, slot, argument, sizeof(*argument)) ==
			       sizeof(*argument);
		if (!target && (!moves || source == ZERO_REGISTER || changed >> source & 1))
			return false;
		if (!target) {
			*argument =
				registers->regs[source] & (word >> 31 ? UINT64_MAX : UINT32_MAX);
			return true;
		}
		changed |= 1U << target;
	}
	return false;
}

static bool set_number(pid_t tid, int number)
{
	return !ptrace(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL,
		       &(struct iovec){ &number, sizeof(number) });
}

/*
 * /proc shows the kernel's copy while the thread has the number of a call, which has been cleared
 * before the stop. Recent kernels overwrite the copy with x0 when the number is set.
 */
static bool from_kernel(pid_t tid, const struct user_regs_struct *registers, uint64_t *argument)
{
	int number = (int)registers->regs[8];
	char path[32], line[256], *at;

	snprintf(path, sizeof(path), "/proc/%d/syscall", process_listed_id(tid));
	if (!set_number(tid, number))
		return false;
	bool failed = op_read_line(AT_FDCWD, path, line, sizeof(line));

	set_number(tid, -1);
	if (failed || strtol(line, &at, 10) != number || at == line)
		return false;
	*argument = strtoull(at, NULL, 16);
	return *argument != registers->regs[0];
}

static bool from_only_epoll(pid_t tid, uint64_t *argument)
{
	op_auto_list struct op_list names = { 0 };
	char path[32];
	int found = 0;

	snprintf(path, sizeof(path), "/proc/%d/fd", process_listed_id(tid));
	op_auto_close int dir = open(path, O_PATH | O_CLOEXEC);

	op_list_dir(AT_FDCWD, path, &names);
	op_vec_each(name, &names) {
		char target[32] = "";

		if (readlinkat(dir, *name, target, sizeof(target) - 1) > 0 &&
		    strcmp(target, "anon_inode:[eventpoll]") == 0)
			found += op_parse_number(*name, INT32_MAX, argument);
	}
	return found == 1;
}

bool process_find_first_argument(pid_t tid, const struct user_regs_struct *registers,
				 uint64_t *argument)
{
	int number = (int)registers->regs[8];
	bool epoll_was_cut = (number == SYS_epoll_pwait || number == SYS_epoll_pwait2) &&
			     process_result(registers) == -EINTR;

	return from_code(tid, registers, argument) || from_kernel(tid, registers, argument) ||
	       (epoll_was_cut && from_only_epoll(tid, argument));
}

#endif
