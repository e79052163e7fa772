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
static bool read_frame(struct frame *frame, unsigned long address)
{
	return !copy_from_user_nmi(frame, (const void __user *)address, sizeof(*frame));
}
#else
static bool has_64_bit_frames(struct pt_regs *regs)
{
	return !compat_user_mode(regs);
}

/* Not copy_from_user_nofault(), which takes a lock in early 6.1 kernels. */
static bool read_frame(struct frame *frame, unsigned long address)
{
	const struct frame __user *user = (const struct frame __user *)address;
	bool failed;

	pagefault_disable();
	failed = get_user(frame->next, &user->next) ||
		 get_user(frame->return_address, &user->return_address);
	pagefault_enable();
	if (!failed)
		frame->return_address &= TASK_SIZE_64 - 1; /* drops a pointer's signature */
	return !failed;
}
#endif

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

static unsigned int walk_user(struct pt_regs *regs, unsigned long *callers, unsigned int room)
{
	bool entered_kernel = !user_mode(regs);
	unsigned int count = 0;
	unsigned long address;
	struct frame frame;

	if (!room || !current->mm || current->flags & (PF_KTHREAD | PF_IO_WORKER))
		return 0;
	if (entered_kernel) {
		regs = task_pt_regs(current);
		if (!user_mode(regs) || !instruction_pointer(regs))
			return 0;
		callers[count++] = instruction_pointer(regs);
	}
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
	unsigned int total = kernel + walk_user(regs, scratch + kernel, depth + 1 - kernel);

	if (total > depth)
		sample->flags |= OPROFILE_SAMPLE_CUT;
	sample->kernel_depth = min(kernel, depth);
	sample->user_depth = min(total, depth) - sample->kernel_depth;
	return scratch;
}
