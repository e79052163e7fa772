// SPDX-License-Identifier: GPL-2.0-or-later
/* Chooses among the kernel module, perf_event and ptrace, and loads and unloads the module. */
#pragma once

#include "daemon/source/source.h"

enum op_backend {
	OP_BACKEND_AUTO,
	OP_BACKEND_MODULE,
	OP_BACKEND_PERF,
	OP_BACKEND_PROCESS /* not for the whole machine */
};

const char *op_backend_name(enum op_backend backend);
/* Errors call the text `label`. The first takes only the backends that the daemon can use. */
int op_backend_parse(enum op_backend *backend, const char *label, const char *text,
		     struct op_error *error);
int op_backend_parse_any(enum op_backend *backend, const char *label, const char *text,
			 struct op_error *error);
/* What it would come to now, without loading anything. */
enum op_backend op_backend_current(enum op_backend wanted, bool needs_perf);

struct op_backend_request {
	enum op_backend wanted;
	enum op_scope scope;
	bool cgroup; /* only one is sampled */
	uint64_t hz;
	bool stacks;
	enum op_unwind unwind;
	bool may_load; /* even if the module is not needed; a fallback is then explained */
};

/* Settles *backend on one other than auto, and resolves the events for it. */
int op_backend_choose(const struct op_backend_request *request, struct op_event_list *events,
		      enum op_backend *backend, struct op_error *error);
op_source_open_fn *op_backend_source(enum op_backend backend);

bool op_module_is_loaded(void);
/* The message of a failure is a clause that can follow "because". */
int op_module_load(struct op_error *error);
int op_module_unload(struct op_error *error);
