// SPDX-License-Identifier: GPL-2.0-or-later
// The tree of every frame, drawn or not, from the data that pp/export/svg.c writes.
"use strict";

/**
 * @typedef {{ count: number, weight: number }} Tally
 * @typedef {{ now: Tally, old: Tally, verdict: string }} Change
 * @typedef {"now" | "old"} Side
 * @typedef {{ name: string, mark: string }} Style
 * @typedef {{ name: string, image: string, kind: Style, change: Change }} Label
 */

/** @param {string} id */
function byId(id) {
	return /** @type {SVGGraphicsElement} */ (document.querySelector(`#${id}`));
}

/** The lines of a part of the data, split at their tabs. @param {string} id */
function readTable(id) {
	const lines = (byId(id).textContent ?? "").split("\n");
	return lines.slice(0, -1).map((line) => line.split("\t"));
}

/** @param {string} text @returns {Change} */
function readChange(text) {
	const [count, weight, oldCount = "", oldWeight = "", verdict = "noise"] = text.split(" ");
	return {
		now: { count: Number(count), weight: Number(weight ?? "") },
		old: { count: Number(oldCount), weight: Number(oldWeight) },
		verdict,
	};
}

/** @param {string} id @returns {Style[]} */
function readStyles(id) {
	return readTable(id).map(([name, mark]) => ({ name, mark }));
}

const SETTINGS = byId("data").dataset;
const COUNTED = SETTINGS.counted ?? "sample";
const COMPARES = SETTINGS.verdict !== undefined;
const KINDS = readStyles("kinds");
const PAINTS = readStyles("paints");
const NOTHING = readChange("");
/** @type {Label} */
const ALL = { name: "all", image: "", kind: { name: "marker", mark: "" }, change: NOTHING };

/** Frames are numbered from 0, the top, so that each is followed by all that it calls. */
class Stacks {
	constructor() {
		/** @type {Label[]} */
		this.labels = readTable("labels").map(([name, image, kind, change]) => ({
			name,
			image,
			kind: KINDS[Number(kind)],
			change: readChange(change),
		}));
		this.label = [0];
		this.parent = [0];
		this.depth = [0];
		/** Of the frames in which stacks end. @type {Map<number, Change>} */
		this.own = new Map();
		this.paints = new Map([[0, Number(SETTINGS.paint ?? 0)]]);
		/** With their callees. */
		this.verdicts = new Map([[0, SETTINGS.verdict]]);
		this.read();
		/** The first frame after each one's callees. */
		this.end = Int32Array.from(this.label, (_, frame) => frame + 1);
		for (let frame = this.label.length - 1; frame; frame--) {
			const parent = this.parent[frame];
			this.end[parent] = Math.max(this.end[parent], this.end[frame]);
		}
		this.weights = { now: this.sum("now", "weight"), old: this.sum("old", "weight") };
		this.counts = { now: this.sum("now", "count"), old: this.sum("old", "count") };
	}

	read() {
		let frame = 0;
		for (const [shared, labels, change, paint, verdict] of readTable("stacks")) {
			while (this.depth[frame] > Number(shared)) frame = this.parent[frame];
			for (const label of labels.split(" ")) {
				this.parent.push(frame);
				this.depth.push(this.depth[frame] + 1);
				frame = this.label.push(Number(label)) - 1;
			}
			this.own.set(frame, readChange(change));
			if (!Number(paint)) continue;
			this.paints.set(frame, Number(paint));
			this.verdicts.set(frame, verdict);
		}
	}

	/** For each frame, with its callees. @param {Side} side @param {keyof Tally} measure */
	sum(side, measure) {
		const sums = new Float64Array(this.label.length);
		for (const [frame, change] of this.own) sums[frame] = change[side][measure];
		for (let frame = sums.length - 1; frame; frame--) sums[this.parent[frame]] += sums[frame];
		return sums;
	}

	/** @param {number} frame */
	labelOf(frame) {
		return frame ? this.labels[this.label[frame]] : ALL;
	}

	/** @param {number} frame */
	paintOf(frame) {
		return PAINTS[this.paints.get(frame) ?? 0];
	}

	/** Whether it is painted for its own samples. @param {number} frame */
	changedItself(frame) {
		return /^(slower|faster)$/.test(this.paintOf(frame).name);
	}

	/** The change that it is painted for. @param {number} frame */
	changeOf(frame) {
		return this.changedItself(frame) ? this.ownOf(frame) : this.totalOf([frame]);
	}

	/** The frames beyond which a change cannot be followed, the largest first. @param {Side} side */
	changed(side) {
		const painted = [...this.paints.keys()].filter((frame) =>
			/^(slower|faster)/.test(this.paintOf(frame).name),
		);
		const callers = new Set(painted.map((frame) => this.parent[frame]));
		return painted
			.filter((frame) => this.weights[side][frame])
			.filter((frame) => this.changedItself(frame) || !callers.has(frame))
			.map((frame) => ({ frame, ...this.changeOf(frame) }))
			.sort(
				(a, b) =>
					Math.abs(b.now.weight - b.old.weight) - Math.abs(a.now.weight - a.old.weight),
			)
			.map(({ frame }) => frame);
	}

	/** @param {number} frame */
	ownOf(frame) {
		return this.own.get(frame) ?? NOTHING;
	}

	/** Of some frames with their callees. @param {number[]} frames @returns {Change} */
	totalOf(frames) {
		/** @param {Side} side */
		const tally = (side) => ({
			count: frames.reduce((sum, frame) => sum + this.counts[side][frame], 0),
			weight: frames.reduce((sum, frame) => sum + this.weights[side][frame], 0),
		});
		return { now: tally("now"), old: tally("old"), verdict: "" };
	}

	/** @param {number} frame @param {Side} side */
	callees(frame, side) {
		const found = [];
		for (let next = frame + 1; next < this.end[frame]; next = this.end[next])
			if (this.weights[side][next]) found.push(next);
		return found;
	}

	/** From the top down to the frame's caller. @param {number} frame */
	callers(frame) {
		const found = [];
		while (frame) found.push((frame = this.parent[frame]));
		return found.reverse();
	}

	/**
	 * The outermost frames of some labels, in and below some frames. No sample is in two of them.
	 * @param {boolean[]} wanted by label
	 * @param {number[]} frames
	 */
	find(wanted, frames) {
		const found = [];
		for (const first of frames) {
			for (let frame = first; frame < this.end[first]; frame++) {
				if (!frame || !wanted[this.label[frame]]) continue;
				found.push(frame);
				frame = this.end[frame] - 1;
			}
		}
		return found;
	}

	/** @param {number[]} frames @param {Side} side */
	heaviestFirst(frames, side) {
		const weights = this.weights[side];
		return frames.filter((frame) => weights[frame]).sort((a, b) => weights[b] - weights[a]);
	}
}
