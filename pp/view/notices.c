// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/notices.h"

#include <inttypes.h>
#include <string.h>

#include "pp/view/format.h"
#include "pp/view/view.h"

#define ALARMING_LOSS_PERCENT 0.01
#define NOTABLE_UNTICKED_PERCENT 5
#define NOTABLE_MISSED_PERCENT 1

static const struct {
	const char *cause, *remedy;
} faults[OP_LOSS_FILTERED] = {
	[OP_LOSS_OTHER] = { "of a cause that this release does not know",
			    "A newer Oprism can tell more." },
	[OP_LOSS_BUFFER] = { "the kernel's buffer was full",
			     "Lower the sampling rate or raise --cpu-buffer-size." },
	[OP_LOSS_NO_MAPPING] = { "their addresses lay in no known mapping",
				 "Start recording before the program starts." },
	[OP_LOSS_HISTORY] = { "the records of their mappings had been dropped",
			      "That happens when a CPU comes online, or if --cpu-buffer-size is "
			      "too small." },
	[OP_LOSS_HARDWARE] = { "the counter hardware or its driver dropped them",
			       "Lower the sampling rate." },
	[OP_LOSS_WRITE] = { "they could not be written",
			    "Free some disk space, or record to another --session-dir." },
	[OP_LOSS_DAMAGE] = { "their file is damaged", "Restore it from a copy, or record again." },
};

bool pp_is_imported(const struct op_reader *reader)
{
	uint32_t count = op_catalog_count(&reader->catalog, OP_RECORDING);

	for (uint32_t id = 1; id <= count; id++)
		if (strcmp(op_catalog_recording(&reader->catalog, id)->tool, "opimport") != 0)
			return false;
	return count;
}

static const char *remedy_for(const struct op_reader *reader, enum op_loss cause)
{
	return cause == OP_LOSS_BUFFER && pp_is_imported(reader)
		       ? "Lower the sampling rate or raise perf record's -m."
		       : faults[cause].remedy;
}

static void state_cgroups(const struct op_catalog *catalog)
{
	op_auto_list struct op_list cgroups = { 0 };
	char text[512];

	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_RECORDING); id++) {
		const char *cgroup = op_catalog_recording(catalog, id)->cgroup;

		if (*cgroup && !op_list_has(&cgroups, cgroup) && cgroups.len < 100)
			(void)op_list_add(&cgroups, cgroup);
	}
	if (cgroups.len)
		op_warn("note: sampling was confined to the cgroup %s.",
			op_list_join(&cgroups, text, sizeof(text)));
}

void pp_state_losses(const struct op_reader *reader)
{
	const uint64_t *losses = reader->losses;
	uint64_t taken = reader->samples;

	state_cgroups(&reader->catalog);
	for (uint32_t id = 1; id <= op_catalog_count(&reader->catalog, OP_NOTE); id++)
		op_warn("note: %s", op_catalog_note(&reader->catalog, id)->text);
	if (reader->timeless_losses)
		op_warn("note: this recording's losses have no times. All are counted, although "
			"time: takes only some of the samples, so their share is overstated.");
	for (enum op_loss cause = 0; op_loss_is_fault(cause); cause++)
		taken = op_add_saturated(taken, losses[cause]);
	bool alarming = pp_percent(taken - reader->samples, taken) > ALARMING_LOSS_PERCENT;

	for (enum op_loss cause = 0; op_loss_is_fault(cause); cause++)
		if (losses[cause])
			op_warn("%s %" PRIu64 " of %" PRIu64
				" samples (%s) were lost because %s. %s",
				alarming ? "WARNING: Lost samples detected!" : "note:",
				losses[cause], taken, pp_format_rough(losses[cause], taken).text,
				faults[cause].cause, remedy_for(reader, cause));

	uint64_t filtered = losses[OP_LOSS_FILTERED], unticked = losses[OP_LOSS_BETWEEN_TICKS];
	uint64_t missed = losses[OP_LOSS_MISSED_TICKS], ticks = op_add_saturated(taken, missed);

	if (filtered)
		op_warn("note: the recorder's image filter left out %" PRIu64 " samples (%s).",
			filtered,
			pp_format_rough(filtered, op_add_saturated(taken, filtered)).text);
	if (losses[OP_LOSS_THROTTLED])
		op_warn("WARNING: The kernel throttled sampling %" PRIu64 " times, and nothing was "
			"sampled during those pauses. Lower the sampling rate, or raise "
			"kernel.perf_event_max_sample_rate.",
			losses[OP_LOSS_THROTTLED]);
	if (missed && pp_percent(missed, ticks) >= NOTABLE_MISSED_PERCENT)
		op_warn("note: %" PRIu64
			" timer ticks (%s) never fired, because their CPU could not be "
			"interrupted in time. The rate may be too high, or a hypervisor was "
			"running "
			"something else.",
			missed, pp_format_rough(missed, ticks).text);
	if (unticked &&
	    (!reader->samples || pp_percent(unticked, reader->samples) >= NOTABLE_UNTICKED_PERCENT))
		op_warn("note: an estimated %" PRIu64 " samples' worth of time (%s of the total) "
			"went unsampled, in threads that ended before their next tick. Raise the "
			"sampling rate, or profile the whole machine.",
			unticked,
			pp_format_rough(unticked, op_add_saturated(reader->samples, unticked))
				.text);
}

static const char *mode_of(const struct op_event *event)
{
	return !(event->flags & OP_EVENT_KERNEL) ? " in user code"
	       : !(event->flags & OP_EVENT_USER) ? " in the kernel"
						 : "";
}

/* The preamble shows no modes, and every timer has the same line there. */
void pp_state_columns(const struct pp_profile *profile)
{
	op_auto_buf struct op_buf titles = { 0 };
	size_t timers = 0;
	bool modes_differ = false;
	char title[64];

	op_vec_each(class, &profile->classes)
		modes_differ |=
			strcmp(mode_of(class->event), mode_of(profile->classes.at->event)) != 0;
	op_vec_each(class, &profile->classes) {
		timers += (class->event->flags & OP_EVENT_TIMER) != 0;
		pp_class_title(profile, class, title, sizeof(title));
		op_buf_printf(&titles, "%s%s%s", titles.len ? ", " : "", title,
			      modes_differ ? mode_of(class->event) : "");
	}
	if (pp_has_axis(profile, PP_AXIS_EVENT) && (timers > 1 || modes_differ))
		op_warn("note: the columns are %s.", op_buf_text(&titles));
}

void pp_state_inputs(const struct pp_profile *profile)
{
	op_warn("Read %" PRIu64 " samples from %zu segments, and selected %" PRIu64 ".",
		profile->reader.samples, profile->reader.segments, profile->selected);
	op_vec_each(image, &profile->images)
		if (image->file)
			op_warn("Read %s (%s) from %s.", image->name, image->stored->identity,
				image->file);
}
