// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/base/parallel.h"

#include <pthread.h>
#include <sched.h>
#include <stdatomic.h>

#include "libop/base/util.h"

struct team {
	size_t jobs;
	op_job_fn *run;
	void *context;
	atomic_size_t next_job;
	atomic_uint next_worker;
	atomic_bool failed;
};

static void *work(void *argument)
{
	struct team *team = argument;
	unsigned worker = team->next_worker++;

	for (size_t job; !team->failed && (job = team->next_job++) < team->jobs;)
		if (team->run(team->context, job, worker))
			team->failed = true;
	return NULL;
}

static size_t usable_cpus(void)
{
	cpu_set_t set;

	/* It fails only where there are more CPUs than the set holds. */
	return sched_getaffinity(0, sizeof(set), &set) ? OP_MAX_WORKERS : (size_t)CPU_COUNT(&set);
}

int op_parallel(size_t jobs, op_job_fn *run, void *context)
{
	struct team team = { .jobs = jobs, .run = run, .context = context };
	size_t cpus = usable_cpus(), wanted = OP_MIN(jobs, OP_MIN(cpus, OP_MAX_WORKERS));
	pthread_t threads[OP_MAX_WORKERS];
	size_t started = 0;

	while (started + 1 < wanted && !pthread_create(&threads[started], NULL, work, &team))
		started++;
	work(&team);
	while (started)
		pthread_join(threads[--started], NULL);
	return team.failed ? -1 : 0;
}
