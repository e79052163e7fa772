// SPDX-License-Identifier: GPL-2.0-or-later
/* What a reader must know to judge a trace. */
#include <inttypes.h>
#include <stdarg.h>

#include "utils/calls/view.h"

OP_PRINTF(2, 3) static int add(struct op_list *caveats, const char *format, ...)
{
	va_list arguments;
	char *text;

	va_start(arguments, format);
	int size = vasprintf(&text, format, arguments);

	va_end(arguments);
	if (size < 0)
		return -1;
	int result = op_list_add(caveats, text);

	free(text);
	return result;
}

static int add_count(struct op_list *caveats, const char *what, uint64_t count, const char *effect)
{
	return count ? add(caveats, "%s: %" PRIu64 ".%s%s", what, count, *effect ? " " : "", effect)
		     : 0;
}

static bool is_of_the_system(const char *name)
{
	static const char *const prefixes[] = { "libc.so",	 "libm.so",   "libstdc++.so",
						"libgcc_s.so",	 "ld-linux",  "ld.so",
						"linux-vdso.so", "libopcalls" };

	for (size_t i = 0; i < OP_COUNT(prefixes); i++)
		if (op_starts_with(name, prefixes[i]))
			return true;
	return false;
}

static int add_uninstrumented(const struct op_calls_reader *reader, struct op_list *caveats)
{
	op_auto_list struct op_list names = { 0 };
	char text[400];

	op_vec_each(image, &reader->images) {
		const char *name = op_base_name(image->path);

		if (!(image->coverage & OP_COVER_FUNCTIONS) && !is_of_the_system(name) &&
		    op_list_add(&names, name))
			return -1;
	}
	op_list_sort(&names);
	return names.len ? add(caveats, "No instrumentation in %s.",
			       op_list_join(&names, text, sizeof(text)))
			 : 0;
}

int view_trace_caveats(const struct op_calls_reader *reader, struct op_list *caveats)
{
	static const char *const losses[OP_LOST_CAUSES] = {
		[OP_LOST_RECORDS] = "Calls and returns lost for lack of room",
		[OP_LOST_TOO_DEEP] = "Calls lost because they were nested too deeply",
		[OP_LOST_SCHEDULING] = "Scheduling events lost",
		[OP_LOST_KERNEL] = "Kernel events lost",
	};

	if (reader->damages &&
	    add(caveats, "%s is damaged. Only its intact parts are used.", reader->path))
		return -1;
	if (!reader->has_end &&
	    add(caveats, "%s has no end: it is still being recorded, or was cut short.",
		reader->path))
		return -1;
	op_vec_each(note, &reader->notes.entries)
		if (op_list_add(caveats, note->bytes))
			return -1;
	for (size_t cause = OP_LOST_RECORDS; cause < OP_LOST_CAUSES; cause++)
		if (add_count(caveats, losses[cause], reader->losses[cause], ""))
			return -1;
	return 0;
}

static int add_sum_caveats(const struct op_walk *walk, struct op_list *caveats)
{
	return add_count(caveats, "Calls that never returned", walk->open_calls,
			 "They count up to the last that is known of their task.") ||
	       add_count(caveats, "Calls whose return is missing", walk->lost_calls,
			 "They count up to the gap.") ||
	       add_count(caveats, "Calls that ran in part unseen", walk->partial_calls,
			 "Their self time is only what was seen.");
}

int view_caveats(const struct view *view, bool sums, struct op_list *caveats)
{
	const struct op_walk *walk = &view->walk;

	if (view_trace_caveats(&view->reader, caveats) ||
	    add_count(caveats, "Gaps in the records", walk->gaps, "Calls are missing there.") ||
	    add_count(caveats, "Tasks whose earlier calls are not in the trace", walk->late_tasks,
		      "") ||
	    add_count(caveats, "Calls left out of stacks that are too deep", walk->unlisted_calls,
		      "") ||
	    (sums && add_sum_caveats(walk, caveats)))
		return -1;
	if (view->reader.symbols.at->function &&
	    add(caveats, "Functions whose names are missing appear as <unknown>."))
		return -1;
	return add_uninstrumented(&view->reader, caveats);
}

int view_finish(const struct view *view, bool sums, struct op_error *error)
{
	op_auto_list struct op_list caveats = { 0 };

	if (fflush(stdout) || ferror(stdout))
		return op_fail_errno(error, "cannot write the output");
	if (view_caveats(view, sums, &caveats))
		return op_fail_memory(error);
	op_vec_each(caveat, &caveats) {
		fputs("opcalls: note: ", stderr);
		op_print_name(stderr, *caveat);
		fputc('\n', stderr);
	}
	op_patterns_warn_unused(&view->filter.only, "-F");
	op_patterns_warn_unused(&view->filter.never, "-N");
	return 0;
}

void view_put_ending(struct op_buf *out, const struct op_calls_process *process)
{
	switch (process->how) {
	case 0:
		op_buf_printf(out, "has no known end");
		break;
	case OP_ENDED_BY_EXIT:
		op_buf_printf(out, "exited with status %" PRIu32, process->status);
		break;
	case OP_ENDED_BY_SIGNAL:
		op_buf_printf(out, "was killed by signal %" PRIu32 " (%s)", process->status,
			      strsignal((int)process->status));
		break;
	case OP_ENDED_BY_EXEC:
		op_buf_printf(out, "went on to another program");
		break;
	default:
		op_buf_printf(out, "ended in an unknown way");
	}
}
