// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>

#include "pp/view/view.h"

void pp_class_title(const struct pp_profile *profile, const struct pp_class *class, char *title,
		    size_t size)
{
	static const char *const tags[] = {
		[PP_AXIS_TID] = "tid",
		[PP_AXIS_TGID] = "tgid",
		[PP_AXIS_CPU] = "cpu",
	};

	if (profile->axis == PP_AXIS_EVENT)
		snprintf(title, size, "%s:%" PRIu64, class->event->name, class->event->count);
	else if (profile->axis == PP_AXIS_CPU && class->value == OP_NO_CPU)
		snprintf(title, size, "cpu:unknown");
	else
		snprintf(title, size, "%s:%" PRIu64, tags[profile->axis], class->value);
}

static void print_machine(const struct pp_profile *profile, FILE *out)
{
	const struct op_recording *recording = profile->recording;
	const char *model = recording && *recording->cpu_model ? recording->cpu_model : "unknown";
	bool only_timers = true;

	op_vec_each(class, &profile->classes)
		only_timers &= (class->event->flags & OP_EVENT_TIMER) != 0;
	fputs("CPU: ", out);
	op_print_name(out, only_timers ? "CPU with timer interrupt" : model);
	if (recording && recording->cpu_khz)
		fprintf(out, ", speed %g MHz (estimated)", (double)recording->cpu_khz / 1000);
	fputc('\n', out);
}

static void print_event(const struct op_event *event, FILE *out)
{
	if (event->flags & OP_EVENT_TIMER) {
		fputs("Profiling through timer interrupt\n", out);
		return;
	}
	fputs("Counted ", out);
	op_print_name(out, event->name);
	fputs(" events (", out);
	op_print_name(out, *event->description ? event->description : event->name);
	fprintf(out, ") with a unit mask of 0x%02" PRIx64 " (%s) count %" PRIu64 "\n",
		event->unit_mask, event->unit_mask ? "As specified" : "No unit mask", event->count);
}

void pp_print_preamble(const struct pp_view *view, const char *prefix)
{
	static const char *const leads[] = {
		[PP_AXIS_TID] = "Processes with a thread ID of",
		[PP_AXIS_TGID] = "Processes with a thread group ID of",
		[PP_AXIS_CPU] = "Samples on CPU",
	};
	const struct pp_profile *profile = view->profile;
	size_t events = profile->axis == PP_AXIS_EVENT ? profile->classes.len : 1;

	fputs(prefix, view->out);
	print_machine(profile, view->out);
	for (size_t i = 0; i < events; i++) {
		fputs(prefix, view->out);
		print_event(profile->classes.at[i].event, view->out);
	}
	if (profile->axis == PP_AXIS_EVENT)
		return;
	op_vec_each(class, &profile->classes) {
		fprintf(view->out, "%s%s ", prefix, leads[profile->axis]);
		if (profile->axis == PP_AXIS_CPU && class->value == OP_NO_CPU)
			fputs("unknown\n", view->out);
		else
			fprintf(view->out, "%" PRIu64 "\n", class->value);
	}
}
