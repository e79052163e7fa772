// SPDX-License-Identifier: GPL-2.0-or-later
#include "libop/event/pmu.h"

#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "libop/base/file.h"

static struct op_pmu *known;

const char *op_pmu_dir(void)
{
	return secure_getenv("OPRISM_PMU_DIR") ?: "/sys/bus/event_source/devices";
}

int op_pmu_read(const struct op_pmu *pmu, const char *folder, const char *name, char *line,
		size_t size)
{
	char path[PATH_MAX];

	*line = '\0';
	if (snprintf(path, sizeof(path), "%s/%s/%s", pmu->path, folder, name) >= PATH_MAX)
		return -1;
	return op_read_line(AT_FDCWD, path, line, size);
}

void op_pmu_list(const struct op_pmu *pmu, const char *folder, struct op_list *names)
{
	op_auto_close int dir = open(pmu->path, O_PATH | O_CLOEXEC);
	op_auto_list struct op_list files = { 0 };

	op_list_dir(dir, folder, &files);
	op_vec_each(file, &files)
		if (!strchr(*file, '.'))
			op_list_add(names, *file);
}

/* A core PMU is called "cpu" or has a file "cpus". One for a whole package has "cpumask". */
static int describe(struct op_pmu *pmu)
{
	struct op_error error;
	char line[4096];
	uint64_t type;

	if (op_pmu_read(pmu, ".", "type", line, sizeof(line)) ||
	    !op_parse_number(line, UINT32_MAX, &type))
		return -1;
	pmu->perf_type = (uint32_t)type;
	if (!op_pmu_read(pmu, ".", "cpus", line, sizeof(line)))
		pmu->is_core = true;
	else if (op_pmu_read(pmu, ".", "cpumask", line, sizeof(line)))
		pmu->is_core = strcmp(pmu->name, "cpu") == 0;
	return op_cpus_parse(&pmu->cpus, line, &error);
}

const struct op_pmu *op_pmu_find(const char *name)
{
	char path[PATH_MAX];
	struct op_pmu *pmu;

	if (!*name || *name == '.' ||
	    snprintf(path, sizeof(path), "%s/%s", op_pmu_dir(), name) >= PATH_MAX)
		return NULL;
	for (pmu = known; pmu; pmu = pmu->next)
		if (strcmp(pmu->path, path) == 0)
			return pmu;
	pmu = calloc(1, sizeof(*pmu));
	if (!pmu)
		return NULL;
	pmu->path = strdup(path);
	pmu->name = pmu->path ? strrchr(pmu->path, '/') + 1 : NULL;
	if (!pmu->path || describe(pmu)) {
		op_vec_free(&pmu->cpus);
		free(pmu->path);
		free(pmu);
		return NULL;
	}
	pmu->next = known;
	known = pmu;
	return pmu;
}

struct op_core_pmus op_pmu_cores(void)
{
	const struct op_pmu *pmu = op_pmu_find("cpu");
	op_auto_list struct op_list names = { 0 };
	struct op_core_pmus cores = { 0 };

	if (pmu) /* the common case, which spares a look at a server's hundred other PMUs */
		return (struct op_core_pmus){ { pmu }, 1 };
	op_list_dir(AT_FDCWD, op_pmu_dir(), &names);
	op_vec_each(name, &names) {
		pmu = op_pmu_find(*name);
		if (pmu && pmu->is_core && pmu->cpus.len && cores.len < OP_MAX_CORE_TYPES)
			cores.at[cores.len++] = pmu;
	}
	return cores;
}

struct op_event_code op_pmu_code(const struct op_pmu *pmu)
{
	bool bound = pmu->cpus.len && (!pmu->is_core || op_pmu_cores().len > 1);

	return (struct op_event_code){ .perf_type = pmu->perf_type,
				       .pmu = bound ? pmu->name : NULL,
				       .cpus = bound ? &pmu->cpus : NULL };
}

static uint64_t *config_named(struct op_event_code *code, const char *name)
{
	static const char *const names[] = { "config", "config1", "config2" };

	for (size_t i = 0; i < OP_COUNT(names); i++)
		if (strcmp(name, names[i]) == 0)
			return &code->config[i];
	return NULL;
}

static int fail_unknown_term(const struct op_pmu *pmu, const char *term, struct op_error *error)
{
	op_auto_list struct op_list terms = { 0 };
	char text[512];

	op_pmu_list(pmu, "format", &terms);
	return op_fail(error, ENOENT, "the PMU %s has no event or term \"%s\"; its terms are: %s",
		       pmu->name, term,
		       terms.len ? op_list_join(&terms, text, sizeof(text)) : "config");
}

int op_pmu_set_term(const struct op_pmu *pmu, const char *term, uint64_t value,
		    struct op_event_code *code, struct op_error *error)
{
	uint64_t *config = config_named(code, term), left = value;
	struct op_cpus bits = { 0 }; /* "config:0-7,32-35" lists bits as others list CPUs */
	char line[256], *ranges = line;

	if (config) {
		*config = value;
		return 0;
	}
	if (op_pmu_read(pmu, "format", term, line, sizeof(line)))
		return fail_unknown_term(pmu, term, error);
	config = config_named(code, strsep(&ranges, ":"));
	bool usable = config && ranges && !op_cpus_parse(&bits, ranges, error);

	for (size_t i = 0; usable && i < bits.len; i++, left >>= 1) {
		usable = bits.at[i] < 64;
		if (usable)
			*config = (*config & ~(UINT64_C(1) << bits.at[i])) | (left & 1)
										     << bits.at[i];
	}
	op_vec_free(&bits);
	if (!usable)
		return op_fail(error, EINVAL,
			       "the term %s of the PMU %s has a format that is not supported", term,
			       pmu->name);
	if (left)
		return op_fail(error, EINVAL, "0x%" PRIx64 " is too large for the term %s", value,
			       term);
	return 0;
}

static int apply_term(const struct op_pmu *pmu, char *text, struct op_event_code *code,
		      struct op_error *error)
{
	const char *term = strsep(&text, "=");
	uint64_t value = 1;

	if (text && !op_parse_number(text, UINT64_MAX, &value))
		return op_fail(error, EINVAL, "the term %s needs a number, not \"%s\"", term, text);
	return op_pmu_set_term(pmu, term, value, code, error);
}

/* In an alias, "TERM=?" marks a value that the user has to give among `terms`. */
static int apply_alias(const struct op_pmu *pmu, char *alias, const char *terms,
		       struct op_event_code *code, struct op_error *error)
{
	for (char *term; (term = strsep(&alias, ","));) {
		if (op_ends_with(term, "=?")) {
			term[strlen(term) - 1] = '\0';
			if (!strstr(terms, term))
				return op_fail(error, EINVAL, "it needs the term %sVALUE", term);
		} else if (!op_starts_with(term, "period=") && apply_term(pmu, term, code, error)) {
			return -1;
		}
	}
	return 0;
}

int op_pmu_apply(const struct op_pmu *pmu, const char *terms, struct op_event_code *code,
		 struct op_error *error)
{
	op_auto_list struct op_list words = { 0 };
	char alias[512];

	if (op_list_split(&words, terms))
		return op_fail_memory(error);
	if (!words.len)
		return op_fail(error, EINVAL, "it needs a name or terms between the slashes");
	op_vec_each(word, &words) {
		bool is_alias = !strpbrk(*word, "=.") &&
				!op_pmu_read(pmu, "events", *word, alias, sizeof(alias));

		if (is_alias ? apply_alias(pmu, alias, terms, code, error)
			     : apply_term(pmu, *word, code, error))
			return -1;
	}
	return 0;
}
