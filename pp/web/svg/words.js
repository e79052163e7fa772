// SPDX-License-Identifier: GPL-2.0-or-later
// What the viewer says. pp/export/flame_text.c writes numbers in the same way.
"use strict";

/** @param {number} count @param {string} noun */
function plural(count, noun) {
	return `${count} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {number} weight */
function amount(weight) {
	if (SETTINGS.unit !== "time") return plural(weight, "event");
	if (weight >= 1e9) return `${(weight / 1e9).toFixed(3)} s`;
	return `${(weight / 1e6).toFixed(weight > 0 && weight < 1e6 ? 3 : 1)} ms`;
}

/** @param {Change} change */
function difference({ now, old }) {
	return (now.weight < old.weight ? "-" : "+") + amount(Math.abs(now.weight - old.weight));
}

/** @param {number} part @param {number} whole */
function share(part, whole) {
	const percent = whole ? (100 * part) / whole : 0;
	if (part && percent < 0.01) return "under 0.01%";
	if (part < whole && percent > 99.99) return "over 99.99%";
	return `${percent.toFixed(2)}%`;
}

/** A heading and its cells. @typedef {string[]} Row */

/** @param {Stacks} stacks @param {string} heading @param {Change} change @returns {Row} */
function rowOf(stacks, heading, change) {
	const { now, old } = change;
	if (!COMPARES) {
		const part = share(now.weight, stacks.weights.now[0]);
		return [heading, part, amount(now.weight), plural(now.count, COUNTED)];
	}
	const growth = (100 * (now.weight - old.weight)) / old.weight;
	const percent = `${growth < 0 ? "" : "+"}${growth.toFixed(1)}%`;
	const relative = old.weight ? percent : now.weight ? "new" : "";
	const amounts = [amount(old.weight), amount(now.weight), difference(change)];
	return [heading, ...amounts, relative, change.verdict];
}

/** @param {Stacks} stacks @param {number} frame @returns {Row[]} */
function frameRows(stacks, frame) {
	const total = { ...stacks.totalOf([frame]), verdict: stacks.verdicts.get(frame) ?? "noise" };
	if (!frame) return [rowOf(stacks, "Total", total)];
	const rows = [rowOf(stacks, "With callees", total), rowOf(stacks, "Own", stacks.ownOf(frame))];
	const waits = stacks.labelOf(frame).kind.name === "off-cpu";
	const owner = stacks.labelOf(waits ? stacks.parent[frame] : frame);
	if (COMPARES)
		rows.push(rowOf(stacks, waits ? "Caller's own, anywhere" : "Own, anywhere", owner.change));
	return rows;
}

/** @param {Label} label */
function whereabouts({ image, kind }) {
	/** @type {Record<string, string>} */
	const kinds = {
		user: "user code",
		kernel: "kernel code",
		jit: "JIT code",
		inlined: "inlined",
		"off-cpu": "off the CPU",
	};
	return [image, kinds[kind.name]].filter(Boolean).join(" · ");
}

/**
 * Plain text matches anywhere in a name, in either case; /text/ is a regular expression.
 * @param {string} query
 * @returns {(name: string) => boolean}
 */
function matcherOf(query) {
	if (!/^\/.+\/$/.test(query)) return (name) => name.toLowerCase().includes(query.toLowerCase());
	const pattern = new RegExp(query.slice(1, -1));
	return (name) => pattern.test(name);
}

/**
 * @param {Stacks} stacks
 * @param {boolean[]} wanted by label
 * @param {number[]} zoom
 * @param {Side} side
 */
function matchSummary(stacks, wanted, zoom, side) {
	const found = stacks.totalOf(stacks.find(wanted, [0]));
	/** @param {Side} of */
	const part = (of) => share(found[of].weight, stacks.weights[of][0]);
	if (!found.now.count && !found.old.count) return "No match";
	const summary = COMPARES
		? `Matched ${part("old")} of old, ${part("now")} of new (${difference(found)})`
		: `Matched ${part("now")} of all (${plural(found.now.count, COUNTED)})`;
	if (!zoom[0]) return summary;
	const whole = stacks.totalOf(zoom)[side].weight;
	const inCaller = stacks.callers(zoom[0]).some((frame) => frame && wanted[stacks.label[frame]]);
	const inside = inCaller ? whole : stacks.totalOf(stacks.find(wanted, zoom))[side].weight;
	return `${summary}, ${share(inside, whole)} of the zoom`;
}
