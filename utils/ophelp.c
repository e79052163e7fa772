// SPDX-License-Identifier: GPL-2.0-or-later
/* ophelp: lists the machine's events, and answers questions about event specifications. */
#include <fnmatch.h>
#include <inttypes.h>
#include <string.h>

#include "libop/base/cli.h"
#include "libop/event/listing.h"
#include "utils/help/doctor.h"

#define COUNTER_KINDS ((unsigned)(OP_KIND_HARDWARE | OP_KIND_CACHE | OP_KIND_CPU))
/* The edge, any-thread, invert and threshold fields of an x86 counter's control register. */
#define X86_EXTRA_BITS UINT64_C(0xffa40000)

enum {
	CALLGRAPH = 256,
	DOCTOR,
	CALLGRAPH_FACTOR = 15
};

static const struct poptOption table[] = {
	{ "cpu-type", 'c', POPT_ARG_STRING, NULL, 'c',
	  "answer for this model of libpfm4, or \"timer\"", "TYPE" },
	{ "get-cpu-type", 'r', POPT_ARG_NONE, NULL, 'r', "print the CPU type", NULL },
	{ "get-default-event", 'd', POPT_ARG_NONE, NULL, 'd', "print the default event", NULL },
	{ "check-events", 'e', POPT_ARG_NONE, NULL, 'e',
	  "check the events, and print their counter numbers", NULL },
	{ "unit-mask", 'u', POPT_ARG_NONE, NULL, 'u', "print the event's unit mask", NULL },
	{ "extra-mask", 'E', POPT_ARG_NONE, NULL, 'E', "print the other bits that the event sets",
	  NULL },
	{ "ignore-count", 'i', POPT_ARG_NONE, NULL, 'i', "the events have no COUNT, as in ocount",
	  NULL },
	{ "callgraph", 0, POPT_ARG_STRING, NULL, CALLGRAPH,
	  "check counts for a call graph of this depth", "DEPTH" },
	{ "doctor", 0, POPT_ARG_NONE, NULL, DOCTOR,
	  "say what this machine allows, and how to unlock the rest", NULL },
	{ "xml", 'X', POPT_ARG_NONE, NULL, 'X', "list in XML", NULL },
	{ "version", 'v', POPT_ARG_NONE, NULL, 'v', "print the version", NULL },
	{ "help", '?', POPT_ARG_NONE, NULL, '?', "print this help", NULL },
	{ NULL, 'h', POPT_ARG_NONE | POPT_ARGFLAG_DOC_HIDDEN, NULL, '?', NULL, NULL },
	POPT_TABLEEND
};

static const struct op_keyword kinds[] = {
	{ "software", OP_KIND_SOFTWARE },
	{ "sw", OP_KIND_SOFTWARE },
	{ "hardware", OP_KIND_HARDWARE },
	{ "hw", OP_KIND_HARDWARE },
	{ "cache", OP_KIND_CACHE },
	{ "cpu", OP_KIND_CPU },
	{ "pmu", OP_KIND_PMU },
	{ "tracepoint", OP_KIND_TRACEPOINT },
	{ "probe", OP_KIND_PROBE },
	{ "all", ~0U },
	{ NULL, 0 },
};

struct request {
	int question; /* the option's key, or 0 */
	bool xml, ignore_count, doctor;
	uint64_t callgraph;
	char model[64]; /* empty for this machine */
	char cpu_type[128];
	struct op_list operands;
	const char *pattern;
	size_t listed;
};

static bool is_timer_cpu(const struct request *request)
{
	return strcmp(request->model, "timer") == 0;
}

static int handle(void *context, int key, const char *value, struct op_error *error)
{
	struct request *request = context;

	if (key == CALLGRAPH)
		return op_cli_number("--callgraph", value, 0, UINT32_MAX, &request->callgraph,
				     error);
	if (key == 'c')
		op_copy_text(request->model, sizeof(request->model), value);
	else if (key == DOCTOR)
		request->doctor = true;
	else if (key == 'X')
		request->xml = true;
	else if (key == 'i')
		request->ignore_count = true;
	else if (request->question && request->question != key)
		return op_fail(error, EINVAL, "Options -%c and -%c exclude each other.",
			       request->question, key);
	else
		request->question = key;
	return 0;
}

static const struct op_command_line command_line = {
	.name = "ophelp",
	.synopsis = "[options] [EVENT... | KIND [PATTERN]]\n"
		    "KIND is software, hardware, cache, cpu, pmu, tracepoint, probe or all.",
	.options = table,
	.handle = handle,
};

static void print_attribute(const char *name, const char *text)
{
	printf(" %s=\"", name);
	for (; *text; text++) {
		if (strchr("<>&\"", *text))
			printf("&#%d;", *text);
		else
			putchar(*text >= ' ' && *text <= '~' ? *text : ' ');
	}
	putchar('"');
}

static void print_xml_entry(const struct op_event_entry *entry)
{
	fputs("<event", stdout);
	print_attribute("event_name", entry->name);
	print_attribute("desc", entry->description);
	printf(" counter_mask=\"0\" min_count=\"%" PRIu64 "\"%s>\n", entry->min_period,
	       entry->mask_count ? "" : "/");
	if (!entry->mask_count)
		return;
	printf("<unit_masks default=\"%" PRIu64 "\">\n", op_event_default_mask(entry));
	for (size_t i = 0; i < entry->mask_count; i++) {
		printf("<unit_mask mask=\"%" PRIu64 "\"", entry->masks[i].value);
		print_attribute("name", entry->masks[i].name);
		print_attribute("desc", entry->masks[i].description);
		puts("/>");
	}
	puts("</unit_masks>\n</event>");
}

static void print_entry(void *context, const struct op_event_entry *entry)
{
	struct request *request = context;

	if (request->pattern && fnmatch(request->pattern, entry->name, FNM_CASEFOLD) != 0 &&
	    !strcasestr(entry->name, request->pattern))
		return;
	request->listed++;
	if (request->xml)
		print_xml_entry(entry);
	else
		op_events_print_entry(stdout, entry);
}

static int list(struct request *request, unsigned wanted, struct op_error *error)
{
	struct op_event_visitor visitor = { wanted, *request->model, print_entry, request };

	if (request->operands.len > 2)
		return op_fail(error, EINVAL,
			       "A listing takes one pattern; quote it against the shell.");
	request->pattern = request->operands.len == 2 ? request->operands.at[1] : NULL;
	if (is_timer_cpu(request))
		visitor.kinds &= ~COUNTER_KINDS;
	if (request->xml) {
		fputs("<?xml version=\"1.0\" ?>\n<help_events>\n<header", stdout);
		print_attribute("title", request->cpu_type);
		puts(" schemaversion=\"2.0\"/>");
	} else {
		op_events_print_title(stdout, request->cpu_type);
	}
	int result = op_events_visit(&visitor, error);

	if (request->xml)
		puts("</help_events>");
	fflush(stdout);
	if (!result && !request->listed)
		op_warn("note: this machine has no such event.");
	else if (!request->operands.len && !request->xml && isatty(STDOUT_FILENO))
		op_warn("note: `ophelp tracepoint` lists the tracepoints.");
	return result;
}

static int print_default(const struct request *request, struct op_error *error)
{
	bool has_cycles = *request->model ? !is_timer_cpu(request) : !op_perf_try_cycles(true);
	struct op_event_list events = { 0 };
	char text[OP_EVENT_TEXT_SIZE];

	if (op_events_parse(&events, has_cycles ? "cycles" : "TIMER", error))
		return -1;
	op_event_format(&events.at[0], text);
	printf("%s%s\n", has_cycles ? "CPU_CLK_UNHALTED" : "TIMER", strchr(text, ':'));
	return 0;
}

/* The kernel assigns counters as it goes, so the numbers are only places in the list. */
static int check_events(const struct request *request, const struct op_event_set *events,
			struct op_error *error)
{
	op_vec_each(spec, events) {
		uint64_t least = spec->type->min_period * CALLGRAPH_FACTOR;

		if (request->callgraph && !request->ignore_count &&
		    op_event_is_core_counter(spec) && spec->period < least)
			return op_fail(error, EINVAL,
				       "Count %" PRIu64
				       " for event %s is below the minimum %" PRIu64,
				       spec->count, spec->type->name, least);
	}
	for (size_t i = 0; i < events->len; i++)
		printf("%zu ", i);
	putchar('\n');
	return 0;
}

static uint64_t answer_about(const struct op_event_type *type, int question)
{
	uint64_t config = type->codes[0].config[0], code = config & UINT32_MAX, extra = 0;

#ifdef __x86_64__
	if (type->kind == OP_KIND_CPU) {
		/* AMD keeps four more bits of the code in the upper half. */
		code = (config & 0xff) | (config >> 24 & 0xf00);
		extra = config & X86_EXTRA_BITS;
	}
#endif
	return question == 'u' ? type->unit_mask : question == 'E' ? extra : code;
}

static int read_events(const struct request *request, struct op_event_set *events,
		       struct op_error *error)
{
	struct op_event_list sampled = { 0 };

	op_vec_each(text, &request->operands) {
		bool bare = request->question != 'e' && !strchr(*text, ':');

		if (request->ignore_count || bare ? op_events_parse_counted(events, *text, error)
						  : op_events_parse(&sampled, *text, error))
			return -1;
	}
	if (request->question == 'e' && sampled.len && !*request->model &&
	    op_events_resolve(&sampled, 0, error))
		return -1;
	for (size_t i = 0; i < sampled.len; i++)
		if (op_vec_push(events, sampled.at[i]))
			return op_fail_memory(error);
	op_vec_each(spec, events) {
		const struct op_event_type *type = spec->type;

		if (type->problem)
			return op_fail(error, type->problem_code, "%s", type->problem);
		if (is_timer_cpu(request) && (type->kind & COUNTER_KINDS) && !type->counts_cycles)
			return op_fail(error, ENOENT,
				       "Cannot find event %s: that CPU type has no counters",
				       type->name);
	}
	return events->len ? 0 : op_fail(error, EINVAL, "No events given.");
}

static int examine(const struct request *request, struct op_error *error)
{
	struct op_event_set events = { 0 };
	int result = read_events(request, &events, error);

	if (!result && request->question == 'e')
		result = check_events(request, &events, error);
	else if (!result)
		op_vec_each(spec, &events)
			printf("%" PRIu64 "\n", answer_about(spec->type, request->question));
	op_vec_free(&events);
	return result;
}

static int find_cpu_type(struct request *request, struct op_error *error)
{
	if (!*request->model)
		op_events_cpu_type(request->cpu_type, sizeof(request->cpu_type));
	else if (is_timer_cpu(request))
		op_copy_text(request->cpu_type, sizeof(request->cpu_type), OP_TIMER_CPU_TYPE);
	else
		return op_events_assume_cpu(request->model, request->cpu_type,
					    sizeof(request->cpu_type), error);
	return 0;
}

static int diagnose(const struct request *request, struct op_error *error)
{
	struct op_facts facts;

	if (request->question || request->operands.len || request->xml || request->ignore_count ||
	    request->callgraph || *request->model)
		return op_fail(error, EINVAL, "--doctor takes no other option or operand.");
	if (op_facts_gather(&facts, error))
		return -1;
	op_doctor_print(&facts, stdout);
	return 0;
}

static int answer(struct request *request, struct op_error *error)
{
	unsigned wanted = OP_KINDS_LISTED;

	if (request->doctor && request->question != '?' && request->question != 'v')
		return diagnose(request, error);
	if (find_cpu_type(request, error))
		return -1;
	switch (request->question) {
	case '?':
		op_cli_help(&command_line, stdout, true);
		return 0;
	case 'v':
		op_cli_version(command_line.name);
		return 0;
	case 'r':
		puts(request->cpu_type);
		return 0;
	case 'd':
		return print_default(request, error);
	case 0:
		if (!request->operands.len ||
		    !op_cli_keywords("KIND", request->operands.at[0], kinds, &wanted, error))
			return list(request, wanted, error);
		return examine(request, error);
	default:
		return examine(request, error);
	}
}

int main(int argc, char **argv)
{
	struct request request = { 0 };
	struct op_error error;
	int result = op_cli_parse(&command_line, argc, argv, &request, &request.operands, &error)
			     ?: answer(&request, &error);

	op_list_free(&request.operands);
	if (!result && (fflush(stdout) || ferror(stdout)))
		result = op_fail_errno(&error, "cannot write the output");
	return result ? op_cli_fail("", &error, EXIT_FAILURE) : 0;
}
