// SPDX-License-Identifier: GPL-2.0-or-later
#include "libopagent/records.h"

#include <link.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/util.h"

enum {
	MAGIC = 0x4a695444,
	VERSION = 1,
	CODE_LOAD = 0,
	CODE_DEBUG_INFO = 2,
};

struct header {
	uint32_t magic, version, size, machine, reserved, pid;
	uint64_t time, flags;
};

struct prefix {
	uint32_t type, size;
	uint64_t time;
};

/* The name follows. */
struct load {
	struct prefix prefix;
	uint32_t pid, tid;
	uint64_t vma, address, size, index;
};

/* The lines follow, each with the name of its file. */
struct debug_info {
	struct prefix prefix;
	uint64_t address, count;
};

struct line {
	uint64_t address;
	uint32_t number, discriminator;
};

/* The linker defines this as the library's own ELF header. */
extern const ElfW(Ehdr) __ehdr_start __attribute__((visibility("hidden")));

int agent_begin_dump(struct agent_file *file)
{
	struct header header = {
		.magic = MAGIC,
		.version = VERSION,
		.size = sizeof(header),
		.machine = __ehdr_start.e_machine,
		.pid = (uint32_t)getpid(),
		.time = op_now(),
	};

	return agent_file_create(file, &header, sizeof(header));
}

/* NULL with errno. */
static char *allocate_record(uint64_t size)
{
	if (size <= UINT32_MAX)
		return malloc(size);
	errno = EOVERFLOW;
	return NULL;
}

int agent_write_load(struct agent_file *file, uint64_t time, uint64_t address, uint64_t size,
		     const char *name)
{
	size_t total = sizeof(struct load) + strlen(name) + 1;
	op_auto_free char *record = allocate_record(total);
	struct load load = {
		.prefix = { CODE_LOAD, (uint32_t)total, time },
		.pid = (uint32_t)getpid(),
		.tid = (uint32_t)gettid(),
		.vma = address,
		.address = address,
		.size = size,
		.index = (uint64_t)file->size, /* it need only be unique */
	};

	if (!record)
		return -1;
	memcpy(mempcpy(record, &load, sizeof(load)), name, total - sizeof(load));
	return agent_file_append(file, record, total);
}

int agent_write_lines(struct agent_file *file, uint64_t address, size_t count,
		      const struct debug_line_info *lines)
{
	uint64_t total = sizeof(struct debug_info);

	for (size_t i = 0; i < count; i++)
		total += sizeof(struct line) + strlen(lines[i].filename ?: "") + 1;
	op_auto_free char *record = allocate_record(total);
	struct debug_info info = { { CODE_DEBUG_INFO, (uint32_t)total, op_now() }, address, count };

	if (!record)
		return -1;
	char *at = mempcpy(record, &info, sizeof(info));

	for (size_t i = 0; i < count; i++) {
		struct line line = { lines[i].vma, .number = lines[i].lineno };

		at = stpcpy(mempcpy(at, &line, sizeof(line)), lines[i].filename ?: "") + 1;
	}
	return agent_file_append(file, record, total);
}
