// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/store/endings.h"

#include <inttypes.h>
#include <string.h>

#include "libop/base/error.h"
#include "libop/base/text.h"

static struct op_ending *find(const struct op_endings *endings, const char *reason)
{
	op_vec_each(ending, endings)
		if (strcmp(ending->reason, reason) == 0)
			return ending;
	return NULL;
}

int op_endings_add(struct op_endings *endings, const char *path, const char *reason,
		   uint64_t samples)
{
	struct op_ending *known = find(endings, reason);

	if (known) {
		known->segments++;
		known->samples = op_add_saturated(known->samples, samples);
		return 0;
	}
	struct op_ending ending = { strdup(reason), strdup(path), 1, samples };

	if (ending.reason && ending.first_path && !op_vec_push(endings, ending))
		return 0;
	free(ending.reason);
	free(ending.first_path);
	return -1;
}

static void state(const struct op_ending *ending)
{
	bool cut = strcmp(ending->reason, OP_CUT_SHORT) == 0;

	if (cut && ending->segments == 1)
		op_warn("warning: %s is incomplete: its recorder was killed, its disk was full or "
			"the file was truncated. The %" PRIu64
			" samples before that point are used.",
			ending->first_path, ending->samples);
	else if (cut)
		op_warn("warning: %zu segments, from %s on, are incomplete: their recorders were "
			"killed, their disk was full or the files were truncated. The %" PRIu64
			" samples before those points are used.",
			ending->segments, ending->first_path, ending->samples);
	else if (ending->segments == 1)
		op_warn("warning: %s ends early, because the recorder had to stop: %s",
			ending->first_path, ending->reason);
	else
		op_warn("warning: %zu segments, from %s on, end early, because the recorder had to "
			"stop: %s",
			ending->segments, ending->first_path, ending->reason);
}

void op_endings_state(struct op_endings *endings)
{
	op_vec_each(ending, endings) {
		state(ending);
		free(ending->reason);
		free(ending->first_path);
	}
	op_vec_free(endings);
}
