// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * To a system call, a stop looks like a signal. The kernel restarts most calls by itself. The rest
 * fail with EINTR, and are restarted here; or they return a short count, and the thread is made to
 * transfer the remainder before it gets the sum.
 */
#include <linux/aio_abi.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "daemon/source/process_sampler.h"
#include "libop/base/file.h"

#define BIT(signal) (UINT64_C(1) << ((signal)-1))
#define IGNORED_BY_DEFAULT (BIT(SIGCHLD) | BIT(SIGCONT) | BIT(SIGURG) | BIT(SIGWINCH))

enum {
	MAX_TRANSFER = 0x7fff0000, /* the kernel cuts every call a little above this */
	MAX_BUFFERS = 1024,
	MEMORY_DEVICES = 1, /* the major number of /dev/zero and /dev/urandom */
	FIRST_RESTART = -516,
	LAST_RESTART = -512
};

static uint64_t status_mask(const char *status, const char *label)
{
	const char *line = strstr(status, label);

	return line ? strtoull(line + strlen(label), NULL, 16) : 0;
}

struct process_signals process_read_signals(pid_t tid)
{
	op_auto_buf struct op_buf text = { 0 };
	char path[32];

	snprintf(path, sizeof(path), "/proc/%d/status", process_listed_id(tid));
	op_read_file(AT_FDCWD, path, 1 << 20, &text);
	const char *status = op_buf_text(&text);

	return (struct process_signals){
		.pending = (status_mask(status, "\nSigPnd:") | status_mask(status, "\nShdPnd:")) &
			   ~status_mask(status, "\nSigBlk:"),
		.ignored = status_mask(status, "\nSigIgn:") |
			   (IGNORED_BY_DEFAULT & ~status_mask(status, "\nSigCgt:")),
	};
}

bool process_is_ignored(pid_t tid, int status)
{
	return status > 0 && status < NSIG && process_read_signals(tid).ignored & BIT(status);
}

static mode_t file_type(pid_t tid, uint64_t fd, dev_t *device)
{
	struct stat status;
	char path[48];

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", process_listed_id(tid), (int)fd);
	if (stat(path, &status))
		return 0;
	*device = status.st_rdev;
	return status.st_mode & S_IFMT;
}

/* A datagram that is shorter than its buffer has no remainder. */
static bool is_stream(pid_t tid, uint64_t fd)
{
	char path[48], protocol[32] = "";

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", process_listed_id(tid), (int)fd);
	getxattr(path, "system.sockprotoname", protocol, sizeof(protocol) - 1);
	return strstr(protocol, "TCP") || strstr(protocol, "STREAM");
}

/* Whether EINTR from the call means that it has done nothing. That is not so for close(). */
static bool can_restart(long number)
{
	static const long calls[] = {
#ifdef SYS_epoll_wait
		SYS_epoll_wait,
#endif
		SYS_epoll_pwait, SYS_epoll_pwait2,    SYS_rt_sigtimedwait, SYS_semop,
		SYS_semtimedop,	 SYS_io_getevents,    SYS_io_uring_enter,  SYS_ioctl,
		SYS_accept,	 SYS_accept4,	      SYS_connect,	   SYS_read,
		SYS_readv,	 SYS_preadv2,	      SYS_recvfrom,	   SYS_recvmsg,
		SYS_recvmmsg,	 SYS_write,	      SYS_writev,	   SYS_pwritev2,
		SYS_sendto,	 SYS_sendmsg,	      SYS_sendmmsg,	   SYS_sendfile,
		SYS_splice,	 SYS_copy_file_range,
	};

	for (size_t i = 0; i < OP_COUNT(calls); i++)
		if (calls[i] == number)
			return true;
	return false;
}

/* Turns a call on several buffers into the plain one that is to be made for each. */
static bool unpack(pid_t tid, struct process_repair *repair)
{
	struct process_call *call = &repair->call;
	struct msghdr message;

	if (call->number == SYS_readv || call->number == SYS_writev) {
		repair->vector = call->args[1];
		repair->vector_length = call->args[2];
		call->number = call->number == SYS_readv ? SYS_read : SYS_write;
	} else if (call->number == SYS_sendmsg || call->number == SYS_recvmsg) {
		/* What comes with control data may end at any byte. */
		if (process_read_memory(tid, call->args[1], &message, sizeof(message)) !=
			    sizeof(message) ||
		    (call->number == SYS_recvmsg && message.msg_control))
			return false;
		repair->vector = (uintptr_t)message.msg_iov;
		repair->vector_length = message.msg_iovlen;
		*call = (struct process_call){ call->number == SYS_sendmsg ? SYS_sendto
									   : SYS_recvfrom,
					       { call->args[0], 0, 0, call->args[2] },
					       call->lacks_first };
	}
	return true;
}

/* As find_remainder(), for io_getevents(). */
static bool find_remaining_events(uint64_t done, uint64_t *args, uint64_t *count)
{
	args[1] -= done;
	*count = args[2] -= done;
	args[3] += done * sizeof(struct io_event);
	return (int64_t)args[1] > 0 && !args[4];
}

/* Sets the call for what follows the bytes done. False if there is nothing. */
static bool find_remainder(pid_t tid, const struct process_repair *repair,
			   struct process_call *piece, uint64_t *size)
{
	struct iovec buffers[MAX_BUFFERS];
	uint64_t skip = repair->done;
	int buffer_at = 1, size_at = 2;

	*piece = repair->call;
	switch (piece->number) {
	case SYS_getrandom:
		buffer_at = 0;
		size_at = 1;
		break;
	case SYS_sendfile:
	case SYS_copy_file_range:
		buffer_at = -1; /* the kernel has advanced the offsets */
		size_at = piece->number == SYS_sendfile ? 3 : 4;
		break;
	case SYS_sendto:
		piece->args[3] |= MSG_NOSIGNAL; /* the whole call has sent something */
		break;
	case SYS_read:
	case SYS_pread64:
	case SYS_write:
	case SYS_recvfrom:
		break;
	case SYS_io_getevents:
		return find_remaining_events(skip, piece->args, size);
	default:
		return false;
	}
	size_t room = OP_MIN(repair->vector_length, (uint64_t)MAX_BUFFERS) * sizeof(*buffers);
	size_t count = room ? process_read_memory(tid, repair->vector, buffers, room) : 0;

	for (size_t i = 0; i < count / sizeof(*buffers); i++) {
		piece->args[1] = (uintptr_t)buffers[i].iov_base;
		piece->args[2] = buffers[i].iov_len;
		if (skip < buffers[i].iov_len)
			break;
		skip -= buffers[i].iov_len;
		piece->args[2] = 0;
	}
	if ((room && count != room) || skip >= piece->args[size_at] || repair->done >= MAX_TRANSFER)
		return false;
	*size = piece->args[size_at] =
		OP_MIN(piece->args[size_at] - skip, MAX_TRANSFER - repair->done);
	if (buffer_at >= 0)
		piece->args[buffer_at] += skip;
	return true;
}

/* Whether the call goes on to its end unless a signal comes, or can come to no harm by trying. */
static bool is_exhaustive(pid_t tid, const struct process_call *call)
{
	dev_t device = 0;
	mode_t type = call->number == SYS_getrandom ? 0 : file_type(tid, call->args[0], &device);

	switch (call->number) {
	case SYS_read:
	case SYS_pread64:
		return type == S_IFCHR && major(device) == MEMORY_DEVICES && minor(device) >= 5 &&
		       minor(device) <= 9;
	case SYS_write:
		return type == S_IFIFO || type == S_IFSOCK || type == S_IFCHR;
	case SYS_sendto:
		return type == S_IFSOCK && !(call->args[3] & (MSG_ZEROCOPY | MSG_FASTOPEN));
	case SYS_recvfrom:
		return (call->args[3] & (MSG_WAITALL | MSG_PEEK | MSG_OOB | MSG_ERRQUEUE)) ==
			       MSG_WAITALL &&
		       is_stream(tid, call->args[0]);
	case SYS_sendfile:
		return type != S_IFIFO && file_type(tid, call->args[1], &device) == S_IFREG;
	default:
		return true;
	}
}

static void conclude(pid_t tid, struct process_repair *repair)
{
	process_set_result(&repair->registers, (int64_t)repair->done);
	process_set_registers(tid, &repair->registers);
}

static bool transfer_more(pid_t tid, struct process_repair *repair)
{
	struct process_call piece;

	repair->entered = false;
	if (find_remainder(tid, repair, &piece, &repair->asked) &&
	    process_make_call(tid, repair->registers, &piece) && !ptrace(PTRACE_SYSCALL, tid, 0, 0))
		return true;
	conclude(tid, repair);
	return false;
}

bool process_repair_begin(pid_t tid, const struct user_regs_struct *registers,
			  struct process_repair *repair)
{
	int64_t result = process_result(registers);
	struct process_call piece;

	*repair = (struct process_repair){ *registers, .done = (uint64_t)result };
	if ((result <= 0 && result != -EINTR) || !process_find_call(tid, registers, &repair->call))
		return false;
	if (result == -EINTR) {
		if (!can_restart(repair->call.number))
			return false;
		repair->failed = repair->call.lacks_first;
		if (!repair->failed)
			process_restart_call(tid, *registers, &repair->call);
		return false;
	}
	if (!unpack(tid, repair) || !find_remainder(tid, repair, &piece, &repair->asked))
		return false;
	/* Nearly every short read is so by nature. */
	repair->failed = piece.lacks_first && piece.number != SYS_read &&
			 piece.number != SYS_pread64 &&
			 (piece.number != SYS_recvfrom || piece.args[3] & MSG_WAITALL);
	return !piece.lacks_first && is_exhaustive(tid, &piece) && transfer_more(tid, repair);
}

/* A traced thread is woken even by signals that it ignores. */
static bool was_woken_in_vain(pid_t tid)
{
	struct process_signals signals = process_read_signals(tid);

	return signals.pending && !(signals.pending & ~signals.ignored);
}

bool process_repair_step(pid_t tid, int status, struct process_repair *repair)
{
	struct user_regs_struct registers;

	if (!repair->entered && (status == PROCESS_CALL_STOP || status == PROCESS_INTERRUPT_STOP ||
				 process_is_ignored(tid, status))) {
		repair->entered = status == PROCESS_CALL_STOP;
		return !ptrace(PTRACE_SYSCALL, tid, 0, 0);
	}
	if (status == PROCESS_CALL_STOP && process_get_registers(tid, &registers)) {
		int64_t result = process_result(&registers);
		bool cut = result > 0 || result == -EINTR ||
			   (result >= FIRST_RESTART && result <= LAST_RESTART);

		repair->done += result > 0 ? (uint64_t)result : 0;
		if (result == (int64_t)repair->asked || (cut && was_woken_in_vain(tid)))
			return transfer_more(tid, repair);
	}
	/* A real signal would have cut the call here too. */
	conclude(tid, repair);
	return false;
}
