// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * Runs a command under a seccomp filter like a container's, which fails some system calls.
 * Usage: forbid ERRNO|kill CALL[,CALL...] COMMAND...
 */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	if (argc < 4)
		return 125;
#define CALL(name) (strstr(argv[2], #name) ? SYS_##name : -1)
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, CALL(perf_event_open), 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, CALL(ptrace), 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, CALL(process_vm_readv), 1, 0),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET, strcmp(argv[1], "kill") == 0
					  ? SECCOMP_RET_KILL_PROCESS
					  : SECCOMP_RET_ERRNO | strtol(argv[1], NULL, 10)),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };

	if (!prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) &&
	    !prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter))
		execvp(argv[3], argv + 3);
	perror("forbid");
	return 125;
}
