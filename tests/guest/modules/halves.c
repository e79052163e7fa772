// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Known answer: interrupts_off and interrupts_on take the same time. Writing a number to the
 * parameter `run` makes the writer alternate between them for that many milliseconds.
 */
#include <linux/irqflags.h>
#include <linux/jiffies.h>
#include <linux/module.h>
#include <linux/sched.h>

#define TURNS 50000

/* The alignment makes the two equally fast in an emulator, and noipa keeps them apart. */
#define SPINNER(name)                                                                              \
	static __attribute__((noipa)) __aligned(256) void name(void)                               \
	{                                                                                          \
		for (int turn = 0; turn < TURNS; turn++)                                           \
			barrier();                                                                 \
	}

SPINNER(interrupts_off)
SPINNER(interrupts_on)

static int alternate(const char *value, const struct kernel_param *parameter)
{
	unsigned int milliseconds;
	unsigned long end;

	if (kstrtouint(value, 10, &milliseconds))
		return -EINVAL;
	for (end = jiffies + msecs_to_jiffies(milliseconds); time_before(jiffies, end);) {
		local_irq_disable();
		interrupts_off();
		local_irq_enable();
		interrupts_on();
		cond_resched();
	}
	return 0;
}

static const struct kernel_param_ops run_operations = { .set = alternate };
module_param_cb(run, &run_operations, NULL, 0200);
MODULE_DESCRIPTION("A test load that has interrupts off for half of its time");
MODULE_LICENSE("GPL");
