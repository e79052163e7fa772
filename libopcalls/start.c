// SPDX-License-Identifier: GPL-2.0-or-later
/* Finds the recorder, and talks to it. No descriptor stays open in the program. */
#include <dlfcn.h>
#include <errno.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <unistd.h>

#include "libopcalls/runtime.h"

#define MAX_MAIN_STACK (UINT64_C(1) << 32)

struct opc_runtime opc;
struct opc_fresh opc_fresh;

static char token[OPC_TOKEN_SIZE];
static struct sockaddr_un recorder = { .sun_family = AF_UNIX };
static size_t recorder_size;

void opc_report_trouble(enum opc_trouble trouble)
{
	__atomic_or_fetch(&opc.arena->troubles, trouble, __ATOMIC_RELAXED);
}

void opc_count_loss(enum op_calls_loss cause)
{
	__atomic_add_fetch(&opc.arena->lost[cause], 1, __ATOMIC_RELAXED);
}

static int receive(long link, struct opc_answer *answer)
{
	union {
		struct cmsghdr header;
		char bytes[CMSG_SPACE(sizeof(int))];
	} control = { 0 };
	struct iovec part = { answer, sizeof(*answer) };
	struct msghdr message = { .msg_iov = &part,
				  .msg_iovlen = 1,
				  .msg_control = &control,
				  .msg_controllen = sizeof(control) };
	int fd = -1;

	if (opc_syscall(SYS_recvmsg, link, &message, MSG_CMSG_CLOEXEC) == sizeof(*answer) &&
	    control.header.cmsg_type == SCM_RIGHTS)
		memcpy(&fd, CMSG_DATA(&control.header), sizeof(fd));
	return fd;
}

void *opc_ask(struct opc_request *request, struct opc_answer *answer, int protection)
{
	long link = opc_syscall(SYS_socket, AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC);
	int fd = -1;

	if (link < 0)
		return NULL;
	request->abi = OPC_ABI;
	request->pid = (uint32_t)opc_syscall(SYS_getpid);
	memcpy(request->token, token, sizeof(token));
	if (opc_syscall(SYS_connect, link, &recorder, recorder_size) == 0 &&
	    opc_syscall(SYS_sendto, link, request, sizeof(*request), MSG_NOSIGNAL) > 0)
		fd = receive(link, answer);
	opc_syscall(SYS_close, link);
	if (fd < 0)
		return NULL;
	void *memory = opc_map(0, answer->size, protection, MAP_SHARED | MAP_NORESERVE, fd);

	opc_syscall(SYS_close, fd);
	if (memory)
		opc_syscall(SYS_madvise, memory, answer->size, MADV_DONTDUMP);
	return memory;
}

/* Some programs have a getenv() of their own, which may not be ready yet. */
static bool find_recorder(void)
{
	static const char prefix[] = OPC_VARIABLE "=";
	char **entry = environ;

	while (*entry && strncmp(*entry, prefix, sizeof(prefix) - 1) != 0)
		entry++;
	const char *value = *entry ? *entry + sizeof(prefix) - 1 : "";
	size_t length = strlen(value);

	if (length <= sizeof(token) || length - sizeof(token) >= sizeof(recorder.sun_path))
		return false;
	memcpy(token, value, sizeof(token));
	memcpy(recorder.sun_path + 1, value + sizeof(token), length - sizeof(token));
	recorder_size = offsetof(struct sockaddr_un, sun_path) + 1 + length - sizeof(token);
	return true;
}

static void wipe(void)
{
	opc_fresh.epoch = opc_fresh.lock = opc_fresh.scans = opc_fresh.forks = 0;
	opc_fresh.has_loaded = false;
}

static void find_main_stack(void)
{
	struct rlimit limit = { 0 };

	opc_syscall(SYS_prlimit64, 0, RLIMIT_STACK, NULL, &limit);
	opc.main_stack_high = getauxval(AT_RANDOM);
	opc.main_stack_low = opc.main_stack_high - OPC_MIN(limit.rlim_cur, MAX_MAIN_STACK);
	opc.main_thread = &opc_own;
}

/* libc's clock_gettime() may have been replaced, as by libfaketime. */
static void find_clock(void)
{
	void *vdso = dlopen("linux-vdso.so.1", RTLD_LAZY | RTLD_NOLOAD);

	if (!vdso) {
		dlerror();
		return;
	}
#ifdef __x86_64__
	opc.read_clock = dlvsym(vdso, "__vdso_clock_gettime", "LINUX_2.6");
#else
	opc.read_clock = dlvsym(vdso, "__kernel_clock_gettime", "LINUX_2.6.39");
#endif
}

static bool join(void)
{
	static struct opc_request request = { .kind = OPC_HELLO };
	struct opc_answer answer = { 0 };

	opc_find_next_functions();
	if (getauxval(AT_SECURE) || !find_recorder() ||
	    pthread_key_create(&opc.key, opc_end_thread))
		return false;
	opc.arena = opc_ask(&request, &answer, PROT_READ | PROT_WRITE);
	if (!opc.arena)
		return false;
	opc.settings = opc.arena->settings;
	opc.process = answer.process;
	opc.page_size = getauxval(AT_PAGESZ);
	find_main_stack();
	opc_prepare_sites();
	if (!opc.settings.uses_tsc)
		find_clock();
	/* Unlike a handler, this also serves children that libc does not know of. */
	bool is_wiped = opc_syscall(SYS_madvise, &opc_fresh, opc.page_size, MADV_WIPEONFORK) == 0;

	pthread_atfork(opc_before_fork, opc_after_fork, is_wiped ? NULL : wipe);
	opc_fresh.has_loaded = true;
	opc_fresh.epoch = opc.process.id;
	return true;
}

/* The loader runs the resolvers of indirect functions before it has relocated us or set up libc. */
static bool is_too_early(void)
{
	static const void *volatile self = (const void *)&self;

	return self != &self || !environ;
}

bool opc_start(void)
{
	struct opc_libc saved;

	if (opc.state != OPC_UNSTARTED || is_too_early() || !opc_libc_begin(&saved))
		return opc.state == OPC_RECORDING;
	opc.state = OPC_STOPPED;
	if (join()) {
		opc.state = OPC_RECORDING;
		opc_scan_objects();
	}
	opc_libc_end(&saved);
	return opc.state == OPC_RECORDING;
}

static __attribute__((constructor)) void at_start(void)
{
	opc_start();
}

static __attribute__((destructor)) void at_exit(void)
{
	uintptr_t position = (uintptr_t)__builtin_frame_address(0);
	struct track *track = opc_own ? opc_claim(position) : NULL;

	if (track) {
		opc_settle(track, position);
		opc_release(track);
	}
	opc_scan_own_objects();
}
