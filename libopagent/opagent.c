// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * All agents of a process share one jitdump, which stays until the process ends: a recorder may
 * begin at any time, and reads only a few such files for each process.
 */
#include "libopagent/opagent.h"

#include <pthread.h>
#include <search.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/util.h"
#include "libopagent/records.h"

struct agent {
	struct agent *next;
};

/* It is kept for its size, which an unload does not give, and for the dumps of children. */
struct function {
	uint64_t first, last;
	uint64_t time;
	char name[];
};

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct agent *agents;
static void *functions; /* a tsearch() tree, in which none overlaps another */
static struct agent_file dump;
static uint64_t fork_time;

/* The library's calls are no cancellation points, and only a failure changes errno. */
struct caller {
	int cancel_state, saved_errno;
};

static struct caller enter(void)
{
	struct caller caller = { .saved_errno = errno };

	pthread_setcancelstate(PTHREAD_CANCEL_DISABLE, &caller.cancel_state);
	pthread_mutex_lock(&mutex);
	return caller;
}

static int leave(struct caller caller, int result)
{
	int code = result ? errno : caller.saved_errno;

	pthread_mutex_unlock(&mutex);
	pthread_setcancelstate(caller.cancel_state, NULL);
	errno = code;
	return result;
}

static void before_fork(void)
{
	pthread_mutex_lock(&mutex);
}

static void after_fork_in_parent(void)
{
	pthread_mutex_unlock(&mutex);
}

/* Most children soon call exec, so a child gets its dump only when it first needs one. */
static void after_fork_in_child(void)
{
	fork_time = op_now();
	dump.mapping =
		NULL; /* it is not inherited, and in a new namespace the PID may be the same */
	agent_file_close(&dump);
	pthread_mutex_unlock(&mutex);
}

__attribute__((constructor)) static void start(void)
{
	pthread_atfork(before_fork, after_fork_in_parent, after_fork_in_child);
}

/* exit() may come from a signal handler that has interrupted one of these functions. */
__attribute__((destructor)) static void finish(void)
{
	if (pthread_mutex_trylock(&mutex))
		return;
	agent_file_retire(&dump);
	pthread_mutex_unlock(&mutex);
}

/* Below, -1 comes with errno. */

static int refuse(void)
{
	errno = EINVAL;
	return -1;
}

static void rewrite_function(const void *node, VISIT visit, void *context)
{
	const struct function *function = *(const struct function *const *)node;
	int *result = context;

	if (!*result && (visit == postorder || visit == leaf))
		*result =
			agent_write_load(&dump, OP_MAX(function->time, fork_time), function->first,
					 function->last - function->first + 1, function->name);
}

static int need_dump(void)
{
	int result = 0;

	if (agent_file_is_usable(&dump))
		return 0;
	agent_file_retire(&dump);
	agent_file_close(&dump);
	if (agent_begin_dump(&dump))
		return -1;
	twalk_r(functions, rewrite_function, &result);
	if (result)
		agent_file_close(&dump);
	return result;
}

/* The pointer that leads to an open agent, or NULL. */
static struct agent **link_to(op_agent_t agent)
{
	struct agent **link = &agents;

	while (*link && *link != agent)
		link = &(*link)->next;
	return *link ? link : NULL;
}

static int prepare(op_agent_t agent)
{
	return link_to(agent) ? need_dump() : refuse();
}

/* Functions that overlap count as equal. */
static int compare_functions(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return (a->first > b->last) - (a->last < b->first);
}

static struct function *find_overlap(const struct function *range)
{
	struct function **node = tfind(range, &functions, compare_functions);

	return node ? *node : NULL;
}

static void forget(struct function *function)
{
	tdelete(function, &functions, compare_functions);
	free(function);
}

static int load(const char *name, uint64_t vma, unsigned size)
{
	if (!name || (size && vma > UINT64_MAX - size))
		return refuse();
	if (!size)
		return 0;
	size_t length = strlen(name) + 1;
	struct function *function = malloc(sizeof(*function) + length);

	if (!function)
		return -1;
	*function = (struct function){ vma, vma + size - 1, .time = op_now() };
	memcpy(function->name, name, length);
	for (struct function *old; (old = find_overlap(function));)
		forget(old);
	if (!tsearch(function, &functions, compare_functions)) {
		free(function);
		errno = ENOMEM;
		return -1;
	}
	return agent_write_load(&dump, function->time, vma, size, name);
}

/* An unload may come late, when other code has taken the place. */
static int unload(uint64_t vma)
{
	struct function *function = find_overlap(&(struct function){ vma, .last = vma });

	if (!function || function->first != vma)
		return 0;
	if (agent_write_load(&dump, op_now(), vma, function->last - vma + 1, ""))
		return -1;
	forget(function);
	return 0;
}

/* errno alone would not tell a user what to change. */
static void explain_failure(void)
{
	int cause = errno;

	fprintf(stderr,
		"libopagent: cannot make a jitdump: %s. Set TMPDIR to a writable directory that is "
		"not mounted noexec.\n",
		strerror(cause));
	errno = cause;
}

op_agent_t op_open_agent(void)
{
	struct caller caller = enter();
	struct agent *agent = NULL;

	if (need_dump())
		explain_failure();
	else
		agent = malloc(sizeof(*agent));
	if (agent) {
		agent->next = agents;
		agents = agent;
	}
	leave(caller, agent ? 0 : -1);
	return agent;
}

int op_close_agent(op_agent_t agent)
{
	struct caller caller = enter();
	struct agent **link = link_to(agent);

	if (!link)
		return leave(caller, refuse());
	*link = (*link)->next;
	free(agent);
	return leave(caller, 0);
}

int op_write_native_code(op_agent_t agent, const char *name, uint64_t vma, const void *code,
			 unsigned int size)
{
	struct caller caller = enter();

	(void)code;
	return leave(caller, prepare(agent) ?: load(name, vma, size));
}

int op_write_debug_line_info(op_agent_t agent, const void *code, size_t count,
			     const struct debug_line_info *lines)
{
	struct caller caller = enter();
	int result = prepare(agent);

	if (!result && count)
		result = lines ? agent_write_lines(&dump, (uintptr_t)code, count, lines) : refuse();
	return leave(caller, result);
}

int op_unload_native_code(op_agent_t agent, uint64_t vma)
{
	struct caller caller = enter();

	return leave(caller, prepare(agent) ?: unload(vma));
}

int op_major_version(void)
{
	return 1;
}

int op_minor_version(void)
{
	return 0;
}
