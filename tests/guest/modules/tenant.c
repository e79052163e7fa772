// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Built under several names, so that one module can take the addresses of another. Writing a number
 * to the parameter `run` spends that many milliseconds in NAME_usual and NAME_rare.
 */
#include <linux/jiffies.h>
#include <linux/module.h>
#include <linux/sched.h>

static __attribute__((noipa)) void __PASTE(NAME, _usual)(void)
{
	for (int turn = 0; turn < 50000; turn++)
		barrier();
}

/* Its section follows the others, and one that the kernel frees lies between them in the file. */
static __attribute__((noipa)) __section(".text.rare") __aligned(128) void __PASTE(NAME, _rare)(void)
{
	for (int turn = 0; turn < 25000; turn++)
		barrier();
}

static int __init tenant_init(void)
{
	return 0;
}

static void __exit tenant_exit(void)
{
}

static int run(const char *value, const struct kernel_param *parameter)
{
	unsigned int milliseconds;
	unsigned long end;

	if (kstrtouint(value, 10, &milliseconds))
		return -EINVAL;
	for (end = jiffies + msecs_to_jiffies(milliseconds); time_before(jiffies, end);) {
		__PASTE(NAME, _usual)();
		__PASTE(NAME, _rare)();
		cond_resched();
	}
	return 0;
}

static const struct kernel_param_ops run_operations = { .set = run };
module_param_cb(run, &run_operations, NULL, 0200);
module_init(tenant_init);
module_exit(tenant_exit);
MODULE_DESCRIPTION("A test load with code in several sections");
MODULE_LICENSE("GPL");
