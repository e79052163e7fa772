// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/trace/record_sink.h"

#include <inttypes.h>

#include "libop/ftrace/head.h"
#include "libop/ftrace/names.h"

static int count_events(const struct op_ftrace_session *session, struct op_ftrace_counts *counts,
			struct op_error *error)
{
	for (unsigned cpu = 0; cpu < session->cpus; cpu++)
		if (op_ftrace_count(session->instance, cpu, counts, NULL, error))
			return -1;
	return 0;
}

static int connect_to_listener(struct record_sink *sink, const struct op_ftrace_session *session,
			       struct op_error *error)
{
	op_auto_free int *sockets = calloc(session->cpus, sizeof(*sockets));
	op_auto_buf struct op_buf head = { 0 };

	if (!sockets)
		return op_fail_memory(error);
	if (op_trace_head_begin(&head, session, &sink->names, error))
		return -1;
	struct op_trace_offer offer = { .address = sink->options->address,
					.tcp = sink->options->tcp,
					.quiet = sink->options->quiet,
					.cpus = session->cpus,
					.page_size = session->page_size,
					.head = head.data,
					.head_size = head.len };

	if (op_trace_client_open(&sink->client, &offer, error))
		return -1;
	for (unsigned cpu = 0; cpu < session->cpus; cpu++)
		sockets[cpu] = op_trace_client_socket(sink->client, cpu);
	return op_drain_open(&sink->drain, session, sockets, !offer.tcp, error);
}

int record_sink_open(struct record_sink *sink, const struct record_options *options,
		     const struct op_ftrace_session *session, struct op_error *error)
{
	sink->options = options;
	if (count_events(session, &sink->before, error))
		return -1;
	if (options->address)
		return connect_to_listener(sink, session, error);
	if (op_trace_datafile_open(&sink->file, record_output(options), session->cpus, error))
		return -1;
	return op_drain_open(&sink->drain, session, sink->file.parts.at, false, error);
}

int record_sink_collect(struct record_sink *sink, struct op_ftrace_session *session,
			struct op_error *error)
{
	if (op_ftrace_switch(session, false, error) || op_drain_finish(sink->drain, error) ||
	    count_events(session, &sink->after, error))
		return -1;
	if (sink->client)
		return 0;
	op_task_names_add_traced(&sink->names);
	return op_trace_datafile_describe(&sink->file, session, &sink->names, error);
}

int record_sink_commit(struct record_sink *sink, struct op_error *error)
{
	const struct record_options *options = sink->options;
	uint64_t kept = sink->after.read - sink->before.read;
	const char *events = kept == 1 ? "event" : "events";

	if (sink->client ? op_trace_client_finish(sink->client, error)
			 : op_trace_datafile_commit(&sink->file, error))
		return -1;
	if (!options->quiet && sink->client)
		op_warn("optrace: sent %" PRIu64 " %s to %s", kept, events, options->address);
	else if (!options->quiet)
		op_warn("optrace: wrote %" PRIu64 " %s to %s (%.1f MB)", kept, events,
			sink->file.path, (double)sink->file.size / 1e6);
	if (kept && sink->after.lost)
		op_warn("optrace: %" PRIu64 " %s were lost to full buffers; -b makes those larger",
			sink->after.lost, options->quiet ? "events" : "more");
	return 0;
}

void record_sink_let_go(struct record_sink *sink)
{
	op_drain_free(sink->drain);
	sink->drain = NULL;
}

void record_sink_free(struct record_sink *sink)
{
	record_sink_let_go(sink);
	if (sink->client)
		op_trace_client_free(sink->client);
	op_trace_datafile_free(&sink->file);
	op_task_names_free(&sink->names);
}
