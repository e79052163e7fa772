// SPDX-License-Identifier: GPL-2.0-or-later
#include "utils/calls/record_command.h"

#include <limits.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "libop/base/file.h"
#include "libop/calls_writer/table_probe.h"

#ifndef OP_BIN_TO_LIB
#define OP_BIN_TO_LIB "../lib"
#endif

enum {
	MAX_CHILDREN_TEXT = 1 << 26
};

static int prepend(const char *variable, const char *value)
{
	const char *former = getenv(variable) ?: "";
	op_auto_buf struct op_buf text = { 0 };

	op_buf_printf(&text, "%s%s%s", value, *former ? ":" : "", former);
	return text.failed ? -1 : setenv(variable, op_buf_text(&text), 1);
}

/* A blank ends a path in LD_PRELOAD, but not in LD_LIBRARY_PATH. */
static int preload_by_name(char *path, struct op_error *error)
{
	const char *former = getenv("LD_LIBRARY_PATH") ?: "";
	op_auto_buf struct op_buf folders = { 0 };

	*strrchr(path, '/') = '\0';
	op_buf_printf(&folders, "%s%s%s", former, *former ? ":" : "", path);
	if (folders.failed || setenv("LD_LIBRARY_PATH", op_buf_text(&folders), 1) ||
	    prepend("LD_PRELOAD", OPC_LIBRARY))
		return op_fail_memory(error);
	return 0;
}

static int preload_runtime(struct op_error *error)
{
	static const char *const places[] = { "../obj/libopcalls", OP_BIN_TO_LIB "/oprofile" };
	char self[PATH_MAX], path[2 * PATH_MAX], found[PATH_MAX];

	if (!realpath("/proc/self/exe", self))
		return op_fail_errno(error, "cannot find opcalls itself, through /proc/self/exe");
	*strrchr(self, '/') = '\0';
	for (size_t i = 0; i < OP_COUNT(places); i++) {
		snprintf(path, sizeof(path), "%s/%s/" OPC_LIBRARY, self, places[i]);
		if (!realpath(path, found))
			continue;
		bool has_blank = strchr(found, ' ');

		if (strpbrk(found, has_blank ? ":;" : ":"))
			return op_fail(error, EINVAL,
				       "the loader cannot preload %s; install Oprism under a path "
				       "without colons and semicolons",
				       found);
		/* In any descendant, AddressSanitizer would insist on being the first library. */
		if (prepend("ASAN_OPTIONS", "verify_asan_link_order=0"))
			return op_fail_memory(error);
		if (has_blank)
			return preload_by_name(found, error);
		return prepend("LD_PRELOAD", found) ? op_fail_memory(error) : 0;
	}
	return op_fail(error, ENOENT, "%s is missing; it is built on x86-64 and arm64", path);
}

static int open_program(const char *program, struct stat *status)
{
	const char *folder = getenv("PATH") ?: "/bin:/usr/bin";
	char path[PATH_MAX];

	if (strchr(program, '/'))
		return op_open_regular(AT_FDCWD, program, 0, status);
	for (int length; folder; folder = folder[length] ? folder + length + 1 : NULL) {
		length = (int)strcspn(folder, ":");
		snprintf(path, sizeof(path), "%.*s%s%s", length, folder, length ? "/" : "",
			 program);
		if (access(path, X_OK) == 0)
			return op_open_regular(AT_FDCWD, path, 0, status);
	}
	return -1;
}

/* The loader itself has no interpreter either. */
static bool is_static(const struct op_elf *elf)
{
	struct op_symbol_walk walk = { .elf = elf, .section_type = SHT_DYNSYM };
	GElf_Phdr segment;

	for (int i = 0; op_elf_segment(elf, i, &segment); i++)
		if (segment.p_type == PT_INTERP)
			return false;
	while (op_symbol_walk_next(&walk))
		if (strcmp(walk.name, "_rtld_global") == 0)
			return false;
	return true;
}

int record_command_check(const char *program, struct op_error *error)
{
	OP_GUARD(op_elf_close) struct op_elf elf = { 0 };
	struct stat status = { 0 };

	if (op_launch_check(program, error) || preload_runtime(error))
		return -1;
	if (!op_elf_open(&elf, open_program(program, &status)))
		return 0;
	if (op_elf_pointer_size(&elf) != sizeof(void *))
		return op_fail(error, ENOEXEC, "%s is a 32-bit program, which cannot be traced",
			       program);
	if (is_static(&elf))
		return op_fail(
			error, ENOEXEC,
			"%s is linked statically, so no tracer can be loaded into it; link it "
			"without -static, or sample it with operf",
			program);
	if (status.st_mode & S_ISUID && status.st_uid != getuid())
		return op_fail(error, EPERM,
			       "%s is set-user-ID, so no tracer can be loaded into it; trace it as "
			       "its owner",
			       program);
	return 0;
}

static int list_children(struct op_buf *list)
{
	return op_read_file(AT_FDCWD, "/proc/thread-self/children", MAX_CHILDREN_TEXT, list);
}

static bool is_listed(const char *list, long pid)
{
	char *rest = (char *)list;

	for (long each; (each = strtol(rest, &rest, 10));)
		if (each == pid)
			return true;
	return false;
}

/* A shell that has become opcalls leaves it children, such as that of "> >(tee log)". */
static bool has_only_strangers(struct record_command *command)
{
	op_auto_buf struct op_buf children = { 0 };

	if (command->child.pid || !command->strangers.len || list_children(&children))
		return false;
	char *rest = (char *)op_buf_text(&children);

	for (long pid; (pid = strtol(rest, &rest, 10));)
		if (!is_listed(op_buf_text(&command->strangers), pid))
			return false;
	return true;
}

int record_command_prepare(struct record_command *command, char **words, const char *recorder,
			   struct op_error *error)
{
	static const int handled[] = {
		SIGINT, SIGQUIT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGCHLD
	};
	struct op_launch_state inherited;
	sigset_t blocked;

	sigemptyset(&blocked);
	for (size_t i = 0; i < OP_COUNT(handled); i++)
		sigaddset(&blocked, handled[i]);
	command->signals = signalfd(-1, &blocked, SFD_CLOEXEC | SFD_NONBLOCK);
	/* So that a failed write is an error. */
	sigaddset(&blocked, SIGXFSZ);
	sigaddset(&blocked, SIGPIPE);
	sigprocmask(SIG_BLOCK, &blocked, &inherited.signal_mask);
	sigaction(SIGCHLD, &(struct sigaction){ .sa_handler = SIG_DFL }, &inherited.on_child);
	getrlimit(RLIMIT_NOFILE, &inherited.files);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ inherited.files.rlim_max, inherited.files.rlim_max });
	command->former_mask = inherited.signal_mask;
	command->words = words;
	list_children(&command->strangers);
	/* Orphans come to us, so we know when the last traced process has ended. */
	if (command->signals < 0 || prctl(PR_SET_CHILD_SUBREAPER, 1) ||
	    setenv(OPC_VARIABLE, recorder, 1))
		return op_fail_errno(error, "cannot start %s", words[0]);
	return op_launch_prepare(&command->child, words, &inherited, error);
}

int record_command_release(struct record_command *command, struct op_error *error)
{
	if (op_launch_release(&command->child, command->words[0], error))
		return -1;
	command->is_released = true;
	return 0;
}

/* A terminal signals the program too, but tells only the session's leader that it has hung up. */
static bool is_for_us_alone(const struct signalfd_siginfo *info)
{
	return info->ssi_code != SI_KERNEL || (info->ssi_signo == SIGHUP && getsid(0) == getpid());
}

static void pass_on(struct record_command *command, const struct signalfd_siginfo *info)
{
	if (info->ssi_signo == SIGCHLD)
		return;
	if (!command->child.pid)
		command->is_over |= info->ssi_signo != SIGUSR1 && info->ssi_signo != SIGUSR2;
	else if (is_for_us_alone(info) && (pid_t)info->ssi_pid != command->child.pid)
		kill(command->child.pid, (int)info->ssi_signo);
}

void record_command_attend(struct record_command *command, record_ending_fn *ended, void *context)
{
	struct signalfd_siginfo info;
	int status;
	pid_t pid;

	while (read(command->signals, &info, sizeof(info)) == sizeof(info))
		pass_on(command, &info);
	while ((pid = waitpid(-1, &status, WNOHANG | __WALL)) > 0) {
		ended(context, pid, status);
		if (pid != command->child.pid)
			continue;
		command->child.pid = 0;
		command->wait_status = status;
	}
	command->all_have_ended = pid < 0 || has_only_strangers(command);
	command->is_over |= command->all_have_ended;
}

int record_command_finish(struct record_command *command)
{
	struct signalfd_siginfo info;
	sigset_t failed_writes;

	if (!command->words)
		return EXIT_FAILURE;
	if (!command->is_released)
		op_launch_cancel(&command->child);
	sigemptyset(&failed_writes);
	sigaddset(&failed_writes, SIGXFSZ);
	sigaddset(&failed_writes, SIGPIPE);
	while (read(command->signals, &info, sizeof(info)) > 0 ||
	       sigtimedwait(&failed_writes, NULL, &(struct timespec){ 0 }) > 0)
		;
	op_close(&command->signals);
	op_buf_free(&command->strangers);
	sigprocmask(SIG_SETMASK, &command->former_mask, NULL);
	if (WIFSIGNALED(command->wait_status))
		return 128 + WTERMSIG(command->wait_status);
	return WEXITSTATUS(command->wait_status);
}
