// SPDX-License-Identifier: GPL-2.0-or-later
/* Names generated code from the perf maps that are still on the machine that recorded it. */
#include <inttypes.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/import/perf_data.h"
#include "libop/jit/scan.h"

#define CLOCK_SLACK (2 * OP_SECOND) /* the times of an import may be estimates */

enum {
	MAX_FUNCTIONS = 1 << 20 /* in one segment */
};

static void scan_free(struct op_jit_scan **scan)
{
	if (*scan)
		op_jit_scan_free(*scan);
	free(*scan);
}

/* Maps outlive their processes, so one may be that of another process with the same ID. */
static const char *refusal(const struct perfdata *perf, const struct op_process *process, int fd,
			   const struct stat *map)
{
	uint64_t boot = op_clock(CLOCK_REALTIME) - op_clock(CLOCK_BOOTTIME);
	const struct stat *input = &perf->import->input->status;
	struct statx birth;

	if (map->st_uid && map->st_uid != geteuid() && map->st_uid != input->st_uid)
		return "it belongs to another user";
	if (op_nanoseconds(map->st_mtim) + CLOCK_SLACK < OP_MAX(process->start_time, boot))
		return "it is older than the process";
	if (S_ISREG(input->st_mode) && !statx(fd, "", AT_EMPTY_PATH, STATX_BTIME, &birth) &&
	    (birth.stx_mask & STATX_BTIME) &&
	    birth.stx_btime.tv_sec > input->st_mtime + (time_t)(CLOCK_SLACK / OP_SECOND))
		return "it was made after the recording";
	return NULL;
}

/* These return -1 without memory. */

static int add_functions(struct perfdata *perf, struct op_jit_scan *scan, uint32_t process)
{
	struct op_catalog *catalog = op_writer_catalog(perf->import->writer);
	struct op_jit_entry entry;

	for (enum op_jit_step step; (step = op_jit_scan_next(scan, &entry)) < OP_JIT_END;) {
		if (step != OP_JIT_ENTRY)
			continue;
		if (op_catalog_count(catalog, OP_JIT_CODE) == MAX_FUNCTIONS) {
			op_import_note(
				perf->import,
				"the perf maps name more than %d functions. The rest were not "
				"read, so some names may be missing or out of date.",
				MAX_FUNCTIONS);
			break;
		}
		if (!op_catalog_add(catalog, OP_JIT_CODE,
				    &(struct op_jit_code){ process, entry.address, entry.size, 0,
							   entry.order, entry.name }))
			return -1;
	}
	return 0;
}

static int read_map(struct perfdata *perf, uint32_t id)
{
	const struct op_process *process =
		op_catalog_process(op_writer_catalog(perf->import->writer), id);
	struct stat status;
	char path[48];

	snprintf(path, sizeof(path), "/tmp/perf-%" PRIu64 ".map", process->pid);
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, O_NOFOLLOW, &status);

	if (fd < 0)
		return 0;
	const char *problem = refusal(perf, process, fd, &status);

	if (problem) {
		op_import_note(perf->import, "%s was not used, as %s.", path, problem);
		return 0;
	}
	OP_GUARD(scan_free) struct op_jit_scan *scan = calloc(1, sizeof(*scan));

	if (!scan)
		return -1;
	scan->fd = fd;
	scan->size = (uint64_t)status.st_size;
	scan->finished = true;
	return add_functions(perf, scan, id);
}

int perfdata_read_perf_maps(struct perfdata *perf)
{
	const struct op_catalog *catalog = op_writer_catalog(perf->import->writer);
	op_auto_map struct op_map pids = { 0 };

	if (!perfdata_names_this_machine(perf))
		return 0;
	for (uint32_t id = 1; id <= op_catalog_count(catalog, OP_IMAGE); id++) {
		const struct op_image *image = op_catalog_image(catalog, id);

		if (image->kind == OP_IMAGE_ANONYMOUS && !op_map_put(&pids, image->pid))
			return -1;
	}
	/* Of the processes that had one ID, the last has written the map. */
	for (uint32_t id = op_catalog_count(catalog, OP_PROCESS); id && pids.len; id--) {
		uint64_t pid = op_catalog_process(catalog, id)->pid;

		if (op_map_find(&pids, pid) && read_map(perf, id))
			return -1;
		op_map_remove(&pids, pid);
	}
	return 0;
}
