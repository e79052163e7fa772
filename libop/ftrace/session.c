// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/ftrace/session.h"

#include <string.h>
#include <sys/file.h>

#include "libop/base/file.h"
#include "libop/base/random.h"
#include "libop/ftrace/catalog.h"
#include "libop/ftrace/idle.h"

#define LASTING OP_INSTANCE_PREFIX "start"

static int count_cpus(struct op_ftrace_session *session, struct op_error *error)
{
	OP_GUARD(op_cpus_free) struct op_cpus present = { 0 };

	if (op_cpus_listed(&present, "present", error))
		return -1;
	session->cpus = present.at[present.len - 1] + 1;
	return 0;
}

static void find_page_size(struct op_ftrace_session *session)
{
	long long kb;

	session->page_size = (size_t)getpagesize();
	if (tracefs_instance_file_read_number(session->instance, "buffer_subbuf_size_kb", &kb) == 0)
		session->page_size = (size_t)kb * 1024;
}

static int end_by_name(int folder, const char *name, struct op_error *error)
{
	OP_GUARD(op_journal_close) struct op_journal journal = { .fd = -1 };

	if (op_journal_adopt(&journal, folder, name, error))
		return error->code == ENOENT ? 0 : -1;
	return op_journal_undo(&journal, error);
}

static int create_instance(struct op_ftrace_session *session, const char *name,
			   struct op_error *error)
{
	if (op_journal_note(&session->journal, OP_JOURNAL_INSTANCE, name, "", error))
		return -1;
	session->instance = tracefs_instance_create(name);
	if (!session->instance)
		return op_fail_errno(error, "cannot create an instance in %s",
				     tracefs_tracing_dir());
	/*
	 * Before Linux 6.7, one flag says that buffers have their full size. An instance's tracer
	 * or size would set it, and leave those of the top level at a few pages for good. A write
	 * to events/enable makes the kernel do it properly.
	 */
	if (op_ftrace_write(session->instance, "tracing_on", "0", error))
		return -1;
	return op_ftrace_write(session->instance, "events/enable", "0", error);
}

/* Only an instance can tell which tracers the kernel offers in instances. */
static int choose_buffers(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
			  const char *name, struct op_error *error)
{
	op_auto_list struct op_list tracers = { 0 };

	if (create_instance(session, name, error))
		return -1;
	if (plan->tracer && op_ftrace_tracers(session->instance, &tracers, error))
		return -1;
	if (!plan->tracer || op_list_has(&tracers, plan->tracer))
		return 0;
	if (tracefs_instance_destroy(session->instance))
		return op_fail_errno(error, "cannot remove the tracing instance %s", name);
	tracefs_instance_free(session->instance);
	session->instance = NULL;
	if (op_ftrace_check_top(session->cpus, error))
		return -1;
	return op_journal_note(&session->journal, OP_JOURNAL_SHARED, "", "", error);
}

static int claim(struct op_ftrace_session *session, const struct op_ftrace_plan *plan, bool lasting,
		 struct op_error *error)
{
	char name[48];

	snprintf(name, sizeof(name), OP_INSTANCE_PREFIX "%d-%08x", getpid(),
		 (unsigned)op_random_seed());
	if (lasting && end_by_name(session->folder, LASTING, error))
		return -1;
	if (op_ftrace_plan_narrows_graphs(plan) && op_ftrace_check_no_graph(error))
		return -1;
	if (op_ftrace_plan_uses(plan, "function_graph") && op_ftrace_check_graph_settings(error))
		return -1;
	if (op_ftrace_plan_uses(plan, "function") && op_ftrace_check_function_settings(error))
		return -1;
	if (op_journal_create(&session->journal, session->folder, lasting ? LASTING : name,
			      error) ||
	    choose_buffers(session, plan, name, error))
		return -1;
	find_page_size(session);
	return op_ftrace_configure(session, plan, error);
}

int op_ftrace_begin(struct op_ftrace_session *session, const struct op_ftrace_plan *plan,
		    bool lasting, struct op_error *error)
{
	if (count_cpus(session, error))
		return -1;
	session->folder = op_journal_folder(true, error);
	if (session->folder < 0)
		return -1;
	int result = claim(session, plan, lasting, error);

	flock(session->folder, LOCK_UN);
	return result;
}

int op_ftrace_resume(struct op_ftrace_session *session, struct op_error *error)
{
	session->folder = op_journal_folder(false, error);
	if (session->folder < 0 ||
	    op_journal_adopt(&session->journal, session->folder, LASTING, error))
		return -1;
	flock(session->folder, LOCK_UN);
	if (op_journal_buffers(&session->journal, &session->instance, error))
		return -1;
	find_page_size(session);
	return count_cpus(session, error);
}

int op_ftrace_switch(struct op_ftrace_session *session, bool on, struct op_error *error)
{
	return op_ftrace_write(session->instance, "tracing_on", on ? "1" : "0", error);
}

int op_ftrace_end(struct op_ftrace_session *session, struct op_error *error)
{
	int result = 0;

	if (session->journal.fd >= 0) {
		flock(session->folder,
		      LOCK_EX); /* the top level looks free before it is restored */
		result = op_journal_undo(&session->journal, error);
	}
	op_ftrace_leave(session);
	return result;
}

void op_ftrace_leave(struct op_ftrace_session *session)
{
	if (session->instance)
		tracefs_instance_free(session->instance);
	op_journal_close(&session->journal);
	op_close(&session->folder);
	*session = OP_FTRACE_NO_SESSION;
}

int op_ftrace_reset(unsigned *ended, unsigned *living, struct op_error *error)
{
	op_auto_close int folder = op_journal_folder(false, error);
	op_auto_list struct op_list names = { 0 };
	int result = 0;

	*ended = *living = 0;
	if (folder < 0)
		return error->code == ENOENT ? 0 : -1;
	if (op_list_dir(folder, ".", &names))
		return op_fail_errno(error, "cannot list the journals");
	op_vec_each(name, &names) {
		OP_GUARD(op_journal_close) struct op_journal journal = { .fd = -1 };
		struct op_error why;

		if (!op_starts_with(*name, OP_INSTANCE_PREFIX))
			continue;
		bool adopted = op_journal_adopt(&journal, folder, *name, &why) == 0;

		if (!adopted && (why.code == EBUSY || why.code == ENOENT))
			*living += why.code == EBUSY;
		else if (adopted && op_journal_undo(&journal, &why) == 0)
			++*ended;
		else
			result = op_fail(error, why.code, "%s", why.message);
	}
	return result;
}
