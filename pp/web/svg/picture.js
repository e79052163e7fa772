// SPDX-License-Identifier: GPL-2.0-or-later
// Draws the frames, by the rules of pp/export/flame_picture.c.
"use strict";

const MARGIN = Number(SETTINGS.margin);
const ROW = Number(SETTINGS.row);
const MAX_ROWS = Number(SETTINGS.rows);
const MAX_DRAWN = Number(SETTINGS.frames);
const GLYPH = 7.25;
const PADDING = 3;
const THINNEST_STRIP = 0.25;
const THINNEST_HATCH = 5;
const SHADES = 3;
const FEWEST_LETTERS = 3;

/**
 * A frame, or a strip for the callees of one frame that are too thin.
 * @typedef {{ frames: number[], thin: boolean, x: number, width: number, row: number }} Box
 */

/**
 * @param {string} tag
 * @param {Record<string, string | number>} attributes
 * @param {(Node | string)[]} children
 */
function shape(tag, attributes, ...children) {
	const node = document.createElementNS("http://www.w3.org/2000/svg", tag);
	for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, String(value));
	node.append(...children);
	return node;
}

/** @param {Box} box @param {number} width */
function rectOf({ x, row }, width) {
	const gap = width > 3 ? 1 : width / 4;
	return shape("rect", { x, y: row * ROW, width: width - gap, height: ROW - 1 });
}

/** The boxes of one zoom, which is some callees of one frame, or the top. */
class Layout {
	/** @param {Stacks} stacks @param {number[]} zoom @param {Side} side @param {number} width */
	constructor(stacks, zoom, side, width) {
		this.stacks = stacks;
		this.zoom = zoom;
		this.side = side;
		this.width = width;
		this.weight = stacks.totalOf(zoom)[side].weight;
		/** The depth of the first row. Half of the rows are kept for callees. */
		this.skipped = Math.max(0, stacks.depth[zoom[0]] - MAX_ROWS / 2);
		/** In pixels. */
		this.thinnest = 1;
		/** @type {Box[]} */
		this.boxes = [];
		this.hasThin = this.tooDeep = false;
		while (this.weight && !this.fill()) this.thinnest *= 2;
		this.rows = this.boxes.reduce((rows, box) => Math.max(rows, box.row + 1), 1);
	}

	/** @param {number} frame */
	widthOf(frame) {
		return (this.stacks.weights[this.side][frame] * this.width) / this.weight;
	}

	/** Whether the frames are few enough. */
	fill() {
		const callers = this.stacks.callers(this.zoom[0]).slice(this.skipped);
		const { width } = this;
		this.boxes = callers.map((at, row) => ({
			frames: [at],
			thin: false,
			x: MARGIN,
			width,
			row,
		}));
		this.hasThin = this.tooDeep = false;
		this.addRow(this.zoom, MARGIN, callers.length);
		for (let next = callers.length, drawn = 0; next < this.boxes.length; next++) {
			const { frames, thin, x, row } = this.boxes[next];
			if (thin) continue;
			if (++drawn > MAX_DRAWN) return false;
			const callees = this.stacks.callees(frames[0], this.side);
			if (row + 1 < MAX_ROWS) this.addRow(callees, x, row + 1);
			else if (callees.length) this.tooDeep = true;
		}
		return true;
	}

	/** @param {number[]} frames @param {number} x @param {number} row */
	addRow(frames, x, row) {
		/** @type {Box} */
		const strip = { frames: [], thin: true, x, width: 0, row };
		for (const frame of frames) {
			const width = this.widthOf(frame);
			if (width < this.thinnest) {
				strip.frames.push(frame);
				strip.width += width;
				this.hasThin = true;
			} else {
				this.boxes.push({ frames: [frame], thin: false, x: strip.x, width, row });
				strip.x += width;
			}
		}
		if (strip.width >= THINNEST_STRIP) this.boxes.push(strip);
	}

	/** @param {number} frame */
	boxOf(frame) {
		return this.boxes.find((box) => !box.thin && box.frames[0] === frame);
	}

	/** @param {number} x @param {number} y */
	boxAt(x, y) {
		const row = Math.floor(y / ROW);
		return this.boxes.find((box) => box.row === row && box.x <= x && x < box.x + box.width);
	}

	/** @param {Box} box */
	labelFor({ frames: [frame], width }) {
		const { name, kind } = this.stacks.labelOf(frame);
		const { mark } = this.stacks.paintOf(frame);
		const room = Math.floor((width - 2 * PADDING) / GLYPH) - mark.length - kind.mark.length;
		if (room < Math.min(name.length, FEWEST_LETTERS)) return "";
		const letters = [...name];
		if (letters.length > room)
			return `${mark}${letters.slice(0, room - 1).join("")}…${kind.mark}`;
		const whole = mark + name + kind.mark;
		if (!mark) return whole;
		const change = difference(this.stacks.changeOf(frame));
		return room > letters.length + change.length ? `${whole} ${change}` : whole;
	}

	/** @param {Box} box @param {boolean[]} wanted by label */
	drawFrame(box, wanted) {
		const { stacks } = this;
		const [frame] = box.frames;
		const kind = `${stacks.labelOf(frame).kind.name} shade${stacks.label[frame] % SHADES}`;
		const classes = ["frame", COMPARES ? stacks.paintOf(frame).name : kind];
		if (frame && wanted[stacks.label[frame]]) classes.push("hit");
		if (stacks.depth[frame] < stacks.depth[this.zoom[0]]) classes.push("caller");
		const node = shape("g", { class: classes.join(" ") }, rectOf(box, box.width));

		const label = this.labelFor(box);
		if (label) node.append(shape("text", { x: box.x + PADDING, y: box.row * ROW + 13 }, label));
		return node;
	}

	/** As much of it is marked as has a match. @param {Box} box @param {boolean[]} wanted */
	drawStrip(box, wanted) {
		const node = shape(
			"g",
			{ class: box.width < THINNEST_HATCH ? "thin sliver" : "thin" },
			rectOf(box, box.width),
		);
		const hits = wanted.length ? this.stacks.find(wanted, box.frames) : [];
		const width = hits.reduce((sum, frame) => sum + this.widthOf(frame), 0);
		if (width) node.append(shape("g", { class: "hit" }, rectOf(box, Math.max(width, 1))));
		return node;
	}

	/** @param {boolean[]} wanted by label; empty without a search */
	draw(wanted) {
		const nodes = document.createDocumentFragment();
		for (const box of this.boxes)
			nodes.append(box.thin ? this.drawStrip(box, wanted) : this.drawFrame(box, wanted));
		return nodes;
	}

	/** What is not drawn. */
	limits() {
		const percent = ((100 * this.thinnest) / this.width).toPrecision(2);
		const said = [
			!this.weight && `No ${COUNTED} is left to draw.`,
			this.skipped && `Not drawn: ${plural(this.skipped, "row")} above these.`,
			this.hasThin && `Frames under ${percent}% of the width are too thin to draw.`,
			this.tooDeep && `Stacks go on below these ${MAX_ROWS} rows.`,
			(this.hasThin || this.tooDeep) && "Zoom to see them; every number counts them.",
		];
		return said.filter(Boolean).join(" ");
	}
}
