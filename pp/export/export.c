// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/export/export.h"

#include "pp/view/view.h"

int pp_export_one_event(const struct pp_profile *profile, const char *subject,
			struct op_error *error)
{
	char title[64];

	if (profile->classes.len <= 1)
		return 0;
	op_error_set(error, EINVAL,
		     "%s one event. Choose it with event:NAME, count:N or unit-mask:N from",
		     subject);
	op_vec_each(class, &profile->classes) {
		pp_class_title(profile, class, title, sizeof(title));
		op_error_append(error, "%s %s", class == profile->classes.at ? "" : ",", title);
	}
	return -1;
}
