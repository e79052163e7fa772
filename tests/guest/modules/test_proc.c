// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Known answer: a read of /proc/test_dir/test_rw calls test_proc_show, which waits 2 ms and then
 * calls test_proc_wait, which waits 2 ms.
 */
#include <linux/module.h>
#include <linux/proc_fs.h>
#include <linux/sched/clock.h>
#include <linux/seq_file.h>

static struct proc_dir_entry *folder;

/* By the tracer's own clock, since an emulator's mdelay() can be a tenth off. */
static __always_inline void wait_2_ms(void)
{
	u64 end = local_clock() + 2 * NSEC_PER_MSEC;

	while (local_clock() < end)
		cpu_relax();
}

static __attribute__((noipa)) void test_proc_wait(void)
{
	wait_2_ms();
}

static int test_proc_show(struct seq_file *file, void *unused)
{
	wait_2_ms();
	test_proc_wait();
	seq_puts(file, "waited\n");
	return 0;
}

static int __init load(void)
{
	folder = proc_mkdir("test_dir", NULL);
	if (folder && proc_create_single("test_rw", 0444, folder, test_proc_show))
		return 0;
	proc_remove(folder);
	return -ENOMEM;
}

static void __exit unload(void)
{
	proc_remove(folder);
}

module_init(load);
module_exit(unload);
MODULE_DESCRIPTION("A proc file that takes a known time to read");
MODULE_LICENSE("GPL");
