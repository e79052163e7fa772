// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/help/doctor.h"

#include <string.h>

#include "utils/help/advice.h"

static void print_line(FILE *out, const char *label, const char *text)
{
	fprintf(out, "    %-9s%s\n", label, text);
}

static void print_remedy(const struct op_finding *finding, FILE *out)
{
	print_line(out, "cost:", finding->cost);
	print_line(out,
		   "unlock:", *finding->command ? finding->command : "no command can, from here");
	if (finding->hint)
		fprintf(out, "    %-9s(%s)\n", "", finding->hint);
}

void op_doctor_print(const struct op_facts *facts, FILE *out)
{
	static const char *const topics[OP_TOPICS] = {
		"user code", "kernel code",   "kernel names",  "whole machine",
		"counters",  "locked memory", "BPF unwinder",  "module",
		"tracefs",   "ptrace",	      "ptrace attach",
	};
	static const char *const verdicts[] = { "yes", "partly", "no", "unknown" };
	bool has_sysctl = false;

	fprintf(out, "Linux %s on %s, for user %u%s%s:\n\n", facts->system.release,
		facts->system.machine, facts->user,
		facts->contained ? ", in a container or sandbox" : "",
		facts->seccomp ? ", under a seccomp filter" : "");
	for (enum op_topic topic = 0; topic < OP_TOPICS; topic++) {
		struct op_finding finding;

		op_advise(facts, topic, &finding);
		fprintf(out, "%-15s%s%s%s\n", topics[topic], verdicts[finding.verdict],
			*finding.detail ? ": " : "", finding.detail);
		if (finding.verdict == OP_VERDICT_PARTLY || finding.verdict == OP_VERDICT_NO)
			print_remedy(&finding, out);
		has_sysctl |= strstr(finding.command, "sysctl ") != NULL;
	}
	if (has_sysctl)
		fputs("\nA sysctl applies to every user until the next boot; /etc/sysctl.d keeps "
		      "it.\n",
		      out);
}
