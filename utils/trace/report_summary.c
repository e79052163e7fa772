// SPDX-License-Identifier: GPL-2.0-or-later
/* For each function of a graph: its calls, their total and own time, and how they are spread. */
#include <inttypes.h>

#include "libop/base/text.h"
#include "utils/trace/report.h"

enum {
	/* Durations that agree in so many leading bits share a bucket, and differ by under 0.4%. */
	BUCKET_BITS = 9
};

struct bucket {
	uint64_t least; /* that it could hold */
	uint64_t count, longest;
};

struct function {
	uint64_t address;
	uint64_t calls, total, self;
	OP_VEC(struct bucket) buckets;
};

struct summary {
	OP_VEC(struct function) functions;
	struct op_map index;
	uint64_t without_entry;
	bool failed;
};

static struct function *find_function(struct summary *summary, uint64_t address)
{
	struct op_map_slot *slot = op_map_put(&summary->index, address);

	if (!slot)
		return NULL;
	if (!slot->number) {
		if (op_vec_push(&summary->functions, (struct function){ .address = address }))
			return NULL;
		slot->number = summary->functions.len;
	}
	return &summary->functions.at[slot->number - 1];
}

static struct bucket *find_bucket(struct function *function, uint64_t duration)
{
	int spare = OP_MAX(64 - __builtin_clzll(duration | 1) - BUCKET_BITS, 0);
	uint64_t least = duration >> spare << spare;
	size_t at = op_count_up_to(&function->buckets, least);

	if (at && function->buckets.at[at - 1].least == least)
		return &function->buckets.at[at - 1];
	if (!op_vec_add(&function->buckets))
		return NULL;
	struct bucket *bucket = &function->buckets.at[at];

	memmove(bucket + 1, bucket, (function->buckets.len - 1 - at) * sizeof(*bucket));
	*bucket = (struct bucket){ .least = least };
	return bucket;
}

static uint64_t without(uint64_t whole, uint64_t part)
{
	return whole - OP_MIN(whole, part);
}

static void on_leave(void *context, struct op_call_stack *stack, struct op_call *call)
{
	struct summary *summary = context;

	(void)stack;
	if (!call->wanted || !call->has_duration)
		return;
	if (!call->has_entry) {
		summary->without_entry++;
		return;
	}
	struct function *function = find_function(summary, call->function);
	struct bucket *bucket = function ? find_bucket(function, call->duration) : NULL;

	if (!bucket) {
		summary->failed = true;
		return;
	}
	bucket->count++;
	bucket->longest = OP_MAX(bucket->longest, call->duration);
	function->calls++;
	function->total =
		op_add_saturated(function->total, without(call->duration, call->in_recursion));
	function->self =
		op_add_saturated(function->self, without(call->duration, call->in_callees));
}

/* By nearest rank. */
static uint64_t percentile(const struct function *function, unsigned percent)
{
	uint64_t rank = (function->calls * percent + 99) / 100, seen = 0;

	op_vec_each(bucket, &function->buckets) {
		seen += bucket->count;
		if (seen >= rank)
			return bucket->longest;
	}
	return 0;
}

static int by_total(const void *left, const void *right)
{
	const struct function *a = left, *b = right;

	return OP_COMPARE(b->total, a->total) ?: OP_COMPARE(a->address, b->address);
}

static void print_table(struct summary *summary, struct op_trace_names *names, FILE *out)
{
	op_vec_sort(&summary->functions, by_total);
	fprintf(out, "%10s %14s %14s %14s %14s %14s  function\n", "calls", "total us", "self us",
		"median us", "p99 us", "max us");
	op_vec_each(function, &summary->functions) {
		const uint64_t times[] = { function->total, function->self,
					   percentile(function, 50), percentile(function, 99),
					   percentile(function, 100) };
		struct op_trace_hex room;

		fprintf(out, "%10" PRIu64, function->calls);
		for (size_t i = 0; i < OP_COUNT(times); i++)
			fprintf(out, " %10" PRIu64 ".%03" PRIu64, times[i] / 1000, times[i] % 1000);
		fputs("  ", out);
		op_print_name(out, op_trace_function_name(names, function->address, &room));
		fputc('\n', out);
	}
}

int report_summary(struct report *report, FILE *out, struct op_error *error)
{
	struct summary summary = { 0 };
	const struct report_view view = { .calls = { .leave = on_leave, .context = &summary } };
	int result = report_walk(report, &view, error);

	if (!result && summary.failed)
		result = op_fail_memory(error);
	if (!result && !report->graph_events)
		result = op_fail(error, ENODATA,
				 "%s has no calls to sum up; record with -p function_graph",
				 report->file.path);
	if (!result)
		print_table(&summary, &report->file.names, out);
	if (!result && summary.without_entry)
		op_warn("note: exits without an entry are left out: %" PRIu64,
			summary.without_entry);
	op_vec_each(function, &summary.functions)
		op_vec_free(&function->buckets);
	op_vec_free(&summary.functions);
	op_map_free(&summary.index);
	return result;
}
