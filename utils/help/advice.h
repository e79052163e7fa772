// SPDX-License-Identifier: GPL-2.0-or-later
/* From facts to findings. It asks the machine nothing, so tests can make up any machine. */
#pragma once

#include "utils/help/facts.h"

/* To run their commands in this order never takes back what an earlier one has unlocked. */
enum op_topic {
	OP_TOPIC_USER_CODE,
	OP_TOPIC_KERNEL_CODE,
	OP_TOPIC_KERNEL_NAMES,
	OP_TOPIC_MACHINE,
	OP_TOPIC_COUNTERS,
	OP_TOPIC_LOCKED_MEMORY,
	OP_TOPIC_BPF,
	OP_TOPIC_MODULE,
	OP_TOPIC_TRACEFS,
	OP_TOPIC_PTRACE,
	OP_TOPIC_ATTACH,
	OP_TOPICS
};

enum op_verdict {
	OP_VERDICT_YES,
	OP_VERDICT_PARTLY,
	OP_VERDICT_NO,
	OP_VERDICT_UNKNOWN
};

struct op_finding {
	enum op_verdict verdict;
	char detail[512];
	const char *cost;
	char command[PATH_MAX + 256]; /* empty if none can unlock it from here */
	const char *hint;	      /* or NULL */
};

void op_advise(const struct op_facts *facts, enum op_topic topic, struct op_finding *finding);
