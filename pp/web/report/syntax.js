// SPDX-License-Identifier: GPL-2.0-or-later
// Tints the lines of languages that look like C. Each line is judged alone.

const KEYWORDS = new Set(
	`auto bool break case catch char class const constexpr continue default defer delete do double
	else enum extern false float fn for func go goto if impl inline int let long loop match mut
	namespace new nullptr pub range return short signed sizeof static struct switch template this
	throw true try typedef typename union unsigned using var void volatile while`.split(/\s+/),
);

const TOKENS = new RegExp(
	[
		/(?<comment>\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?:\/|\s.*|$))/,
		/(?<literal>"(?:\\.|[^"\\])*"|'(?:\\.|[^'\\])'|\d[\w.]*)/,
		/(?<keyword>^\s*#\s*\w+)/,
		/\w+/,
	]
		.map((part) => part.source)
		.join("|"),
	"g",
);

/** @param {string} line */
function tinted(line) {
	/** @type {(Node | string)[]} */
	const parts = [];
	let done = 0;
	for (const { 0: text, index, groups = {} } of line.matchAll(TOKENS)) {
		const kind = Object.keys(groups).find((name) => groups[name]);
		if (!kind && !KEYWORDS.has(text)) continue;
		parts.push(line.slice(done, index), make("span", kind ?? "keyword", text));
		done = index + text.length;
	}
	return [...parts, line.slice(done)];
}
