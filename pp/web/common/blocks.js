// SPDX-License-Identifier: GPL-2.0-or-later
// Reads the blocks of pp/html/block.c.

/** @param {string} text */
function fromBase64(text) {
	if ("fromBase64" in Uint8Array && Uint8Array.fromBase64 instanceof Function)
		return Uint8Array.fromBase64(text);
	const raw = atob(text);
	const bytes = new Uint8Array(raw.length);
	for (let i = 0; i < raw.length; i++) bytes[i] = raw.charCodeAt(i);
	return bytes;
}

/** @param {string} id */
async function unpack(id) {
	const bytes = fromBase64(byId(id).textContent ?? "");
	const stream = new ReadableStream({
		start(source) {
			source.enqueue(bytes);
			source.close();
		},
	}).pipeThrough(new DecompressionStream("deflate"));
	return new Uint8Array(await new Response(stream).arrayBuffer());
}

/** The blocks after this script are there only once the whole page has been read. */
const PAGE_READ = new Promise((done) => document.addEventListener("DOMContentLoaded", done));

async function pageIsWhole() {
	await PAGE_READ;
	if (!document.getElementById("end")) throw new Error("the file has no end");
}

class Varints {
	/** @param {Uint8Array} bytes */
	constructor(bytes) {
		this.bytes = bytes;
		this.at = 0;
	}

	/**
	 * @template {Uint32Array | Float64Array} T
	 * @param {T} column
	 */
	fill(column, first = 0) {
		const bytes = this.bytes;
		let at = this.at;
		for (let i = first; i < column.length; i++) {
			let byte = bytes[at++];
			let value = byte & 127;
			for (let scale = 128; byte > 127; scale *= 128) {
				byte = bytes[at++];
				value += (byte & 127) * scale;
			}
			column[i] = value;
		}
		this.at = at;
		return column;
	}

	next() {
		return this.fill(new Float64Array(1))[0];
	}
}
