// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/stack_notices.h"

#include <inttypes.h>
#include <string.h>

#include "pp/view/format.h"
#include "pp/view/notices.h"

enum {
	MAX_CAUSES = 3 /* the rest are summed */
};

#define AS_ROOT                                                                                    \
	"Record as root on x86-64, where BPF walks the whole stack of any event but a tracepoint " \
	"or probe"

static const struct {
	const char *cause, *remedy;
} causes[] = {
	[0] = { "of a cause that this release does not know", "A newer Oprism can tell more." },
	[OP_STACK_DEPTH] = { "they reached the depth limit",
			     "Raise operf --max-depth=N or opcontrol --callgraph=N, up to 1024." },
	[OP_STACK_FRAME_POINTERS] = { "the chain of frame pointers ended",
				      "Record with --unwind=auto, or build with "
				      "-fno-omit-frame-pointer." },
	[OP_STACK_NO_TABLE] = { "the code has neither unwind tables nor frame pointers",
				"Build with -fasynchronous-unwind-tables." },
	[OP_STACK_BAD_RULE] = { "the code's unwind tables ask for what the walker cannot do",
				"Build with -fno-omit-frame-pointer, and record with "
				"--unwind=fp." },
	[OP_STACK_UNREADABLE] = { "the stack could not be read, or held no caller",
				  "Check the unwind tables of any assembly or code that switches "
				  "stacks there." },
	[OP_STACK_COPY_END] = { "the copy of the stack ended",
				AS_ROOT ", or build with -fno-omit-frame-pointer." },
	[OP_STACK_OTHER_STACK] = { "a signal handler ran on a stack of its own", AS_ROOT "." },
	[OP_STACK_NOT_READY] = { "the code's unwind table was not loaded yet",
				 "That affects the first moments of a process: sample less often, "
				 "or run longer." },
	[OP_STACK_NO_ROOM] = { "there was no room for the code's unwind table",
			       "Raise --unwind-memory=SIZE." },
	[OP_STACK_FOREIGN] = { "the process is a 32-bit one", "Build it for 64 bits." },
	[OP_STACK_KERNEL_LIMIT] = { "they reached the kernel's depth limit",
				    "Raise kernel.perf_event_max_stack with sysctl." },
	[OP_STACK_UNSEEN] = { "the thread was off the CPU or in the kernel, and its stack or "
			      "registers could not be read",
			      "Record as root, from before the thread begins to wait." },
	[OP_STACK_NO_FILE] = { "the recorder could not open the code's file",
			       "Record as root, and leave the file in place while it runs." },
	[OP_STACK_UNEXPLAINED] = { "the imported file lacks the rest", "Record with operf -g." },
	[OP_STACK_OTHER_MACHINE] = { "perf copied the stack of another architecture",
				     "Import it on a machine of that kind, or use perf record "
				     "-g." },
};

static const char *const remedies_for_perf[OP_STACK_ENDS] = {
	[OP_STACK_DEPTH] = "An import keeps 1024 callers.",
	[OP_STACK_FRAME_POINTERS] = "Record with perf record --call-graph dwarf.",
	[OP_STACK_BAD_RULE] = "Build with -fno-omit-frame-pointer, and use perf record -g.",
	[OP_STACK_COPY_END] = "Record with perf record --call-graph dwarf,65528, or with operf -g.",
	[OP_STACK_NO_ROOM] = "Record with operf -g and a larger --unwind-memory=SIZE.",
	[OP_STACK_FOREIGN] = "Build with -fno-omit-frame-pointer, and use perf record -g.",
	[OP_STACK_NO_FILE] =
		"Use perf record --buildid-mmap, and find that build with opimport -p.",
};

_Static_assert(OP_COUNT(causes) == OP_STACK_ENDS, "a stack end has no words");

static const char *image_of(const struct op_map_slot *slot)
{
	return (const char *)(uintptr_t)slot->key ?: "unmapped code"; // NOLINT(*-int-to-ptr)
}

static void state_cut(const struct pp_profile *profile, enum op_stack_end end)
{
	const struct pp_cut *cut = &profile->ends.cuts[end];
	const struct op_map_slot *most = op_map_next(&cut->images, 0);
	char others[160] = "";

	op_map_each(slot, &cut->images)
		if ((OP_COMPARE(slot->number, most->number)
			     ?: strcmp(image_of(most), image_of(slot))) > 0)
			most = slot;
	if (cut->images.len > 1)
		snprintf(others, sizeof(others), " (%s) and elsewhere",
			 pp_format_rough(most->number, profile->selected).text);
	op_warn("note: %s are cut in %s%s, because %s. %s",
		pp_format_rough(cut->samples, profile->selected).text, image_of(most), others,
		causes[end].cause,
		pp_is_imported(&profile->reader) ? remedies_for_perf[end] ?: causes[end].remedy
						 : causes[end].remedy);
}

void pp_state_ends(const struct pp_profile *profile)
{
	const struct pp_ends *ends = &profile->ends;
	uint64_t left[OP_STACK_ENDS], rest = 0;

	if (!ends->stacks)
		return;
	op_warn("note: %s have whole stacks.",
		pp_format_portion(ends->whole, profile->selected).text);
	for (enum op_stack_end end = 0; end < OP_STACK_ENDS; end++)
		left[end] = ends->cuts[end].samples;
	for (int shown = 0; shown < MAX_CAUSES; shown++) {
		enum op_stack_end most = 0;

		for (enum op_stack_end end = 0; end < OP_STACK_ENDS; end++)
			most = left[end] > left[most] ? end : most;
		if (left[most])
			state_cut(profile, most);
		left[most] = 0;
	}
	for (enum op_stack_end end = 0; end < OP_STACK_ENDS; end++)
		rest = op_add_saturated(rest, left[end]);
	if (rest)
		op_warn("note: %s are cut for other causes.",
			pp_format_rough(rest, profile->selected).text);
	if (ends->stacks < profile->selected)
		op_warn("note: %s have no stack, and count as cut. Record every session with "
			"operf -g, or after opcontrol --callgraph=N.",
			pp_format_rough(profile->selected - ends->stacks, profile->selected).text);
}

static bool is_wall_clock(const struct op_event *event)
{
	return (event->flags & OP_EVENT_TIMER) && strcmp(event->name, "WALL") == 0;
}

void pp_state_waiting(const struct pp_profile *profile)
{
	uint64_t times[OP_STATES] = { 0 }, total = 0;
	bool counts[PP_MAX_CLASSES];

	for (size_t i = 0; i < profile->classes.len; i++)
		counts[i] = is_wall_clock(profile->classes.at[i].event);
	op_vec_each(entry, &profile->entries) {
		uint32_t state = entry->place.state;

		if (!counts[entry->class])
			continue;
		total = op_add_saturated(total, entry->tally.weight);
		if (state < OP_STATES)
			times[state] = op_add_saturated(times[state], entry->tally.weight);
	}
	if (total)
		op_warn("note: of this wall-clock time, threads were running for %s, runnable for "
			"%s and blocked for %s. Select with state:running,runnable,blocked.",
			pp_format_rough(times[OP_STATE_RUNNING], total).text,
			pp_format_rough(times[OP_STATE_RUNNABLE], total).text,
			pp_format_rough(times[OP_STATE_BLOCKED], total).text);
}
