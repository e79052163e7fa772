// SPDX-License-Identifier: GPL-2.0-or-later
/* Probes on functions. They are made through the kernel's PMUs, and end with their descriptors. */
#include <limits.h>
#include <string.h>

#include "libop/base/buf.h"
#include "libop/event/function.h"
#include "libop/event/pmu.h"
#include "libop/event/types.h"

static const struct form {
	const char *word, *usage, *pmu, *description;
	bool in_file, on_return;
} forms[] = {
	{ "kprobe", "kprobe:FUNCTION", "kprobe", "Calls of a kernel function", false, false },
	{ "kretprobe", "kretprobe:FUNCTION", "kprobe", "Returns from a kernel function", false,
	  true },
	{ "uprobe", "uprobe:PATH:FUNCTION", "uprobe", "Calls of a user function", true, false },
	{ "uretprobe", "uretprobe:PATH:FUNCTION", "uprobe", "Returns from a user function", true,
	  true },
};

static const struct form *form_of(const char *word)
{
	for (size_t i = 0; i < OP_COUNT(forms); i++)
		if (strcmp(word, forms[i].word) == 0)
			return &forms[i];
	return NULL;
}

size_t op_probe_fields(const char *word)
{
	const struct form *form = form_of(word);

	return form ? 2 + (size_t)form->in_file : 0;
}

static int encode(const struct form *form, const char *path, const char *function,
		  struct op_event_code *code, struct op_error *error)
{
	const struct op_pmu *pmu = op_pmu_find(form->pmu);

	if (!pmu)
		return op_fail(error, EOPNOTSUPP,
			       "this kernel has no %s PMU (CONFIG_%cPROBE_EVENTS)", form->pmu,
			       form->in_file ? 'U' : 'K');
	*code = op_pmu_code(pmu);
	code->probed = form->in_file ? path : function;
	if (form->on_return && op_pmu_set_term(pmu, "retprobe", 1, code, error))
		return -1;
	return form->in_file ? op_function_offset(path, function, &code->config[2], error) : 0;
}

const struct op_event_type *op_probe_find(const char *name, struct op_error *error)
{
	char text[OP_EVENT_NAME_SIZE], real[PATH_MAX], *function = text;
	op_auto_buf struct op_buf full = { 0 };
	struct op_error why;

	op_copy_text(text, sizeof(text), name);
	const struct form *form = form_of(strsep(&function, ":"));
	const char *path = form && form->in_file ? strsep(&function, ":") : "";

	if (!form || !path || !function || !*function || (form->in_file && !*path)) {
		op_error_set(error, EINVAL, "Invalid event %s: the form is %s", name,
			     (form ?: forms)->usage);
		return NULL;
	}
	/* The daemon reads the name again, in another directory. */
	if (form->in_file && *path != '/' && realpath(path, real))
		path = real;
	if (strpbrk(path, ",:\r\n")) {
		op_error_set(error, EINVAL,
			     "Invalid event %s: the path %s holds a comma, a colon or a line break",
			     name, path);
		return NULL;
	}
	op_buf_printf(&full, "%s:%s%s%s", form->word, path, *path ? ":" : "", function);
	struct op_event_type type = { .name = full.failed ? name : op_buf_text(&full),
				      .description = form->description,
				      .kind = OP_KIND_PROBE,
				      .default_period = 1,
				      .min_period = 1,
				      .kernel_only = !form->in_file,
				      .code_count = 1 };

	if (!encode(form, path, function, type.codes, &why))
		return op_event_intern(&type, error);
	op_error_set(error, why.code, "Cannot find event %s: %s", type.name, why.message);
	return op_event_intern_unusable(&type, error);
}

void op_probes_list(const struct op_event_visitor *visitor)
{
	for (size_t i = 0; i < OP_COUNT(forms) && (visitor->kinds & OP_KIND_PROBE); i++) {
		struct op_event_entry entry = { forms[i].usage, forms[i].description,
						OP_KIND_PROBE,	1,
						NULL,		0 };

		if (op_pmu_find(forms[i].pmu))
			visitor->visit(visitor->context, &entry);
	}
}
