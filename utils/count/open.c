// SPDX-License-Identifier: GPL-2.0-or-later
/* Opens each event in each thread or on each CPU that is to be counted. */
#include <inttypes.h>
#include <string.h>

#include "libop/base/file.h"
#include "utils/count/counters.h"

#define PARANOID "/proc/sys/kernel/perf_event_paranoid"

struct place {
	int tid, cpu; /* -1 for any */
	int clock;
	size_t column; /* which of an event's rows it adds to */
};

struct plan {
	const struct count_options *options;
	struct counters *counters;
	OP_VEC(struct place) places;
	size_t columns;
	bool user_only;
};

static const struct op_event_code idle_code = { .perf_type = PERF_TYPE_SOFTWARE,
						.config = { PERF_COUNT_SW_DUMMY } };

static bool is_denial(int code)
{
	return code == EACCES || code == EPERM;
}

static int explain(const struct plan *plan, const char *what, struct op_error *error)
{
	int code = errno;
	long paranoid = op_read_number(PARANOID, -1);
	long needed = count_follows_tasks(plan->options) ? 2 : 0;

	op_error_set(error, code, "cannot count %s: %s.", what, strerror(code));
	if (is_denial(code) && geteuid() != 0 && paranoid > needed)
		op_error_append(error,
				" kernel.perf_event_paranoid is %ld: run as root, or have root run "
				"`sysctl kernel.perf_event_paranoid=%ld`.",
				paranoid, needed);
	else if (is_denial(code))
		op_error_append(
			error,
			" Only root may set probes or count in another user's process; and "
			"in a container, perf_event_open must be allowed (--cap-add=PERFMON).");
	else if (code == EMFILE)
		op_error_append(
			error,
			" These events need %zu descriptors: raise `ulimit -Hn`, or count fewer.",
			plan->options->events.len * plan->places.len);
	else if (code == ENOSYS)
		op_error_append(error,
				" The kernel needs CONFIG_PERF_EVENTS, and no filter on it.");
	return -1;
}

/* Returns the counter's index, or -1 with errno. */
static int open_counter(struct plan *plan, const struct place *place,
			const struct op_event_code *code, bool kernel, bool user, bool inheritable)
{
	const struct count_options *options = plan->options;
	struct perf_event_attr attr = {
		.read_format = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
		.disabled = 1,
		.enable_on_exec = options->scope == COUNT_COMMAND,
		.inherit = inheritable && place->tid >= 0 && options->scope != COUNT_THREADS,
		.exclude_kernel = !kernel,
		.exclude_hv = !kernel,
		.exclude_user = !user,
	};

	op_event_code_fill_attr(code, &attr);
	op_auto_close int fd = op_perf_open(&attr, place->tid, place->cpu);
	struct counter *counter = fd < 0 ? NULL : op_vec_add(&plan->counters->open);

	if (!counter)
		return -1;
	counter->fd = op_take_fd(&fd);
	return (int)plan->counters->open.len - 1;
}

static int add_places(struct plan *plan, int tid)
{
	const struct count_options *options = plan->options;
	bool by_cpu = tid < 0 || options->separate_cpu;

	for (size_t i = 0; i < (by_cpu ? options->cpus.len : 1); i++) {
		struct place place = { tid, by_cpu ? (int)options->cpus.at[i] : -1, -1, 0 };

		if (options->separate_cpu || options->separate_thread)
			place.column = options->separate_cpu ? i : plan->places.len;
		plan->columns = OP_MAX(plan->columns, place.column + 1);
		if (op_vec_push(&plan->places, place))
			return -1;
	}
	return 0;
}

/* Threads are listed before any is attached to, so none has inherited a counter as well. */
static int list_places(struct plan *plan, pid_t command)
{
	const struct count_options *options = plan->options;

	if (!options->ids.len)
		return add_places(plan, options->scope == COUNT_COMMAND ? command : -1);
	op_vec_each(id, &options->ids) {
		OP_GUARD(op_ids_free) struct op_ids tids = { 0 };

		if (options->scope == COUNT_PROCESSES)
			op_list_threads(*id, &tids);
		if (!tids.len && op_vec_push(&tids, *id))
			return -1;
		op_vec_each(tid, &tids)
			if (add_places(plan, (int)*tid))
				return -1;
	}
	return 0;
}

/*
 * A thread's counter on one CPU is enabled, but not running, while the thread is on another. That
 * is not multiplexing, so it is scaled by the time of an event that needs no hardware instead.
 */
static int open_clocks(struct plan *plan, struct op_error *error)
{
	op_vec_each(place, &plan->places) {
		if (place->tid < 0 || place->cpu < 0)
			continue;
		place->clock = open_counter(plan, place, &idle_code, false, true, true);
		if (place->clock < 0 && errno != ESRCH)
			return explain(plan, "on each CPU", error);
	}
	return 0;
}

static bool is_absence(int code)
{
	return code == ENOENT || code == EOPNOTSUPP || code == ENODEV || code == ENXIO ||
	       code == EINVAL;
}

static int open_cell(struct plan *plan, const struct place *place, size_t row_index,
		     struct op_error *error)
{
	struct counters *counters = plan->counters;
	struct count_row *row = &counters->rows.at[row_index];
	const struct op_event_spec *spec = &row->spec;
	const struct op_event_type *type = spec->type;
	struct count_cell cell = { .row = row_index,
				   .first = counters->open.len,
				   .clock = place->clock };
	size_t cpus = 0;

	for (const struct op_event_code *code = type->codes; code < type->codes + type->code_count;
	     code++) {
		if (place->cpu >= 0 && !op_event_code_has_cpu(code, (uint32_t)place->cpu))
			continue;
		if (open_counter(plan, place, code, spec->kernel && !plan->user_only, spec->user,
				 op_event_is_inheritable(spec)) >= 0) {
			cell.count++;
			cpus += code->cpus ? code->cpus->len : plan->options->cpus.len;
		} else if (errno == ESRCH) {
			row->state = OP_MAX(row->state, COUNT_NOT_COUNTED);
		} else if (type->kind == OP_KIND_PROBE && errno == ENOENT) {
			return op_fail(error, ENOENT,
				       "Cannot find event %s: there is no such function",
				       type->name);
		} else if (type->kind == OP_KIND_PROBE || !is_absence(errno)) {
			return explain(plan, type->name, error);
		}
	}
	if (!cell.count)
		return 0;
	cell.scalable =
		count_needs_hardware(spec) && (place->cpu >= 0 || cpus >= plan->options->cpus.len);
	return op_vec_push(&counters->cells, cell) ? op_fail_memory(error) : 0;
}

static void describe(const struct op_event_type *type)
{
	for (const struct op_event_code *code = type->codes; code < type->codes + type->code_count;
	     code++)
		op_warn("ocount: event %s: type %u, config %#" PRIx64 ", config1 %#" PRIx64
			", config2 %#" PRIx64 "%s%s",
			type->name, code->perf_type, code->config[0], code->config[1],
			code->config[2], code->pmu ? ", on " : "", code->pmu ?: "");
	if (type->problem)
		op_warn("ocount: %s", type->problem);
}

static int open_event(struct plan *plan, struct op_event_spec spec, struct op_error *error)
{
	bool forbidden = plan->user_only && (!spec.user || spec.type->kernel_only);
	size_t first = plan->counters->rows.len;
	struct count_row *rows = op_vec_extend(&plan->counters->rows, plan->columns);

	if (!rows)
		return op_fail_memory(error);
	if (plan->options->verbose)
		describe(spec.type);
	/* A clock runs on in the kernel whatever it is told, so it keeps its plain name. */
	if (plan->user_only && !forbidden && !spec.type->in_nanoseconds)
		spec.kernel = false;
	op_vec_each(place, &plan->places)
		rows[place->column] = (struct count_row){
			.spec = spec,
			.place = plan->options->separate_cpu	  ? place->cpu
				 : plan->options->separate_thread ? place->tid
								  : -1,
			.state = forbidden && !spec.type->problem ? COUNT_NOT_COUNTED
								  : COUNT_NOT_SUPPORTED,
		};
	if (forbidden)
		return 0;
	plan->counters->slow_to_close += !!(spec.type->kind & (OP_KIND_TRACEPOINT | OP_KIND_PROBE));
	op_vec_each(place, &plan->places)
		if (open_cell(plan, place, first + place->column, error))
			return -1;
	return 0;
}

static bool may_count_kernel(void)
{
	struct perf_event_attr attr = { .disabled = 1 };

	op_event_code_fill_attr(&idle_code, &attr);
	op_auto_close int fd = op_perf_open(&attr, 0, -1);

	return fd >= 0 || !is_denial(errno);
}

static void state_limits(const struct plan *plan)
{
	const struct count_options *options = plan->options;
	bool lost_kernel = false, stays_put = false;

	op_vec_each(spec, &options->events) {
		lost_kernel |= plan->user_only && spec->kernel;
		stays_put |= spec->type->code_count && !op_event_is_inheritable(spec);
	}
	if (lost_kernel)
		op_warn("note: counting in user code only, because kernel.perf_event_paranoid is "
			"%ld; the kernel's own events read \"not counted\". For those, run as root "
			"or have root set it to 1.",
			op_read_number(PARANOID, 2));
	if (stays_put && (options->scope == COUNT_COMMAND || options->scope == COUNT_PROCESSES))
		op_warn("note: probes do not follow new threads and children; --system-wide sees "
			"those.");
}

static int open_all(struct plan *plan, pid_t command, struct op_error *error)
{
	if (list_places(plan, command))
		return op_fail_memory(error);
	if (open_clocks(plan, error))
		return -1;
	op_vec_each(spec, &plan->options->events)
		if (open_event(plan, *spec, error))
			return -1;
	state_limits(plan);
	return 0;
}

int counters_open(struct counters *counters, const struct count_options *options, pid_t command,
		  struct op_error *error)
{
	struct plan plan = { .options = options,
			     .counters = counters,
			     .user_only = !may_count_kernel() };
	int result = open_all(&plan, command, error);

	op_vec_free(&plan.places);
	return result;
}
