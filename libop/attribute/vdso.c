// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/attribute/vdso.h"

#include <elf.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>

#include "libop/base/file.h"
#include "libop/base/proc.h"
#include "libop/image/identity.h"

enum {
	MAX_VDSO_SIZE = 64 * 1024
};

static int file_of(const void *bytes, size_t size)
{
	op_auto_close int fd = memfd_create("vdso", MFD_CLOEXEC);

	return fd < 0 || op_write_all(fd, bytes, size) ? -1 : op_take_fd(&fd);
}

/* The section headers come last. The result is -1 if the region is too small to be this image. */
static int open_ours(uint64_t room)
{
	const Elf64_Ehdr *image = (const void *)getauxval(AT_SYSINFO_EHDR); /* NOLINT(*-to-ptr) */
	uint64_t size = image ? image->e_shoff + (uint64_t)image->e_shnum * image->e_shentsize : 0;

	return size && size <= room ? file_of(image, size) : -1;
}

/* All 64-bit processes share one image, and no other process has such high addresses. */
static bool is_wide(const struct op_region *region)
{
	return region->start > UINT32_MAX;
}

int op_vdso_open_own(void)
{
	return open_ours(UINT64_MAX);
}

int op_vdso_open(const struct op_region *region)
{
	return is_wide(region) ? open_ours(region->end - region->start) : -1;
}

static int open_theirs(const struct op_region *region, uint32_t pid)
{
	uint64_t size = region->end - region->start;
	op_auto_free uint8_t *image =
		size >= EI_NIDENT && size <= MAX_VDSO_SIZE ? malloc(size) : NULL;
	op_auto_close int proc = op_proc_open(pid);

	if (!image || op_proc_read_memory(proc, region->start, image, size) ||
	    memcmp(image, ELFMAG, SELFMAG) != 0 || image[EI_CLASS] != ELFCLASS32)
		return -1;
	return file_of(image, size);
}

static int keep_image(struct op_keeper *keeper, int fd, bool ours, struct op_identity *identity)
{
	op_auto_close int image = fd;

	if (image < 0 || !op_identity_from_file(identity, image) ||
	    !op_keeper_wants(keeper, identity->text))
		return 0;
	/* What came from a process's memory is not known to be public. */
	return op_keeper_add(keeper, identity->text, ours ? NULL : "[vdso]", op_take_fd(&image));
}

int op_vdso_keep(struct op_keeper *keeper, struct op_region *region, uint32_t pid)
{
	bool wide = is_wide(region);
	struct op_identity own = { "" }, other = { "" };

	if (region->identity && !op_keeper_wants(keeper, region->identity))
		return 0;
	/* Ours goes first in any case, so that a process cannot pass off a forgery as it. */
	if (keep_image(keeper, open_ours(wide ? region->end - region->start : UINT64_MAX), true,
		       &own) ||
	    (!wide && keep_image(keeper, open_theirs(region, pid), false, &other)))
		return -1;
	if (!region->identity)
		region->identity = strdup(wide ? own.text : other.text);
	return region->identity ? 0 : -1;
}
