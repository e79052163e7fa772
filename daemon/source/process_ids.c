// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * ptrace takes the IDs of our PID namespace, and /proc may list those of an outer one. Translating
 * is slow, and older kernels do it only inwards for a thread, so the sampler remembers each pair.
 */
#include "daemon/source/process_sampler.h"
#include "libop/base/file.h"
#include "libop/base/proc.h"

static struct op_map own_ids, listed_ids;

static void remember(pid_t own, pid_t listed)
{
	if (own <= 0 || listed <= 0)
		return;
	process_forget_id(own);
	struct op_map_slot *outwards = op_map_put(&listed_ids, (uint64_t)own);
	struct op_map_slot *inwards = outwards ? op_map_put(&own_ids, (uint64_t)listed) : NULL;

	if (!inwards) {
		op_map_remove(&listed_ids, (uint64_t)own);
		return;
	}
	outwards->number = (uint64_t)listed;
	inwards->number = (uint64_t)own;
}

void process_forget_id(pid_t tid)
{
	const struct op_map_slot *known = op_map_find(&listed_ids, (uint64_t)tid);

	if (!known)
		return;
	op_map_remove(&own_ids, known->number);
	op_map_remove(&listed_ids, (uint64_t)tid);
}

pid_t process_own_id(pid_t listed)
{
	const struct op_map_slot *known = op_map_find(&own_ids, (uint64_t)listed);
	char name[16];

	if (known || !op_proc_is_outer())
		return known ? (pid_t)known->number : listed;
	op_auto_close int proc = open("/proc", O_PATH | O_DIRECTORY | O_CLOEXEC);

	snprintf(name, sizeof(name), "%d", listed);
	pid_t own = (pid_t)op_proc_id(proc, name);

	remember(own, listed);
	return own;
}

pid_t process_listed_id(pid_t tid)
{
	const struct op_map_slot *known = op_map_find(&listed_ids, (uint64_t)tid);

	if (known || !op_proc_is_outer())
		return known ? (pid_t)known->number : tid;
	pid_t listed = (pid_t)op_proc_number((uint32_t)tid);

	remember(tid, listed);
	return listed;
}
