// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/remarks.h"

#include "pp/view/missing.h"
#include "pp/view/notices.h"
#include "pp/view/stack_notices.h"

struct listener {
	struct op_list *remarks;
	bool failed;
};

static void take_remark(void *context, const char *message)
{
	struct listener *listener = context;

	listener->failed |= op_list_add(listener->remarks, message) != 0;
}

int pp_list_remarks(const struct pp_export *export, struct op_list *remarks, struct op_error *error)
{
	const struct pp_profile *profile = export->profile;
	struct listener listener = { .remarks = remarks };

	op_warn_to(take_remark, &listener);
	if (profile->reader.flawed_segments)
		op_warn("warning: %zu of the recording's %zu files are damaged or unfinished.",
			profile->reader.flawed_segments, profile->reader.segments);
	pp_state_losses(&profile->reader);
	pp_state_columns(profile);
	pp_state_waiting(profile);
	pp_state_ends(profile);
	if (!profile->ends.stacks)
		op_warn("note: " PP_NO_STACKS);
	int result = pp_state_missing(profile, &export->request->search, error);

	op_warn_to(NULL, NULL);
	return !result && listener.failed ? op_fail_memory(error) : result;
}
