// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/values/libc_constants.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>

#include "libop/values/value_list.h"

struct constant {
	const char *name;
	int value, mask;
};

/* clang-format off */
#define IS(name) { #name, name, 0 }
#define HAS(name) { #name, name, name }
#define IN(mask, name) { #name, name, mask }
#define SET(letter, ...) [letter - 'A'] = (const struct constant[]){ __VA_ARGS__, { 0 } }

/* A constant that includes another comes before it. */
static const struct constant *const sets['Z' - 'A' + 1] = {
	SET('A', IS(AT_FDCWD)),
	SET('B', IS(SIG_BLOCK), IS(SIG_UNBLOCK), IS(SIG_SETMASK)),
	SET('C', IS(CLOCK_REALTIME), IS(CLOCK_MONOTONIC), IS(CLOCK_PROCESS_CPUTIME_ID),
	    IS(CLOCK_THREAD_CPUTIME_ID), IS(CLOCK_MONOTONIC_RAW), IS(CLOCK_REALTIME_COARSE),
	    IS(CLOCK_MONOTONIC_COARSE), IS(CLOCK_BOOTTIME)),
	SET('D', HAS(RTLD_LAZY), HAS(RTLD_NOW), HAS(RTLD_NOLOAD), HAS(RTLD_GLOBAL),
	    HAS(RTLD_NODELETE)),
	SET('E', IS(EPOLL_CTL_ADD), IS(EPOLL_CTL_DEL), IS(EPOLL_CTL_MOD)),
	SET('F', IS(F_DUPFD), IS(F_GETFD), IS(F_SETFD), IS(F_GETFL), IS(F_SETFL), IS(F_GETLK),
	    IS(F_SETLK), IS(F_SETLKW), IS(F_SETOWN), IS(F_GETOWN), IS(F_DUPFD_CLOEXEC),
	    IS(F_SETPIPE_SZ), IS(F_GETPIPE_SZ)),
	SET('G', IS(SIGHUP), IS(SIGINT), IS(SIGQUIT), IS(SIGILL), IS(SIGTRAP), IS(SIGABRT),
	    IS(SIGBUS), IS(SIGFPE), IS(SIGKILL), IS(SIGUSR1), IS(SIGSEGV), IS(SIGUSR2), IS(SIGPIPE),
	    IS(SIGALRM), IS(SIGTERM), IS(SIGCHLD), IS(SIGCONT), IS(SIGSTOP), IS(SIGTSTP),
	    IS(SIGTTIN), IS(SIGTTOU), IS(SIGURG), IS(SIGXCPU), IS(SIGXFSZ), IS(SIGVTALRM),
	    IS(SIGPROF), IS(SIGWINCH), IS(SIGIO), IS(SIGPWR), IS(SIGSYS)),
	SET('H', HAS(WNOHANG), HAS(WUNTRACED), HAS(WCONTINUED)),
	SET('I', IS(RLIMIT_CPU), IS(RLIMIT_FSIZE), IS(RLIMIT_DATA), IS(RLIMIT_STACK),
	    IS(RLIMIT_CORE), IS(RLIMIT_NPROC), IS(RLIMIT_NOFILE), IS(RLIMIT_MEMLOCK), IS(RLIMIT_AS)),
	SET('J', HAS(O_NONBLOCK), HAS(O_CLOEXEC)),
	SET('K', HAS(LOCK_SH), HAS(LOCK_EX), HAS(LOCK_UN), HAS(LOCK_NB)),
	SET('L', IS(LC_ALL), IS(LC_CTYPE), IS(LC_NUMERIC), IS(LC_TIME), IS(LC_COLLATE),
	    IS(LC_MONETARY), IS(LC_MESSAGES)),
	SET('M', HAS(MAP_SHARED), HAS(MAP_PRIVATE), HAS(MAP_FIXED), HAS(MAP_ANONYMOUS),
	    HAS(MAP_GROWSDOWN), HAS(MAP_LOCKED), HAS(MAP_NORESERVE), HAS(MAP_POPULATE),
	    HAS(MAP_STACK), HAS(MAP_HUGETLB)),
	SET('N', IS(AF_UNSPEC), IS(AF_UNIX), IS(AF_INET), IS(AF_INET6), IS(AF_NETLINK),
	    IS(AF_PACKET)),
	SET('O', IN(O_ACCMODE, O_RDONLY), IN(O_ACCMODE, O_WRONLY), IN(O_ACCMODE, O_RDWR),
	    HAS(O_CREAT), HAS(O_EXCL), HAS(O_NOCTTY), HAS(O_TRUNC), HAS(O_APPEND), HAS(O_NONBLOCK),
	    HAS(O_SYNC), HAS(O_DSYNC), HAS(O_DIRECT), HAS(O_TMPFILE), HAS(O_DIRECTORY),
	    HAS(O_NOFOLLOW), HAS(O_NOATIME), HAS(O_CLOEXEC), HAS(O_PATH)),
	SET('P', IS(PROT_NONE), HAS(PROT_READ), HAS(PROT_WRITE), HAS(PROT_EXEC)),
	SET('Q', HAS(MSG_OOB), HAS(MSG_PEEK), HAS(MSG_TRUNC), HAS(MSG_DONTWAIT), HAS(MSG_WAITALL),
	    HAS(MSG_NOSIGNAL), HAS(MSG_MORE)),
	SET('R', IS(F_OK), HAS(R_OK), HAS(W_OK), HAS(X_OK)),
	SET('S', IS(_SC_ARG_MAX), IS(_SC_CLK_TCK), IS(_SC_OPEN_MAX), IS(_SC_PAGESIZE),
	    IS(_SC_NPROCESSORS_CONF), IS(_SC_NPROCESSORS_ONLN), IS(_SC_PHYS_PAGES)),
	SET('T', IN(0xf, SOCK_STREAM), IN(0xf, SOCK_DGRAM), IN(0xf, SOCK_RAW),
	    IN(0xf, SOCK_SEQPACKET), HAS(SOCK_NONBLOCK), HAS(SOCK_CLOEXEC)),
	SET('U', IS(SHUT_RD), IS(SHUT_WR), IS(SHUT_RDWR)),
	SET('V', IS(MADV_NORMAL), IS(MADV_RANDOM), IS(MADV_SEQUENTIAL), IS(MADV_WILLNEED),
	    IS(MADV_DONTNEED), IS(MADV_FREE), IS(MADV_HUGEPAGE), IS(MADV_NOHUGEPAGE)),
	SET('W', IS(SEEK_SET), IS(SEEK_CUR), IS(SEEK_END), IS(SEEK_DATA), IS(SEEK_HOLE)),
	SET('X', HAS(AT_SYMLINK_NOFOLLOW), HAS(AT_REMOVEDIR), HAS(AT_SYMLINK_FOLLOW),
	    HAS(AT_EMPTY_PATH)),
	SET('Y', IS(_IOFBF), IS(_IOLBF), IS(_IONBF)),
};
/* clang-format on */

void op_libc_constants(char letter, struct op_buf *names)
{
	const struct constant *each = letter >= 'A' && letter <= 'Z' ? sets[letter - 'A'] : NULL;

	for (; each && each->name; each++)
		op_names_add(names, (uint32_t)each->value, (uint32_t)each->mask, each->name);
}
