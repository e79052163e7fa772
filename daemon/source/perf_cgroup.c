// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The kernel runs the sampling events only while a task of the cgroup, or of one below it, is on
 * their CPU. Mappings are followed on the whole machine, since any process may move in.
 *
 * A service that restarts gets a new cgroup under the old path, and the events stay with the dead
 * one and say nothing. So the path is looked at again and again.
 */
#include <string.h>
#include <sys/ioctl.h>

#include "daemon/source/perf.h"
#include "libop/base/file.h"

static int hold(struct perf_cgroup *cgroup, const char *path)
{
	op_auto_close int fd = op_cgroup_open(&cgroup->tree, path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		return -1;
	op_close(&cgroup->fd);
	cgroup->fd = op_take_fd(&fd);
	cgroup->id = status.st_ino;
	return 0;
}

int perf_open_cgroup(struct perf_source *perf, struct op_error *error)
{
	const char *path = perf->config.cgroup;

	if (!path)
		return 0;
	if (op_cgroup_tree_find(&perf->cgroup.tree, error))
		return -1;
	if (!hold(&perf->cgroup, path))
		return 0;
	if (errno != ENOENT)
		return op_fail_errno(error, "cannot open the cgroup %s", path);
	op_warn("note: there is no cgroup %s now; sampling begins when there is.", path);
	return 0;
}

bool perf_cgroup_has_gone(const struct perf_source *perf)
{
	int code = errno;
	bool gone = perf->config.cgroup &&
		    op_cgroup_id(&perf->cgroup.tree, perf->config.cgroup) != perf->cgroup.id;

	errno = code;
	return gone;
}

int perf_explain_cgroup(const struct perf_source *perf, struct op_error *error)
{
	if (errno != ENOENT)
		return op_perf_explain(error, "a cgroup", true);
	return op_fail(
		error, ENOENT,
		"perf_event does not see the cgroup %.200s. It sees none until some controller "
		"is enabled, as by `echo +pids >%.200s/cgroup.subtree_control`.",
		perf->config.cgroup, perf->cgroup.tree.mount);
}

static struct perf_stream *find_sampler(const struct perf_source *perf)
{
	op_map_each(slot, &perf->streams)
		if (perf_role_samples(((struct perf_stream *)slot->pointer)->role))
			return slot->pointer;
	return NULL;
}

int perf_follow_cgroup(struct perf_source *perf, struct op_error *error)
{
	const char *path = perf->config.cgroup;
	uint64_t id = path ? op_cgroup_id(&perf->cgroup.tree, path) : 0;

	if (!id || id == perf->cgroup.id || hold(&perf->cgroup, path))
		return 0;
	for (struct perf_stream *stream; (stream = find_sampler(perf));)
		perf_stream_close(perf, stream);
	/* A CPU may be going offline. */
	op_vec_each(cpu, &perf->cpus)
		if (cpu->clock && perf_open_samplers(perf, cpu, -1) && errno != ENODEV &&
		    errno != ENXIO)
			return perf_explain_cgroup(perf, error);
	return perf_switch_sampling(perf, PERF_EVENT_IOC_ENABLE, error);
}
