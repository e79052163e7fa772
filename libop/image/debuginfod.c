// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * libdebuginfod brings in dozens of libraries, so it is loaded only when needed. Each request runs
 * in a child, since only killing it also bounds a stalled name lookup, and since the library
 * remembers a request that was cancelled as a file that does not exist.
 */
#include "libop/image/debuginfod.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/base/progress.h"
#include "libop/image/identity.h"

#define LIBRARY "libdebuginfod.so.1"
#define URLS "DEBUGINFOD_URLS"
#define CACHE_PATIENCE (5 * OP_SECOND)

typedef void *begin_fn(void);
typedef int find_fn(void *client, const char *build_id, int size, char **path);

static bool load(struct op_debuginfod *server)
{
	if (!server->library)
		server->library = dlopen(LIBRARY, RTLD_LAZY | RTLD_LOCAL);
	if (server->library)
		return true;
	op_warn("warning: " URLS " is set, but " LIBRARY " cannot be loaded. Install "
		"libdebuginfod1.");
	server->seconds = 0;
	return false;
}

/* Runs in the child, and returns its exit status. */
static int request(void *library, enum op_fetch kind, const char *hex, int out)
{
	begin_fn *begin = (begin_fn *)dlsym(library, "debuginfod_begin");
	find_fn *find = (find_fn *)dlsym(library, kind == OP_FETCH_EXECUTABLE
							  ? "debuginfod_find_executable"
							  : "debuginfod_find_debuginfo");
	void *client = begin && find ? begin() : NULL;
	char *path;
	int result = client ? find(client, hex, 0, &path) : -ELIBBAD;

	if (result < 0)
		return -result;
	return op_write_all(out, path, strlen(path)) ? errno : 0;
}

static int await(pid_t child, int in, uint64_t patience, char path[PATH_MAX])
{
	struct pollfd answer = { in, POLLIN, 0 };
	struct timespec limit = op_timespec(patience);
	bool late = ppoll(&answer, 1, &limit, NULL) <= 0;
	ssize_t length = late ? 0 : read(in, path, PATH_MAX - 1);
	int status = 0;

	if (late)
		kill(child, SIGKILL);
	waitpid(child, &status, 0);
	path[OP_MAX(length, 0)] = '\0';
	if (late)
		return ETIME;
	return length > 0 ? 0 : (WIFEXITED(status) ? WEXITSTATUS(status) : 0) ?: EIO;
}

/* With no time left, it consults only the cache. */
static int ask(void *library, enum op_fetch kind, const char *hex, uint64_t time_left,
	       char path[PATH_MAX])
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC))
		return errno;
	op_auto_close int in = ends[0], out = ends[1];
	pid_t child = fork();

	if (child < 0)
		return errno;
	if (!child) {
		prctl(PR_SET_PDEATHSIG, SIGKILL);
		/* A list of no servers; an empty one would turn off the cache too. */
		if (!time_left && setenv(URLS, " ", 1))
			_exit(errno);
		_exit(request(library, kind, hex, out));
	}
	op_close(&out);
	return await(child, in, time_left ?: CACHE_PATIENCE, path);
}

/* Also keeps a recording from putting other text into a URL. */
static const char *build_id_of(const char *identity)
{
	if (!identity || !op_starts_with(identity, OP_BUILD_ID_PREFIX))
		return NULL;
	const char *hex = identity + strlen(OP_BUILD_ID_PREFIX);
	size_t digits = strspn(hex, "0123456789abcdef");

	return digits && digits <= 2 * (size_t)OP_MAX_BUILD_ID && !hex[digits] ? hex : NULL;
}

int op_debuginfod_fetch(struct op_debuginfod *server, enum op_fetch kind, const char *identity,
			char path[PATH_MAX])
{
	const char *urls = getenv(URLS) ?: "", *hex = build_id_of(identity);

	if (!server || !server->seconds || !hex || !urls[strspn(urls, " ")] || !load(server))
		return ENOSYS;
	if (!server->requests++)
		op_warn("note: missing files are sought through debuginfod, for at most %" PRIu64
			" s in all.",
			server->seconds);
	uint64_t limit = server->seconds * OP_SECOND, start = op_now();
	uint64_t time_left = limit - OP_MIN(limit, server->spent);
	op_auto_step struct op_step step;

	op_step_begin(&step, 0, "Waiting for debuginfod to send the %s of build %.8s",
		      kind == OP_FETCH_EXECUTABLE ? "executable" : "debug file", hex);
	int result = ask(server->library, kind, hex, time_left, path);

	server->spent += op_now() - start;
	if (time_left && server->spent >= limit)
		op_warn("warning: debuginfod has used up its %" PRIu64
			" s, so files may be missing. "
			"Allow more with --debuginfod-timeout=SECONDS, or unset " URLS ".",
			server->seconds);
	return result && !time_left ? ETIME : result;
}
