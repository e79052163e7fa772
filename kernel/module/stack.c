// SPDX-License-Identifier: GPL-2.0-or-later
/* The callers of interrupted code: the kernel's by its unwinder, the user's by frame pointers. */
#include <linux/compat.h>
#include <linux/ptrace.h>
#include <linux/sched/task_stack.h>
#include <linux/stacktrace.h>
#include <linux/uaccess.h>

#include "module.h"

/* What a frame pointer points to, on both architectures. */
struct frame {
	unsigned long next, return_address;
};

#ifdef CONFIG_X86_64
static bool has_64_bit_frames(struct pt_regs *regs)
{
	return user_64bit_mode(regs);
}

/* This copy knows that an NMI can come while the address space is being switched. */
static size_t read_stack(void *into, unsigned long address, size_t size)
{
	return size - copy_from_user_nmi(into, (const void __user *)address, size);
}

#define link_register(regs) 0
#define CODE_ADDRESS (~0UL)
#else
static bool has_64_bit_frames(struct pt_regs *regs)
{
	return !compat_user_mode(regs);
}

/* Not copy_from_user_nofault(), which takes a lock in early 6.1 kernels. */
static size_t read_stack(void *into, unsigned long address, size_t size)
{
	const u64 __user *user = (const u64 __user *)address;
	u64 *words = into;
	size_t count = 0;

	pagefault_disable();
	while (count < size / sizeof(*words) && !get_user(words[count], user + count))
		count++;
	pagefault_enable();
	return count * sizeof(*words);
}

#define link_register(regs) ((regs)->regs[30])
#define CODE_ADDRESS (TASK_SIZE_64 - 1) /* without a pointer's signature */
#endif

static bool read_frame(struct frame *frame, unsigned long address)
{
	if (read_stack(frame, address, sizeof(*frame)) != sizeof(*frame))
		return false;
	frame->return_address &= CODE_ADDRESS;
	return true;
}

/* NULL if the thread has no code of its own. */
static struct pt_regs *user_registers(struct pt_regs *regs)
{
	if (!current->mm || current->flags & (PF_KTHREAD | PF_IO_WORKER))
		return NULL;
	if (!user_mode(regs))
		regs = task_pt_regs(current);
	return user_mode(regs) && instruction_pointer(regs) ? regs : NULL;
}

static void copy_top(struct oprofile_top *top, struct pt_regs *regs)
{
	*top = (struct oprofile_top){ user_stack_pointer(regs), frame_pointer(regs),
				      .link = link_register(regs) };
	top->size = read_stack(top->words, top->sp, sizeof(top->words));
}

/* These two store at most `room` callers, and return how many. */

static unsigned int walk_kernel(struct pt_regs *regs, unsigned long *callers, unsigned int room)
{
	unsigned int count = stack_trace_save(callers, room + OP_STACK_SLACK, 0), first;

	/* The trace begins in this handler. Without the sampled address, no part of it is sure. */
	for (first = 1; first <= count && first <= OP_STACK_SLACK; first++) {
		if (callers[first - 1] == instruction_pointer(regs)) {
			count = min(count - first, room);
			memmove(callers, callers + first, count * sizeof(*callers));
			return count;
		}
	}
	return 0;
}

static unsigned int walk_user(struct pt_regs *regs, bool entered_kernel, unsigned long *callers,
			      unsigned int room)
{
	unsigned int count = 0;
	unsigned long address;
	struct frame frame;

	if (!room || !regs)
		return 0;
	if (entered_kernel)
		callers[count++] = instruction_pointer(regs);
	address = has_64_bit_frames(regs) ? frame_pointer(regs) : 0;
	while (count < room && address && IS_ALIGNED(address, sizeof(long)) &&
	       read_frame(&frame, address) && frame.return_address) {
		callers[count++] = frame.return_address;
		if (frame.next <= address) /* stacks grow down, so this is no frame */
			break;
		address = frame.next;
	}
	return count;
}

const unsigned long *op_walk_stack(struct oprofile_sample *sample, struct pt_regs *regs,
				   unsigned long *scratch, unsigned int depth)
{
	/* One more than is kept shows whether the stack goes on. */
	unsigned int kernel = user_mode(regs) ? 0 : walk_kernel(regs, scratch, depth + 1);
	struct pt_regs *user = user_registers(regs);
	unsigned int total =
		kernel + walk_user(user, !user_mode(regs), scratch + kernel, depth + 1 - kernel);

	if (total > depth)
		sample->flags |= OPROFILE_SAMPLE_CUT;
	sample->kernel_depth = min(kernel, depth);
	sample->user_depth = min(total, depth) - sample->kernel_depth;
	if (user && has_64_bit_frames(user) && (user_mode(regs) || sample->user_depth)) {
		sample->flags |= OPROFILE_SAMPLE_TOP;
		copy_top((struct oprofile_top *)(scratch + min(total, depth)), user);
	}
	return scratch;
}
