// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Usage: run_bpf NAME MILLISECONDS [stop]
 * Loads a BPF program of that name, and runs it for that long. With "stop", it waits for SIGCONT
 * in between.
 */
#include <err.h>
#include <linux/bpf.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "libop/base/clock.h"

enum {
	LENGTH = 2000
};

static int load(const char *name)
{
	static struct bpf_insn code[LENGTH];
	static union bpf_attr attr;

	code[0] = (struct bpf_insn){ .code = BPF_ALU64 | BPF_MOV | BPF_K, .imm = 1 };
	for (int i = 1; i < LENGTH - 1; i++)
		code[i] =
			(struct bpf_insn){ .code = BPF_ALU64 | BPF_MUL | BPF_K, .imm = 2 * i + 1 };
	code[LENGTH - 1] = (struct bpf_insn){ .code = BPF_JMP | BPF_EXIT };
	attr.prog_type = BPF_PROG_TYPE_SOCKET_FILTER;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = LENGTH;
	attr.license = (uintptr_t) "GPL";
	strncpy(attr.prog_name, name, sizeof(attr.prog_name) - 1);
	return (int)syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr));
}

int main(int argc, char **argv)
{
	static const char packet[64];
	static union bpf_attr attr;

	if (argc < 3)
		errx(2, "usage: run_bpf NAME MILLISECONDS [stop]");
	int program = load(argv[1]);

	if (program < 0)
		err(1, "cannot load the program");
	if (argc > 3)
		raise(SIGSTOP);
	attr.test.prog_fd = (uint32_t)program;
	attr.test.data_in = (uintptr_t)packet;
	attr.test.data_size_in = sizeof(packet);
	attr.test.repeat = 2000;
	for (uint64_t end = op_now() + strtoull(argv[2], NULL, 10) * OP_MILLISECOND;
	     op_now() < end;)
		if (syscall(SYS_bpf, BPF_PROG_TEST_RUN, &attr, sizeof(attr)))
			err(1, "cannot run the program");
	return 0;
}
