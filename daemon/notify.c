// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/notify.h"

#include <stddef.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "libop/base/error.h"
#include "libop/base/util.h"

void op_notify(const char *state)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	const char *path = getenv("NOTIFY_SOCKET");
	size_t length = path ? strlen(path) : 0;

	if (!length)
		return;
	if (!strchr("/@", *path) || length >= sizeof(address.sun_path)) {
		op_warn("warning: NOTIFY_SOCKET names no Unix socket, and is ignored.");
		return;
	}
	memcpy(address.sun_path, path, length);
	if (*path == '@') /* an abstract name */
		*address.sun_path = '\0';
	op_auto_close int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);

	if (fd < 0 || sendto(fd, state, strlen(state), MSG_DONTWAIT | MSG_NOSIGNAL,
			     (struct sockaddr *)&address,
			     (socklen_t)(offsetof(struct sockaddr_un, sun_path) + length)) < 0)
		op_warn("warning: cannot reach the service manager at %s: %s", path,
			strerror(errno));
}
