// SPDX-License-Identifier: GPL-2.0-or-later
// The controls: zoom, search, details and keys.
"use strict";

const BAR = 36;
const HEADING = 36;
const NARROWEST = 100;
const MAX_ZOOMED = 200; // of a strip's frames
const KEYS =
	"Click or Enter: zoom · Backspace: out · Esc: reset · arrows: move · /: search · " +
	(COMPARES ? "n: next match or change · w: widths" : "n: next match");

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Partial<HTMLElementTagNameMap[Tag]>} properties
 * @param {(Node | string)[]} children
 */
function element(tag, properties, ...children) {
	const node = document.createElementNS("http://www.w3.org/1999/xhtml", tag);
	node.append(...children);
	return /** @type {HTMLElementTagNameMap[Tag]} */ (Object.assign(node, properties));
}

/** Replaces a group's lines, which were broken for one width, by paragraphs that flow. */
class Prose {
	/** @param {string} id */
	constructor(id) {
		const paragraphs = [...byId(id).children].map((text) =>
			element("p", { className: text.classList[0] }, text.textContent ?? ""),
		);
		this.text = element("div", { className: "prose" }, ...paragraphs);
		this.holder = shape("foreignObject", { id, width: "100%" }, this.text);
		byId(id).replaceWith(this.holder);
	}

	/** Returns where it ends. @param {number} top */
	place(top) {
		const height = this.text.offsetHeight;
		this.holder.setAttribute("y", String(top));
		this.holder.setAttribute("height", String(height));
		return top + height;
	}
}

class Viewer {
	constructor() {
		this.stacks = new Stacks();
		/** @type {Side} */
		this.side = "now";
		this.zoom = [0];
		/** The frame that the keys act on. */
		this.cursor = 0;
		/** By label; empty without a search. @type {boolean[]} */
		this.wanted = [];
		this.top = 0;
		this.layout = new Layout(this.stacks, this.zoom, this.side, 1);

		this.root = document.documentElement;
		this.graph = byId("graph");
		this.above = new Prose("above");
		this.below = new Prose("below");
		this.limits = element("p", { id: "limits" });
		this.outline = shape("rect", { id: "outline", height: ROW - 1 });
		this.search = element("input", { id: "search", type: "search", spellcheck: false });
		this.matched = element("output", { id: "matched" });
		this.reset = element("button", { id: "reset" }, "Reset zoom");
		this.swap = element("button", { id: "swap", hidden: !COMPARES });
		this.details = element("div", { id: "details", hidden: true });
		const keys = element("span", { id: "keys", title: KEYS }, KEYS);
		const controls = [this.search, this.reset, this.swap, this.matched, keys];
		const bar = element("div", { id: "bar" }, ...controls);
		this.bar = shape("foreignObject", { width: "100%", height: BAR }, bar);
		this.assemble();
		this.listen();
		this.draw();
	}

	assemble() {
		byId("limits").remove();
		this.below.text.prepend(this.limits);
		this.search.placeholder = "Search: text or /regex/";
		this.search.setAttribute("aria-label", "Search for functions");
		this.details.setAttribute("role", "status");
		this.graph.setAttribute("tabindex", "0");
		this.graph.setAttribute("role", "application");
		this.graph.setAttribute("aria-label", `Flame graph. ${KEYS}`);
		const cover = { id: "cover", width: "100%", height: "100%" };
		this.root.append(this.bar, shape("foreignObject", cover, this.details));
		this.root.removeAttribute("viewBox");
		this.root.setAttribute("width", "100%");
	}

	listen() {
		this.root.addEventListener("mousemove", (event) => this.point(this.boxUnder(event), event));
		this.root.addEventListener("mouseleave", () => this.point(undefined));
		this.root.addEventListener("click", (event) => this.click(event));
		this.search.addEventListener("input", () => this.find());
		this.reset.addEventListener("click", () => this.zoomTo([0]));
		this.swap.addEventListener("click", () => this.swapSides());
		document.addEventListener("keydown", (event) => this.press(event));
		window.addEventListener("resize", () => this.draw());
		window.addEventListener("scroll", () => this.placeBar());
	}

	/** For the frames. */
	get width() {
		return Math.max(this.root.getBoundingClientRect().width - 2 * MARGIN, NARROWEST);
	}

	draw() {
		this.render();
		if (this.width !== this.layout.width) this.render(); // a scroll bar has come or gone
	}

	render() {
		this.layout = new Layout(this.stacks, this.zoom, this.side, this.width);
		this.graph.replaceChildren(this.layout.draw(this.wanted), this.outline);
		this.limits.textContent = this.layout.limits();
		this.reset.disabled = !this.zoom[0];
		this.swap.textContent = `Widths: ${this.side === "old" ? "old" : "new"}`;
		if (this.wanted.length)
			this.matched.value = matchSummary(this.stacks, this.wanted, this.zoom, this.side);
		this.point(undefined);
		this.arrange();
	}

	arrange() {
		const legend = byId("legend");
		const end = this.above.place(HEADING) + 8;
		legend.setAttribute("transform", `translate(0 ${end - legend.getBBox().y})`);
		this.top = end + ROW + 4 + BAR;
		this.graph.setAttribute("transform", `translate(0 ${this.top})`);
		const height = this.below.place(this.top + this.layout.rows * ROW + 6) + MARGIN;
		this.root.setAttribute("height", String(Math.max(height, window.innerHeight)));
		this.placeBar();
	}

	placeBar() {
		this.bar.setAttribute("y", String(Math.max(this.top - BAR, window.scrollY)));
	}

	/** @param {MouseEvent} event */
	boxUnder({ pageX, pageY, clientY }) {
		return clientY < BAR ? undefined : this.layout.boxAt(pageX, pageY - this.top);
	}

	/** Outlines a box and shows its details. @param {Box | undefined} box @param {MouseEvent} [at] */
	point(box, at) {
		this.details.hidden = !box;
		this.outline.setAttribute("width", String(box ? Math.max(box.width - 1, 1) : 0));
		if (!box) return;
		this.outline.setAttribute("x", String(box.x));
		this.outline.setAttribute("y", String(box.row * ROW));
		this.describe(box);
		const { offsetWidth, offsetHeight } = this.details;
		const x = Math.min((at?.pageX ?? box.x) + 8, this.layout.width + MARGIN - offsetWidth);
		const y = this.top + box.row * ROW;
		const fits = y + ROW + 8 + offsetHeight < window.scrollY + window.innerHeight;
		this.details.style.marginLeft = `${Math.max(x, 0)}px`;
		this.details.style.marginTop = `${Math.max(fits ? y + ROW + 8 : y - offsetHeight - 8, 0)}px`;
	}

	/** @param {Box} box */
	describe({ frames, thin }) {
		const { stacks } = this;
		const label = stacks.labelOf(frames[0]);
		const rows = thin
			? [rowOf(stacks, "With callees", stacks.totalOf(frames))]
			: frameRows(stacks, frames[0]);
		if (COMPARES) rows.unshift(["", "old", "new", "change"]);
		const lines = rows.map(([heading, ...cells]) =>
			element(
				"tr",
				{},
				element("th", {}, heading),
				...cells.map((t) => element("td", {}, t)),
			),
		);
		this.details.replaceChildren(
			element(
				"h2",
				{},
				thin ? `${plural(frames.length, "frame")} too thin to draw` : label.name,
			),
			element("p", {}, thin ? "" : whereabouts(label)),
			element("table", {}, ...lines),
		);
	}

	/** @param {MouseEvent} event */
	click(event) {
		const box = event.detail ? this.boxUnder(event) : undefined;
		if (!box) return;
		const frames = this.stacks.heaviestFirst(box.frames, this.side).slice(0, MAX_ZOOMED);
		this.zoomTo(frames.sort((a, b) => a - b));
		this.point(this.boxUnder(event), event);
	}

	/** @param {number[]} frames */
	zoomTo(frames) {
		this.zoom = frames;
		this.cursor = frames[0];
		this.draw();
		this.graph.focus({ preventScroll: true });
		this.scrollTo(this.layout.boxOf(this.cursor));
	}

	/** @param {Box | undefined} box */
	scrollTo(box) {
		const y = this.top + (box?.row ?? 0) * ROW;
		if (y < window.scrollY + BAR || y + ROW > window.scrollY + window.innerHeight)
			window.scrollTo(0, y - window.innerHeight / 2);
	}

	/** Zooms as little as will show it. @param {number | undefined} frame */
	moveTo(frame) {
		if (frame === undefined) return;
		for (const zoom of [0, this.stacks.parent[frame], frame]) {
			if (this.layout.boxOf(frame)) break;
			this.zoom = [zoom];
			this.draw();
		}
		this.cursor = frame;
		this.graph.focus({ preventScroll: true });
		this.scrollTo(this.layout.boxOf(frame));
		this.point(this.layout.boxOf(frame));
	}

	/** To the next frame in the same row; or, from the edge of a zoom, out of it. @param {number} direction */
	moveAside(direction) {
		const here = this.layout.boxOf(this.cursor);
		const row = this.layout.boxes.filter((box) => box.row === here?.row);
		const beside = here && row[row.indexOf(here) + direction];
		if (beside) {
			this.moveTo(this.stacks.heaviestFirst(beside.frames, this.side)[0]);
		} else if (this.cursor && this.zoom.includes(this.cursor)) {
			const siblings = this.stacks.callees(this.stacks.parent[this.cursor], this.side);
			this.moveTo(siblings[siblings.indexOf(this.cursor) + direction]);
		}
	}

	moveToMatch() {
		const { stacks, wanted, side } = this;
		const hits = wanted.length
			? stacks.heaviestFirst(stacks.find(wanted, [0]), side)
			: stacks.changed(side);
		this.moveTo(hits[(hits.indexOf(this.cursor) + 1) % hits.length]);
	}

	swapSides() {
		this.side = this.side === "now" ? "old" : "now";
		const path = [...this.stacks.callers(this.zoom[0]), this.zoom[0]];
		this.zoomTo([path.filter((frame) => this.stacks.weights[this.side][frame]).pop() ?? 0]);
	}

	find() {
		this.wanted = [];
		this.matched.value = "";
		try {
			const matches = matcherOf(this.search.value);
			if (this.search.value)
				this.wanted = this.stacks.labels.map(({ name }) => matches(name));
		} catch (error) {
			if (!(error instanceof SyntaxError)) throw error;
			this.matched.value = "Not a regular expression";
		}
		this.draw();
	}

	/** Clears the search if it is being typed or nothing is zoomed. @param {boolean} typing */
	escape(typing) {
		if (typing || !this.zoom[0]) {
			this.search.value = "";
			this.find();
		}
		this.zoomTo(typing ? this.zoom : [0]);
	}

	/** @param {KeyboardEvent} event */
	press(event) {
		const { stacks, cursor, side } = this;
		const typing = event.target === this.search;
		/** @param {number} frame */
		const zoomTo = (frame) => {
			this.zoomTo([frame]);
			this.moveTo(frame);
		};
		/** @type {Record<string, (() => void) | undefined>} */
		const actions = {
			Escape: () => this.escape(typing),
			Enter: () => (typing ? this.moveToMatch() : zoomTo(cursor)),
			Backspace: () => zoomTo(stacks.parent[this.zoom[0]]),
			ArrowUp: () => this.moveTo(stacks.parent[cursor]),
			ArrowDown: () =>
				this.moveTo(stacks.heaviestFirst(stacks.callees(cursor, side), side)[0]),
			ArrowLeft: () => this.moveAside(-1),
			ArrowRight: () => this.moveAside(1),
			"/": () => {
				this.search.focus();
				this.search.select();
			},
			n: () => this.moveToMatch(),
			w: COMPARES ? () => this.swapSides() : undefined,
		};
		if (event.ctrlKey || event.altKey || event.metaKey || !actions[event.key]) return;
		if (typing && event.key !== "Escape" && event.key !== "Enter") return;
		if (event.target instanceof HTMLButtonElement && event.key === "Enter") return;
		event.preventDefault();
		actions[event.key]?.();
	}
}

new Viewer();
