// SPDX-License-Identifier: GPL-2.0-or-later
#include <inttypes.h>
#include <string.h>

#include "pp/view/format.h"
#include "pp/view/view.h"

static struct pp_number value_text(enum pp_axis axis, uint64_t value)
{
	struct pp_number number = { "unknown" };

	if (axis != PP_AXIS_CPU || value != OP_NO_CPU)
		snprintf(number.text, sizeof(number.text), "%" PRIu64, value);
	return number;
}

void pp_class_title(const struct pp_profile *profile, const struct pp_class *class, char *title,
		    size_t size)
{
	static const char *const tags[] = {
		[PP_AXIS_TID] = "tid",
		[PP_AXIS_TGID] = "tgid",
		[PP_AXIS_CPU] = "cpu",
	};

	*title = '\0';
	for (enum pp_axis axis = PP_AXIS_TID; axis < PP_AXES; axis++)
		if (pp_has_axis(profile, axis))
			snprintf(title + strlen(title), size - strlen(title), "%s%s:%s",
				 *title ? " " : "", tags[axis],
				 value_text(axis, class->values[axis]).text);
	if (!profile->axes || pp_has_axis(profile, PP_AXIS_EVENT))
		snprintf(title + strlen(title), size - strlen(title), "%s%s:%" PRIu64,
			 *title ? " " : "", class->event->name, class->event->count);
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

static void print_class(const struct pp_profile *profile, const struct pp_class *class, FILE *out)
{
	static const char *const leads[] = {
		[PP_AXIS_TID] = "Processes with a thread ID of",
		[PP_AXIS_TGID] = "Processes with a thread group ID of",
		[PP_AXIS_CPU] = "Samples on CPU",
	};
	bool begun = false;

	for (enum pp_axis axis = PP_AXIS_TID; axis < PP_AXES; axis++) {
		if (!pp_has_axis(profile, axis))
			continue;
		fprintf(out, "%s %s", begun ? ", on CPU" : leads[axis],
			value_text(axis, class->values[axis]).text);
		begun = true;
	}
	if (pp_has_axis(profile, PP_AXIS_EVENT)) {
		fputs(", counting ", out);
		op_print_name(out, class->event->name);
	}
	fputc('\n', out);
}

void pp_print_preamble(const struct pp_view *view, const char *prefix)
{
	const struct pp_profile *profile = view->profile;

	fputs(prefix, view->out);
	print_machine(profile, view->out);
	op_vec_each(class, &profile->classes) {
		if (class > profile->classes.at && class->event == class[-1].event)
			continue;
		fputs(prefix, view->out);
		print_event(class->event, view->out);
	}
	if (profile->axes <= 1U << PP_AXIS_EVENT)
		return;
	op_vec_each(class, &profile->classes) {
		fputs(prefix, view->out);
		print_class(profile, class, view->out);
	}
}
