// SPDX-License-Identifier: GPL-2.0-or-later
#include "daemon/source/bpf.h"

#include <string.h>

#include "config.h"

#define VERSION(major, minor, patch) ((major)*1000000UL + (minor)*1000UL + (patch))

static unsigned long parse_version(const char *text)
{
	unsigned long version = 0;
	char *end;

	for (int part = 0; part < 3; part++, text = end + (*end == '.')) {
		unsigned long number = strtoul(text, &end, 10);

		version = version * 1000 + OP_MIN(number, 999UL);
	}
	return version;
}

int op_bpf_check_kernel(const struct utsname *system, struct op_error *error)
{
	/* Debian's release stays at x.y.0, and its true version is in the other field. */
	const char *debian = strstr(system->version, "Debian ");
	unsigned long version = parse_version(system->release);
	unsigned long named = debian ? parse_version(debian + strlen("Debian ")) : 0;

	if (named / 1000 == version / 1000)
		version = named;
	if (version < VERSION(6, 1, 0))
		return op_fail(error, ENOTSUP, "it needs Linux 6.1, and this is %s",
			       system->release);
	/* In these, bpf_probe_read_user() takes a lock that the interrupted code may hold. */
	if (version < VERSION(6, 1, 36) ||
	    (version >= VERSION(6, 2, 0) && version < VERSION(6, 3, 10)))
		return op_fail(error, ENOTSUP,
			       "it can freeze Linux %s (6.1.36 and 6.3.10 have the fix)",
			       system->release);
	return 0;
}

#ifdef HAVE_BPF

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>

__asm__(".pushsection .rodata\n.balign 8\n"
	"op_bpf_object: .incbin \"obj/kernel/bpf/unwinder.bpf\"\n"
	"op_bpf_object_end:\n.popsection");
extern const char op_bpf_object[], op_bpf_object_end[];

static bool is_privileged(void)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[2] = { 0 };
	const uint64_t needed = 1ULL << CAP_BPF | 1ULL << CAP_PERFMON;

	syscall(SYS_capget, &header, sets);
	uint64_t held = sets[0].effective | (uint64_t)sets[1].effective << 32;

	return held >> CAP_SYS_ADMIN & 1 || (held & needed) == needed;
}

static struct bpf_map *map_named(const struct op_bpf *bpf, const char *name)
{
	return bpf_object__find_map_by_name(bpf->object, name);
}

/* This function returns 0, or a negative errno as libbpf's do. */
static int configure(const struct op_bpf *bpf, const struct op_bpf_config *config)
{
	static const char *const by_cpu[] = { "allowances", "quiet", "urgent" };
	int result = bpf_map__set_max_entries(map_named(bpf, "cells"), (uint32_t)config->cells);

	for (size_t i = 0; i < OP_COUNT(by_cpu); i++)
		result = result
				 ?: bpf_map__set_max_entries(map_named(bpf, by_cpu[i]),
							     (uint32_t)config->cpus);
	return result
		       ?: bpf_map__set_initial_value(map_named(bpf, ".rodata"), &config->settings,
						     sizeof(config->settings));
}

static void *share(const struct op_bpf *bpf, const char *name, size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED,
			    bpf_map__fd(map_named(bpf, name)), 0);

	if (memory == MAP_FAILED)
		return NULL;
	madvise(memory, size, MADV_DONTFORK);
	return memory;
}

static int load(struct op_bpf *bpf, const struct op_bpf_config *config, struct op_error *error)
{
	bpf->object = bpf_object__open_mem(op_bpf_object,
					   (size_t)(op_bpf_object_end - op_bpf_object), NULL);
	int result = bpf->object ? configure(bpf, config) ?: bpf_object__load(bpf->object) : -errno;

	if (result)
		return op_fail(error, EIO,
			       "the kernel did not take it: %s (OPRISM_BPF_LOG=1 shows more)",
			       strerror(-result));
	bpf->program = bpf_program__fd(bpf_object__next_program(bpf->object, NULL));
	bpf->quiet = bpf_map__fd(map_named(bpf, "quiet"));
	bpf->urgent = bpf_map__fd(map_named(bpf, "urgent"));
	bpf->cpus = config->cpus;
	bpf->tables = (struct op_table_memory){
		share(bpf, "cells", config->cells * sizeof(union op_cell)), config->cells,
		share(bpf, "spaces", OP_BPF_SPACES * sizeof(struct op_bpf_space))
	};
	bpf->allowances = share(bpf, "allowances", config->cpus * sizeof(*bpf->allowances));
	if (!bpf->tables.cells || !bpf->tables.spaces || !bpf->allowances)
		return op_fail_errno(error, "its tables cannot be mapped");
	return 0;
}

int op_bpf_open(struct op_bpf *bpf, const struct op_bpf_config *config, struct op_error *error)
{
	struct utsname system;

	uname(&system);
	if (!is_privileged())
		return op_fail(error, EPERM, "it needs root, or CAP_BPF and CAP_PERFMON");
	if (op_bpf_check_kernel(&system, error))
		return -1;
	if (access("/sys/kernel/btf/vmlinux", R_OK))
		return op_fail(error, ENOTSUP, "there is no /sys/kernel/btf/vmlinux");
	if (!getenv("OPRISM_BPF_LOG"))
		libbpf_set_print(NULL);
	if (!load(bpf, config, error))
		return 0;
	op_bpf_close(bpf);
	return -1;
}

int op_bpf_set_output(const struct op_bpf *bpf, bool urgent, uint32_t cpu, int event)
{
	return bpf_map_update_elem(urgent ? bpf->urgent : bpf->quiet, &cpu, &event, BPF_ANY) ? -1
											     : 0;
}

void op_bpf_close(struct op_bpf *bpf)
{
	if (bpf->tables.cells)
		munmap(bpf->tables.cells, bpf->tables.capacity * sizeof(union op_cell));
	if (bpf->tables.spaces)
		munmap(bpf->tables.spaces, OP_BPF_SPACES * sizeof(struct op_bpf_space));
	if (bpf->allowances)
		munmap(bpf->allowances, bpf->cpus * sizeof(*bpf->allowances));
	bpf_object__close(bpf->object);
	*bpf = (struct op_bpf){ 0 };
}

#else

int op_bpf_open(struct op_bpf *bpf, const struct op_bpf_config *config, struct op_error *error)
{
	(void)bpf, (void)config;
	return op_fail(error, ENOSYS,
		       "this build lacks it (it needs x86-64, clang and libbpf-dev)");
}

int op_bpf_set_output(const struct op_bpf *bpf, bool urgent, uint32_t cpu, int event)
{
	(void)bpf, (void)urgent, (void)cpu, (void)event;
	errno = ENOSYS;
	return -1;
}

void op_bpf_close(struct op_bpf *bpf)
{
	(void)bpf;
}

#endif
