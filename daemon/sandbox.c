// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/sandbox.h"

#include <grp.h>
#include <linux/capability.h>
#include <linux/securebits.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	NOBODY = 65534,
	READING = 1U << CAP_DAC_READ_SEARCH,
};

enum op_confinement op_confine_to_reading(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = { 0 };
	struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = { { READING, READING,
									   READING } };

	if (syscall(SYS_capget, &header, held) || !(held->permitted & READING))
		return OP_UNCONFINED;
	unshare(CLONE_NEWNET); /* many containers forbid it, and the rest is still worth having */
	/* With this bit, capabilities outlast the change of user and count for access(). */
	if (prctl(PR_SET_SECUREBITS, SECBIT_NO_SETUID_FIXUP, 0, 0, 0) || setgroups(0, NULL) ||
	    setresgid(NOBODY, NOBODY, NOBODY) || setresuid(NOBODY, NOBODY, NOBODY))
		return OP_UNCONFINED;
	if (syscall(SYS_capset, &header, kept) ||
	    prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, CAP_DAC_READ_SEARCH, 0, 0) ||
	    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0))
		return OP_HALF_CONFINED;
	return OP_CONFINED;
}
