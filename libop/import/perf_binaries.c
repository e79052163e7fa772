// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * A mapping's build is known from its own record, or from the table that perf makes at its end. A
 * pipe and an unfinished file have no table. Their binaries can be known only on the machine that
 * recorded them, by their inodes.
 */
#include <elf.h>
#include <sys/utsname.h>

#include "libop/attribute/files.h"
#include "libop/attribute/vdso.h"
#include "libop/base/clock.h"
#include "libop/base/file.h"
#include "libop/image/headers.h"
#include "libop/import/perf_data.h"

#define MISC_BUILD_ID_SIZE (1 << 15)

enum {
	BUILD_ID_SIZE = 20,
	BUILD_ID_ROOM = 24,
	MAX_BUILDS = 1 << 20,
	MAX_DOUBTS = 5,
	DRIFT = 2000, /* perf's clock parts from ours by at most one part in this many */
};

/* NULL without memory. */
static struct perfdata_build *get_build(struct perfdata_binaries *binaries, const char *path)
{
	uint32_t id = op_pool_add(&binaries->paths, path, strlen(path));

	if (id > binaries->builds.len &&
	    !op_vec_extend(&binaries->builds, id - binaries->builds.len))
		return NULL;
	return id ? &binaries->builds.at[id - 1] : NULL;
}

int perfdata_add_build(struct perfdata *perf, const char *path, const char *identity,
		       struct op_error *error)
{
	if (perf->binaries.builds.len >= MAX_BUILDS)
		return perfdata_damaged(perf, "it names more than 1048576 binaries", error);
	struct perfdata_build *build = get_build(&perf->binaries, path);
	const char *kept = op_pool_string(&perf->strings, identity);

	if (!build || !kept)
		return op_fail_memory(error);
	build->repeated |= build->identity != NULL;
	build->identity = !build->repeated || build->identity == kept ? kept : NULL;
	perf->origin.edition++;
	return 0;
}

/* perf did not always state the size, but padded the shorter kinds with zeros. */
static size_t unpadded_size(const uint8_t *id)
{
	size_t size = BUILD_ID_SIZE;

	while (size && !id[size - 1])
		size--;
	return !size ? 0 : size <= 8 ? 8 : size <= 16 ? 16 : BUILD_ID_SIZE;
}

int perfdata_take_build_id(struct perfdata *perf, const struct perfdata_record *record,
			   struct op_error *error)
{
	struct op_cursor in = record->body;
	unsigned mode = perfdata_mode(record);
	struct op_identity identity;

	op_cursor_u32(&in); /* the machine, which matters only for guests */
	const uint8_t *id = op_cursor_take(&in, BUILD_ID_ROOM);
	const char *path = op_cursor_string(&in);

	if (in.failed || mode == PERF_RECORD_MISC_GUEST_KERNEL ||
	    mode == PERF_RECORD_MISC_GUEST_USER)
		return 0;
	size_t size = record->misc & MISC_BUILD_ID_SIZE ? id[BUILD_ID_SIZE] : unpadded_size(id);

	if (size > BUILD_ID_SIZE || !op_identity_from_build_id(&identity, id, size))
		return 0;
	/* perf lists the kernel under the path of its file, if it has found one. */
	if (mode == PERF_RECORD_MISC_KERNEL && op_starts_with(op_base_name(path), "vmlinu"))
		path = PERFDATA_KERNEL_NAME;
	return perfdata_add_build(perf, path, identity.text, error);
}

const char *perfdata_build_of(struct perfdata *perf, const char *path)
{
	const struct perfdata_build *build = get_build(&perf->binaries, path);

	return build ? build->identity : NULL;
}

bool perfdata_cache_path(const struct perfdata *perf, const char *identity, const char *file,
			 char path[PATH_MAX])
{
	const char *digits = identity + strlen(OP_BUILD_ID_PREFIX);

	return perf->import->build_id_cache &&
	       snprintf(path, PATH_MAX, "%s/.build-id/%.2s/%s%s", perf->import->build_id_cache,
			digits, digits + 2, file) < PATH_MAX;
}

/* The files of /proc have no size, and to read some of them is to change them. */
static int open_binary(const char *path)
{
	struct stat status;
	op_auto_close int fd = op_open_regular(AT_FDCWD, path, 0, &status);

	return fd >= 0 && (size_t)status.st_size >= sizeof(Elf32_Ehdr) ? op_take_fd(&fd) : -1;
}

static bool has_code(int fd)
{
	struct op_headers headers;
	Elf64_Phdr header;

	op_headers_open(&headers, fd);
	while (op_headers_next(&headers, &header))
		if (header.p_type == PT_LOAD && header.p_flags & PF_X)
			return header.p_filesz >= header.p_memsz;
	return false;
}

/* Takes over the descriptor. */
static int accept_if(int fd, const char *identity)
{
	if (fd >= 0 && !op_file_has_identity(fd, identity))
		op_close(&fd);
	return fd;
}

bool perfdata_names_this_machine(const struct perfdata *perf)
{
	const struct op_recording *recording = &perf->facts.recording;
	struct utsname system;

	return recording->host && recording->kernel_release && !uname(&system) &&
	       strcmp(recording->host, system.nodename) == 0 &&
	       strcmp(recording->kernel_release, system.release) == 0;
}

/* The latest time by our clock at which the records so far can have been made. */
static uint64_t recorded_by(const struct perfdata *perf)
{
	const struct stat *input = &perf->import->input->status;
	uint64_t time = perf->newest, now = op_clock(CLOCK_REALTIME);

	if (perf->facts.has_clock && perf->delivered)
		return perf->delivered + perf->facts.recording.clock_offset;
	if (S_ISREG(input->st_mode))
		return op_nanoseconds(input->st_mtim);
	/* A pipe may be fed from an old file. perf's clock began at a boot, ours at the latest. */
	return time ? op_add_saturated(now - op_now() + time / DRIFT + 2 * OP_SECOND, time) : now;
}

static int open_by_inode(const struct perfdata *perf, const struct op_region *region)
{
	bool named = perf->facts.recording.host;
	struct stat status;

	if (!region->inode || (named && !perfdata_names_this_machine(perf)))
		return -1;
	op_auto_close int fd = open_binary(region->path);

	if (!op_file_is_mapped(fd, region, recorded_by(perf)) || fstat(fd, &status) ||
	    (!named && status.st_dev != region->device))
		return -1;
	return op_take_fd(&fd);
}

/* perf reads build IDs at its end, by path. So it gives a replaced file the ID of the new one. */
static bool was_replaced(const struct perfdata *perf, const struct op_region *region,
			 const char *identity)
{
	if (!region->inode || !perfdata_names_this_machine(perf))
		return false;
	op_auto_close int fd = accept_if(open_binary(region->path), identity);
	struct stat status;

	return fd >= 0 && !fstat(fd, &status) &&
	       op_nanoseconds(status.st_mtim) <=
		       op_nanoseconds(perf->import->input->status.st_mtim) &&
	       !op_file_is_mapped(fd, region, UINT64_MAX);
}

static const char *file_identity(struct perfdata *perf, const struct op_region *region)
{
	struct perfdata_build *build = get_build(&perf->binaries, region->path);

	if (!build || !build->identity || region->deleted ||
	    (build->repeated && was_replaced(perf, region, build->identity)))
		return NULL;
	build->inode = build->inode ?: region->inode;
	if (region->inode && region->inode != build->inode && perf->binaries.doubts < MAX_DOUBTS) {
		size_t notes = perf->import->notes.len;

		op_import_note(
			perf->import,
			"%s was more than one file while perf recorded, but has one build ID, "
			"so some of its names may be wrong. Record with perf record "
			"--buildid-mmap.",
			region->path);
		perf->binaries.doubts += perf->import->notes.len > notes;
	}
	return build->identity;
}

/* A 64-bit kernel has another vDSO for 32-bit processes. */
static bool is_second_vdso(const struct perfdata *perf, const struct op_region *region)
{
	const char *architecture = perf->facts.recording.architecture;

	return region->start <= UINT32_MAX && (!architecture || strstr(architecture, "64"));
}

const char *perfdata_identity(void *context, const struct op_region *region)
{
	struct perfdata *perf = context;

	if (region->build_id)
		return region->build_id;
	if (region->kind == OP_IMAGE_VDSO)
		return perfdata_build_of(perf,
					 is_second_vdso(perf, region) ? "[vdso32]" : "[vdso]");
	return file_identity(perf, region);
}

/* The cache comes first, since a file can be changed and keep its build ID. */
static int open_by_identity(const struct perfdata *perf, const struct op_region *region,
			    const char *identity)
{
	static const char *const cached[] = { "/elf", "/vdso", "" };
	const struct op_search *search = perf->import->search;
	const char *found;
	char path[PATH_MAX];
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < OP_COUNT(cached); i++)
		if (perfdata_cache_path(perf, identity, cached[i], path))
			fd = accept_if(open_binary(path), identity);
	if (fd < 0)
		fd = accept_if(region->kind == OP_IMAGE_VDSO ? op_vdso_open_own()
							     : open_binary(region->path),
			       identity);
	for (size_t i = 0;
	     fd < 0 && search && (found = op_search_named(search, op_base_name(region->path), i));
	     i++) {
		fd = accept_if(open_binary(found), identity);
		/* A debug file has the build ID too, but not the code. */
		if (fd >= 0 && !has_code(fd))
			op_close(&fd);
	}
	return fd;
}

int perfdata_open_binary(void *context, const struct op_region *region)
{
	struct perfdata *perf = context;
	const char *identity = perfdata_identity(perf, region);

	if (identity)
		return open_by_identity(perf, region, identity);
	if (region->kind == OP_IMAGE_VDSO)
		return perfdata_kernel_is_running(perf) ? op_vdso_open(region) : -1;
	return open_by_inode(perf, region);
}
