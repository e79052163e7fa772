// SPDX-License-Identifier: GPL-2.0-or-later
/* Decompresses untrusted data whose size is not known beforehand. */
#pragma once

#include "libop/base/buf.h"
#include "libop/base/cursor.h"

/*
 * Each appends one stream to the buffer, which may grow to about `limit` bytes. It returns 0, or
 * else EFBIG, ENOMEM, EBADMSG for damage, or ENOSYS in a build without the library.
 */
typedef int op_unpack_fn(struct op_cursor packed, size_t limit, struct op_buf *into);

op_unpack_fn op_unpack_xz, op_unpack_zstd;
/* With zlib's header or gzip's. */
op_unpack_fn op_unpack_deflate;
