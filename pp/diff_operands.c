// SPDX-License-Identifier: GPL-2.0-or-later
#include "pp/diff_operands.h"

#include <string.h>
#include <sys/stat.h>

#include "libop/store/session.h"
#include "pp/model/sessions.h"

static bool holds(const char *dir, const char *below, const char *name)
{
	char path[PATH_MAX];

	return snprintf(path, sizeof(path), "%s/%s/%s", dir, below, name) < PATH_MAX &&
	       access(path, F_OK) == 0;
}

static bool is_session_name(const struct pp_request *request, const char *word)
{
	op_auto_free char *usual = pp_default_session_dir(OP_SYSTEM_SESSION_DIR);
	const char *dir = request->session_dir ?: usual;

	return *word != '.' && !strchr(word, '/') && dir && holds(dir, "samples", word);
}

static int add_term(struct pp_request *request, const char *start, const char *word,
		    struct op_error *error)
{
	op_auto_buf struct op_buf term = { 0 };

	op_buf_printf(&term, "%s%s", start, word);
	const char *text = op_buf_text(&term);

	return term.failed ? op_fail_memory(error) : pp_spec_add(&request->spec, text, error);
}

static int select_recording(struct pp_request *request, const char *word, struct op_error *error)
{
	char dir[PATH_MAX];

	if (pp_tag_of(word) != PP_TAG_NONE)
		return pp_spec_add(&request->spec, word, error);
	if (is_session_name(request, word))
		return add_term(request, "session:", word, error);
	if (holds(word, OP_SYSTEM_SESSION_DIR, "samples"))
		return add_term(request, "archive:", word, error);
	if (holds(word, ".", "samples"))
		return pp_option_path(&request->session_dir, "--diff", word, error);
	if (holds(word, OP_LOCAL_SESSION_DIR, "samples") &&
	    op_path_below(dir, word, OP_LOCAL_SESSION_DIR))
		return pp_option_path(&request->session_dir, "--diff", dir, error);
	if (!holds(word, ".", ".") && access(word, F_OK) == 0)
		return op_fail(error, EINVAL,
			       "%s is a file, but --diff compares sessions, session directories or "
			       "archives. opimport makes one from perf.data",
			       word);
	return add_term(request,
			*word != '/' && holds(word, ".", ".") ? "session:./" : "session:", word,
			error);
}

static bool is_program(const char *word)
{
	struct stat status;

	return !stat(word, &status) && S_ISREG(status.st_mode) && (status.st_mode & 0111);
}

static bool may_name_a_recording(const struct pp_request *request, const char *term)
{
	enum pp_tag tag = pp_tag_of(term);

	return tag == PP_TAG_SESSION || tag == PP_TAG_ARCHIVE ||
	       (tag == PP_TAG_NONE && (!is_program(term) || is_session_name(request, term)));
}

int pp_select_diff_operands(struct pp_command *command, bool old, struct op_error *error)
{
	const char *operands[] = { "session:previous", "session:" OP_CURRENT_SESSION };
	size_t count = 0, candidates = 0, archives = 0;

	op_vec_each(term, &command->terms) {
		candidates += may_name_a_recording(&command->request, *term);
		archives += pp_tag_of(*term) == PP_TAG_ARCHIVE;
	}
	/* One archive holds both, unless just one other recording is named. */
	bool in_archive = archives == 1 && candidates != 2;

	op_vec_each(term, &command->terms) {
		if (count < OP_COUNT(operands) && may_name_a_recording(&command->request, *term) &&
		    !(in_archive && pp_tag_of(*term) == PP_TAG_ARCHIVE))
			operands[count++] = *term;
		else if (pp_spec_add(&command->request.spec, *term, error))
			return -1;
	}
	if (count == 1)
		return op_fail(
			error, EINVAL,
			"--diff needs two recordings, OLD and NEW; with none it compares the "
			"previous session with the current one. Select an image with image:");
	return select_recording(&command->request, operands[!old], error);
}
