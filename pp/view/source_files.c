// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/view/source_files.h"

#include <fnmatch.h>
#include <string.h>

#include "libop/base/clock.h"
#include "libop/base/file.h"

/* libiberty has this, but installs no header for it. */
void *md5_buffer(const char *buffer, size_t size, void *digest);

void pp_source_search_free(struct pp_source_search *search)
{
	op_list_free(&search->dirs);
	op_list_free(&search->base_dirs);
	op_list_free(&search->include);
	op_list_free(&search->exclude);
}

/* Whether a glob matches a run of the path's components. */
static bool any_matches(const struct op_list *globs, const char *path)
{
	op_vec_each(glob, globs) {
		for (const char *tail = path; *tail; tail++)
			if ((tail == path || tail[-1] == '/') &&
			    fnmatch(*glob, tail, FNM_LEADING_DIR) == 0)
				return true;
	}
	return false;
}

bool pp_source_is_wanted(const struct pp_source_search *search, const char *path)
{
	return (!search->include.len || any_matches(&search->include, path)) &&
	       !any_matches(&search->exclude, path);
}

/* `dir` is NULL for a path that stands alone. */
static int open_in(struct pp_source *source, const char *dir, const char *path)
{
	struct stat status;

	if (snprintf(source->path, sizeof(source->path), "%s%s%s", dir ?: "",
		     dir && *path != '/' ? "/" : "", path) >= (int)sizeof(source->path)) {
		errno = ENAMETOOLONG;
		return -1;
	}
	int fd = op_open_regular(AT_FDCWD, source->path, 0, &status);

	if (fd >= 0)
		source->modified = status.st_mtim;
	return fd;
}

static int open_in_any(struct pp_source *source, const struct op_list *dirs, const char *path)
{
	int fd = -1;

	for (size_t i = 0; fd < 0 && i < dirs->len; i++)
		fd = open_in(source, dirs->at[i], path);
	return fd;
}

/* What follows the directory `base` in the path, or NULL if it lies elsewhere. */
static const char *below(const char *path, const char *base)
{
	size_t length = strlen(base);

	while (length && base[length - 1] == '/')
		length--;
	return strncmp(path, base, length) == 0 && path[length] == '/' ? path + length : NULL;
}

/* A binary can name any file as its source. The descriptor tells where links have led. */
static int confine(int fd, const struct pp_source_search *search)
{
	char link[64], file[PATH_MAX], real[PATH_MAX];

	if (!search->confined)
		return fd;
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	op_vec_each(dir, &search->dirs)
		if (realpath(link, file) && realpath(*dir, real) && below(file, real))
			return fd;
	op_close(&fd);
	errno = ENOENT;
	return -1;
}

static int open_source(struct pp_source *source, const struct pp_source_search *search,
		       const char *path)
{
	char rooted[PATH_MAX];
	int fd = -1;

	op_vec_each(base, &search->base_dirs)
		if (fd < 0 && below(path, *base))
			fd = open_in_any(source, &search->dirs, below(path, *base));
	if (fd < 0 && *path != '/')
		fd = open_in_any(source, &search->dirs, path);
	if (fd < 0 && search->root && op_path_below(rooted, search->root, path))
		fd = open_in(source, NULL, rooted);
	if (fd < 0)
		fd = confine(open_in(source, NULL, path), search);
	int reason = errno;

	for (const char *tail = strchr(path, '/'); fd < 0 && tail; tail = strchr(tail + 1, '/')) {
		fd = open_in_any(source, &search->dirs, tail);
		source->guessed = tail != path;
	}
	errno = reason;
	return fd;
}

/* -1 with errno on failure. */
static int read_lines(struct pp_source *source, int fd)
{
	const struct op_buf *text = &source->text;

	if (fd < 0 || op_read_rest(fd, PP_MAX_SOURCE_SIZE, &source->text))
		return -1;
	for (size_t at = 0; at < text->len;) {
		const uint8_t *end = memchr(text->data + at, '\n', text->len - at);

		if (op_vec_push(&source->starts, (uint32_t)at))
			return -1;
		at = end ? (size_t)(end - text->data) + 1 : text->len;
	}
	return 0;
}

bool pp_source_read(struct pp_source *source, const struct pp_source_search *search,
		    const char *path)
{
	op_auto_close int fd = confine(open_source(source, search, path), search);

	if (read_lines(source, fd)) {
		const char *hint = errno == ENOENT   ? "Say where it is with --search-dirs."
				   : errno == EFBIG  ? "It is larger than the limit of 64 MiB."
				   : errno == EINVAL ? "It is not a regular file."
						     : strerror(errno);

		op_warn(PP_WARNING "unable to open for reading: %s\n\t%s", path, hint);
		return false;
	}
	if (source->guessed)
		op_warn("note: %s is shown for %s.", source->path, path);
	return true;
}

void pp_source_free(struct pp_source *source)
{
	op_buf_free(&source->text);
	op_vec_free(&source->starts);
}

const char *pp_source_line(const struct pp_source *source, uint64_t line, size_t *size)
{
	const char *text = (const char *)source->text.data;
	size_t start = source->starts.at[line - 1];
	size_t end = line < source->starts.len ? source->starts.at[line] : source->text.len;

	*size = end - start - (text[end - 1] == '\n');
	return text + start;
}

static bool has_checksum(const struct pp_source *source, const uint8_t *checksum)
{
	uint32_t digest[OP_CHECKSUM_SIZE / sizeof(uint32_t)];

	md5_buffer(source->text.len ? (const char *)source->text.data : "", source->text.len,
		   digest);
	return memcmp(digest, checksum, sizeof(digest)) == 0;
}

void pp_source_check(struct pp_source *source, const uint8_t *checksum,
		     const struct pp_image *image)
{
	if (source->changed || source->checked == image)
		return;
	source->checked = image;
	source->changed =
		checksum ? !has_checksum(source, checksum)
			 : op_nanoseconds(source->modified) > op_nanoseconds(image->modified);
	if (source->changed)
		op_warn(PP_WARNING
			"%s %s %s, so samples may stand beside the wrong lines. Name the "
			"sources of that build with --base-dirs and --search-dirs.",
			source->path,
			checksum ? "has changed since it was compiled into" : "is newer than",
			image->name);
}

void pp_source_check_line(struct pp_source *source, uint64_t line)
{
	if (source->too_short || line <= source->starts.len)
		return;
	source->too_short = true;
	op_warn(PP_WARNING "%s has %zu lines, and samples beyond them: it is not the text that was "
			   "compiled.",
		source->path, source->starts.len);
}

/* Opens the directory of a path below `top`, creating it if need be. -1 with errno on failure. */
static int open_parent(const char *top, char *path)
{
	if (op_make_dirs(top, 0777))
		return -1;
	int dir = open(top, O_PATH | O_DIRECTORY | O_CLOEXEC);

	for (char *slash; dir >= 0 && (slash = strchr(path, '/')); path = slash + 1) {
		op_auto_close int parent = op_take_fd(&dir);

		if (op_starts_with(path, "../"))
			path[0] = path[1] = '_';
		*slash = '\0';
		if (!mkdirat(parent, path, 0777) || errno == EEXIST)
			dir = openat(parent, path, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
		*slash = '/';
	}
	return dir;
}

static bool is_annotated_copy(int dir, const char *name)
{
	char tail[64 * 1024];
	struct stat status;
	op_auto_close int fd = op_open_regular(dir, name, O_NOFOLLOW, &status);

	if (fd < 0)
		return false;
	size_t size = OP_MIN((size_t)status.st_size, sizeof(tail));

	return !op_read_at(fd, tail, size, (size_t)status.st_size - size) &&
	       memmem(tail, size, PP_BANNER_MARK, strlen(PP_BANNER_MARK));
}

int pp_copy_create(struct pp_copy *copy, const char *dir, const char *path, struct op_error *error)
{
	path += strspn(path, "/");
	if (snprintf(copy->path, sizeof(copy->path), "%s/%s", dir, path) >= (int)sizeof(copy->path))
		return op_fail(error, ENAMETOOLONG, "the path of the copy of %s is too long", path);
	op_auto_close int parent = open_parent(dir, copy->path + strlen(dir) + 1);
	const char *name = op_base_name(copy->path);

	if (parent < 0)
		return op_fail_errno(error, "cannot create %s", copy->path);
	if (is_annotated_copy(parent, name) && unlinkat(parent, name, 0))
		return op_fail_errno(error, "cannot replace %s", copy->path);
	op_auto_close int fd = openat(parent, name, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);

	if (fd < 0 && errno == EEXIST)
		return op_fail(error, EEXIST,
			       "will not overwrite %s, which is not an annotated copy; choose "
			       "another --output-dir",
			       copy->path);
	copy->out = fd < 0 ? NULL : fdopen(fd, "w");
	if (!copy->out)
		return op_fail_errno(error, "cannot create %s", copy->path);
	op_take_fd(&fd);
	copy->dir = op_take_fd(&parent);
	return 0;
}

int pp_copy_finish(struct pp_copy *copy, struct op_error *error)
{
	op_auto_close int dir = copy->dir;
	bool failed = ferror(copy->out);

	if (!fclose(copy->out) && !failed)
		return 0;
	op_error_set_errno(error, "cannot write %s", copy->path);
	unlinkat(dir, op_base_name(copy->path), 0);
	return -1;
}
