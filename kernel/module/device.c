// SPDX-License-Identifier: GPL-2.0-or-later
/* The module and its device. */
#include <linux/capability.h>
#include <linux/fs.h>
#include <linux/miscdevice.h>
#include <linux/mm.h>
#include <linux/module.h>
#include <linux/poll.h>
#include <linux/slab.h>
#include <linux/uaccess.h>
#include <linux/version.h>
#include <linux/vmalloc.h>

#include "module.h"

static bool timer;
module_param(timer, bool, 0444);
MODULE_PARM_DESC(timer, "sample by timer even where there are hardware counters");

static u32 features;

static int device_open(struct inode *inode, struct file *file)
{
	struct op_session *session;

	if (!perfmon_capable())
		return -EPERM;
	session = kzalloc(sizeof(*session), GFP_KERNEL);
	if (!session)
		return -ENOMEM;
	mutex_init(&session->lock);
	init_waitqueue_head(&session->readers);
	file->private_data = session;
	return nonseekable_open(inode, file);
}

static int device_release(struct inode *inode, struct file *file)
{
	op_session_destroy(file->private_data);
	kfree(file->private_data);
	return 0;
}

static long device_ioctl(struct file *file, unsigned int request, unsigned long argument)
{
	struct oprofile_info info = { OPROFILE_ABI_VERSION, features };
	struct op_session *session = file->private_data;
	void __user *user = (void __user *)argument;
	struct oprofile_setup setup;
	long result = 0;
	u32 version;

	if (request == OPROFILE_INFO)
		return copy_to_user(user, &info, sizeof(info)) ? -EFAULT : 0;
	/* Another version's setup may have another size, which is part of the request's number. */
	if ((request & ~IOCSIZE_MASK) == (OPROFILE_SETUP & ~IOCSIZE_MASK)) {
		if (get_user(version, (u32 __user *)user))
			return -EFAULT;
		if (version != OPROFILE_ABI_VERSION || request != OPROFILE_SETUP)
			return -EPROTO;
		if (copy_from_user(&setup, user, sizeof(setup)))
			return -EFAULT;
	} else if (request != OPROFILE_START && request != OPROFILE_STOP) {
		return -ENOTTY;
	} else if (argument) {
		return -EINVAL;
	}

	mutex_lock(&session->lock);
	if (request == OPROFILE_SETUP)
		result = op_session_setup(session, &setup, features);
	else if (request == OPROFILE_START)
		result = op_session_start(session);
	else
		op_session_stop(session);
	mutex_unlock(&session->lock);
	return result;
}

static int device_mmap(struct file *file, struct vm_area_struct *vma)
{
	unsigned long pages = vma_pages(vma);
	struct op_cpu *cpu = op_session_cpu(file->private_data, vma->vm_pgoff / pages);

	if (!cpu)
		return -ENODEV;
	if (pages != 1 + cpu->ring.size / PAGE_SIZE || vma->vm_pgoff % pages ||
	    !(vma->vm_flags & VM_SHARED) || (vma->vm_flags & VM_EXEC))
		return -EINVAL;
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 3, 0)
	vm_flags_clear(vma, VM_MAYEXEC);
#else
	vma->vm_flags &= ~VM_MAYEXEC;
#endif
	return remap_vmalloc_range(vma, cpu->ring.header, 0);
}

static __poll_t device_poll(struct file *file, poll_table *wait)
{
	struct op_session *session = file->private_data;
	unsigned int number;

	poll_wait(file, &session->readers, wait);
	for_each_possible_cpu(number) {
		struct op_cpu *cpu = op_session_cpu(session, number);

		if (cpu && op_ring_ready(&cpu->ring))
			return EPOLLIN | EPOLLRDNORM;
	}
	return 0;
}

/* An open file, and so each mapping of it, holds the module. */
static const struct file_operations device_operations = {
	.owner = THIS_MODULE,
	.open = device_open,
	.release = device_release,
	.unlocked_ioctl = device_ioctl,
	.compat_ioctl = compat_ptr_ioctl,
	.mmap = device_mmap,
	.poll = device_poll,
};

static struct miscdevice device = {
	.minor = MISC_DYNAMIC_MINOR,
	.name = OPROFILE_NAME,
	.fops = &device_operations,
	.mode = 0600,
};

static int __init oprofile_init(void)
{
	int result = op_nmi_init();

	if (result)
		return result;
	features = IS_ENABLED(CONFIG_X86_64) ? OPROFILE_HAS_NMI : 0;
	if (!timer && op_counters_exist())
		features |= OPROFILE_HAS_COUNTERS;
	result = op_sessions_init();
	if (result)
		goto no_sessions;
	result = misc_register(&device);
	if (result)
		goto no_device;
	pr_info(OPROFILE_NAME ": using %s\n",
		features & OPROFILE_HAS_COUNTERS ? "hardware counters" : "timer interrupt");
	return 0;

no_device:
	op_sessions_exit();
no_sessions:
	op_nmi_exit();
	return result;
}

static void __exit oprofile_exit(void)
{
	misc_deregister(&device);
	op_sessions_exit();
	op_nmi_exit();
}

module_init(oprofile_init);
module_exit(oprofile_exit);
MODULE_DESCRIPTION("Oprism's sampler: timers, NMIs and hardware counters");
MODULE_LICENSE("GPL");
