// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/model/lineage.h"

#include <ctype.h>
#include <string.h>

#include "libop/base/text.h"

static size_t length_without_clones(const char *name)
{
	static const char *const numbered[] = { ".constprop.", ".isra.",       ".part.",
						".cold.",      ".llvm.",       ".lto_priv.",
						".__uniq.",    ".specialized." };
	const char *end = strstr(name, " [clone ") ?: name + strlen(name);

	if (!*end && op_ends_with(name, ".cold"))
		end -= strlen(".cold");
	for (size_t i = 0; i < OP_COUNT(numbered); i++) {
		const char *found = strstr(name, numbered[i]);

		if (found && found < end && isdigit((unsigned char)found[strlen(numbered[i])]))
			end = found;
	}
	return end > name ? (size_t)(end - name) : strlen(name);
}

/* As in V8's "JS:*spin /src/main.js:12:3", and in Python's "py::spin:/src/main.py". */
static void put_generated(struct op_buf *out, const char *name)
{
	const char *colon = strchr(name, ':');

	if (colon && colon[1] && strchr("*^~+", colon[1])) {
		op_buf_put(out, name, (size_t)(colon + 1 - name));
		name = colon + 2;
	}
	const char *path = strchr(name, '/');

	if (path && path > name && strchr(" :", path[-1])) {
		op_buf_put(out, name, (size_t)(path - name));
		name = op_base_name(path);
	}
	size_t length = strlen(name);

	for (size_t at = length;
	     at && (isdigit((unsigned char)name[at - 1]) || name[at - 1] == ':');)
		if (name[--at] == ':')
			length = at;
	op_buf_put(out, name, length);
}

void pp_lasting_name(struct op_buf *out, const char *name, bool generated)
{
	if (generated)
		put_generated(out, name);
	else
		op_buf_put(out, name, length_without_clones(name));
}
