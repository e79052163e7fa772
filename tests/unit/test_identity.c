// SPDX-License-Identifier: GPL-2.0-or-later
#include "tests/unit/harness.h"

#include <elf.h>

#include "libop/image/identity.h"

#define KNOWN_ID "build-id:0123456789abcdef"

static void align(struct op_buf *out, size_t alignment)
{
	op_buf_le(out, 0, -out->len % alignment);
}

static void add_note(struct op_buf *out, const char *name, uint32_t type, const char *contents,
		     size_t alignment)
{
	op_buf_le(out, strlen(name) + 1, 4);
	op_buf_le(out, strlen(contents), 4);
	op_buf_le(out, type, 4);
	op_buf_put(out, name, strlen(name) + 1);
	align(out, alignment);
	op_buf_put(out, contents, strlen(contents));
	align(out, alignment);
}

/* The build ID follows a note of the same type from another owner, and another note of GNU's. */
static void add_notes(struct op_buf *out, size_t alignment)
{
	add_note(out, "Linux", NT_GNU_BUILD_ID, "odd", alignment);
	add_note(out, "GNU", NT_GNU_ABI_TAG, "four", alignment);
	add_note(out, "GNU", NT_GNU_BUILD_ID, "\x01\x23\x45\x67\x89\xab\xcd\xef", alignment);
}

#define ADD_HEADERS(out, bits, notes_size)                                                         \
	do {                                                                                       \
		Elf##bits##_Ehdr elf = { .e_ident = ELFMAG,                                        \
					 .e_phoff = sizeof(elf),                                   \
					 .e_phnum = 2 };                                           \
		Elf##bits##_Phdr parts[2] = { { .p_type = PT_LOAD }, { .p_type = PT_NOTE } };      \
                                                                                                   \
		elf.e_ident[EI_CLASS] = ELFCLASS##bits;                                            \
		parts[1].p_offset = sizeof(elf) + sizeof(parts);                                   \
		parts[1].p_filesz = (uint32_t)(notes_size);                                        \
		op_buf_put(out, &elf, sizeof(elf));                                                \
		op_buf_put(out, parts, sizeof(parts));                                             \
	} while (0)

static struct op_buf make_elf(bool wide, size_t alignment)
{
	op_auto_buf struct op_buf notes = { 0 };
	struct op_buf file = { 0 };

	add_notes(&notes, alignment);
	if (wide)
		ADD_HEADERS(&file, 64, notes.len);
	else
		ADD_HEADERS(&file, 32, notes.len);
	op_buf_put(&file, notes.data, notes.len);
	return file;
}

static struct op_identity identify(const void *bytes, size_t size)
{
	struct op_identity identity;

	put_file("image", bytes, size);
	op_auto_close int fd = open("image", O_RDONLY | O_CLOEXEC);

	require(op_identity_from_file(&identity, fd));
	return identity;
}

TEST(notes_give_the_whole_build_id_or_nothing)
{
	for (size_t alignment = 4; alignment <= 8; alignment += 4) {
		op_auto_buf struct op_buf notes = { 0 };
		struct op_identity identity;

		add_notes(&notes, alignment);
		for (size_t size = 0; size <= notes.len; size++) {
			bool found = op_identity_from_notes(&identity, notes.data, size, alignment);

			assert_int_equal(found, size == notes.len);
			assert_string_equal(identity.text, found ? KNOWN_ID : "");
		}
	}
}

TEST(build_ids_have_1_to_64_bytes)
{
	const uint8_t id[OP_MAX_BUILD_ID + 1] = { 0 };
	struct op_identity identity;

	assert_true(op_identity_from_build_id(&identity, id, OP_MAX_BUILD_ID));
	assert_int_equal(strlen(identity.text), 9 + 128);
	assert_false(op_identity_from_build_id(&identity, id, sizeof(id)));
	assert_false(op_identity_from_build_id(&identity, id, 0));
	assert_string_equal(identity.text, "");
}

TEST(both_classes_and_alignments_are_read)
{
	for (int variant = 0; variant < 4; variant++) {
		op_auto_buf struct op_buf file = make_elf(variant & 1, variant & 2 ? 8 : 4);
		struct op_identity identity = identify(file.data, file.len);

		assert_string_equal(identity.text, KNOWN_ID);
	}
}

TEST(other_files_are_known_by_size_and_checksums)
{
	/* The customary check values of CRC-32 and Adler-32. */
	struct op_identity digits = identify("123456789", 9), empty = identify("", 0);

	assert_string_equal(digits.text, "content:0000000000000009cbf43926091e01de");
	assert_string_equal(empty.text, "content:00000000000000000000000000000001");
}

TEST(a_huge_file_is_known_by_its_ends)
{
	const off_t size = (off_t)1 << 32;
	op_auto_close int fd = open("sparse", O_RDWR | O_CREAT | O_CLOEXEC, 0600);
	struct op_identity before, middle, end;

	require(!ftruncate(fd, size) && op_identity_from_file(&before, fd));
	require(pwrite(fd, "x", 1, size / 2) == 1 && op_identity_from_file(&middle, fd));
	require(pwrite(fd, "x", 1, size - 1) == 1 && op_identity_from_file(&end, fd));
	assert_string_equal(before.text, middle.text);
	assert_string_not_equal(before.text, end.text);
}

TEST(mutated_files_always_get_a_well_formed_identity)
{
	size_t by_content = 0, rounds = 4000;

	for (size_t round = 0; round < rounds; round++) {
		op_auto_buf struct op_buf file = make_elf(round & 1, 4);

		for (uint64_t n = below(6); n; n--)
			file.data[below(file.len)] = below(2) ? 0xff : (uint8_t)below(256);
		struct op_identity identity =
			identify(file.data, below(8) ? file.len : below(file.len));
		const char *digits = strchr(identity.text, ':');

		require(digits && digits[1]);
		assert_int_equal(strspn(digits + 1, "0123456789abcdef"), strlen(digits + 1));
		by_content += op_starts_with(identity.text, OP_CONTENT_ID_PREFIX);
	}
	assert_in_range(by_content, rounds / 10, rounds * 9 / 10);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		IN_SCRATCH(notes_give_the_whole_build_id_or_nothing),
		IN_SCRATCH(build_ids_have_1_to_64_bytes),
		IN_SCRATCH(both_classes_and_alignments_are_read),
		IN_SCRATCH(other_files_are_known_by_size_and_checksums),
		IN_SCRATCH(a_huge_file_is_known_by_its_ends),
		IN_SCRATCH(mutated_files_always_get_a_well_formed_identity),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
