// SPDX-License-Identifier: GPL-2.0-or-later
// Draws the flame graph, with its root at the top, and lets the mouse and the keys move in it.

const FRAME_HEIGHT = 19;
const THINNEST_FRAME = 1; // in pixels
const TRUNK = 0.75; // the part of all samples that a frame of the trunk has

/**
 * A frame on the screen. The children that are too thin to draw share one box, since a gap would
 * pass for their parent's own time.
 * @typedef {{ frame: Frame, x: number, width: number, thin?: Frame[] }} Box
 */

class Flame {
	/** @type {Box[][]} By depth, from left to right. */
	boxes = [];
	/** @type {Uint8Array | null} */
	matches = null;
	selected = NO_ROUTINE;
	/** How many of the zoomed frame's children are left out, so that thinner ones can be seen. */
	skipped = 0;

	/**
	 * @param {Frames} frames
	 * @param {(routine: number) => void} open
	 */
	constructor(frames, open) {
		this.frames = frames;
		this.open = open;
		/** @type {Frame} */
		this.zoomed = frames.root;
		/** @type {Frame} */
		this.cursor = frames.root;
		this.box = byId("flame");
		this.canvas = byId("flame-canvas", HTMLCanvasElement);
		this.box.addEventListener("scroll", () => this.draw());
		this.box.addEventListener("keydown", (event) => this.onKey(event));
		for (const type of ["focus", "blur"]) this.box.addEventListener(type, () => this.draw());
		this.canvas.addEventListener("mousemove", (event) => this.point(event));
		this.canvas.addEventListener("mouseleave", () => this.describe());
		this.canvas.addEventListener("click", (event) => this.onClick(this.boxAt(event)));
		byId("unzoom").addEventListener("click", () => {
			this.zoom(this.frames.root);
			this.box.focus();
		});
		new ResizeObserver(() => this.layOut()).observe(this.box);
	}

	/**
	 * Keeps the zoom, as far as the new graph has its path.
	 * @param {Frames} frames
	 */
	show(frames) {
		const same = frames.inverted === this.frames.inverted;
		const zoomed = same ? frames.counterpart(this.zoomed) : frames.root;
		const moves = !same || !this.boxes.length || zoomed.depth !== this.zoomed.depth;
		this.frames = frames;
		this.matches = null;
		this.zoom(zoomed, 0, moves);
	}

	/** @param {Uint8Array | null} matches */
	search(matches) {
		this.matches = matches;
		if (matches) this.frames.search(matches);
		this.draw();
	}

	/** @param {Frame} frame */
	zoom(frame, skipped = 0, scrolls = true) {
		this.zoomed = this.cursor = frame;
		this.skipped = skipped;
		byId("unzoom").hidden = !frame.parent && !skipped;
		this.layOut(scrolls ? this.firstDepthToShow() * FRAME_HEIGHT : this.box.scrollTop);
		this.describe();
	}

	/** Just above the zoomed frame; or where the graph branches, if its trunk would fill the view. */
	firstDepthToShow() {
		const { root } = this.frames;
		if (this.zoomed !== root || this.skipped) return Math.max(0, this.zoomed.depth - 2);
		/** @type {Frame} */
		let fork = root;
		for (let next; (next = this.frames.childrenOf(fork)[0])?.weight > TRUNK * root.weight;)
			fork = next;
		return fork.depth * FRAME_HEIGHT > this.box.clientHeight / 2
			? Math.max(0, fork.depth - 2)
			: 0;
	}

	layOut(top = this.box.scrollTop) {
		const { zoomed, skipped, frames } = this;
		const width = this.box.clientWidth;
		const shown = frames.childrenOf(zoomed).slice(skipped);
		const weight = skipped ? shown.reduce((sum, each) => sum + each.weight, 0) : zoomed.weight;
		const left = skipped ? shown[0].start : zoomed.start;
		const scale = weight ? width / weight : 0;
		this.boxes = [];
		for (let frame = /** @type {Frame | null} */ (zoomed); frame; frame = frame.parent)
			this.boxes[frame.depth] = [{ frame, x: 0, width }];
		for (let depth = zoomed.depth; this.boxes[depth]; depth++) {
			/** @type {Box[]} */
			const row = [];
			for (const { frame: parent, thin } of this.boxes[depth]) {
				const children = thin ? [] : parent === zoomed ? shown : frames.childrenOf(parent);
				for (const [index, frame] of children.entries()) {
					const x = (frame.start - left) * scale;
					if (frame.weight * scale >= THINNEST_FRAME) {
						row.push({ frame, x, width: frame.weight * scale });
						continue;
					}
					const last = children[children.length - 1];
					const rest = (last.start + last.weight - frame.start) * scale;
					row.push({ frame, x, width: rest, thin: children.slice(index) });
					break;
				}
			}
			if (row.length) this.boxes.push(row);
		}
		byId("flame-space").style.height = `${this.boxes.length * FRAME_HEIGHT}px`;
		this.box.scrollTop = top;
		this.draw();
	}

	/** @param {Frame} frame */
	nameOf(frame) {
		const routine = this.frames.sums.profile.routines[frame.routine];
		return routine?.name ?? (frame.program ? baseName(frame.program) : "all");
	}

	draw() {
		const { clientWidth, clientHeight, scrollTop } = this.box;
		const height = Math.min(clientHeight, this.boxes.length * FRAME_HEIGHT);
		const pen = beginDrawing(this.canvas, clientWidth, height);
		const names = [
			...Object.keys(KIND_WORDS),
			"hit",
			"thin",
			"frame-text",
			"text",
			"tint",
			"user-tint",
		];
		const colours = Object.fromEntries(names.map((name) => [name, colour(name)]));
		const family = getComputedStyle(this.box).fontFamily;
		const first = Math.floor(scrollTop / FRAME_HEIGHT);
		pen.textBaseline = "middle";
		this.boxes.slice(first, first + 2 + height / FRAME_HEIGHT).forEach((row, index) => {
			const y = (first + index) * FRAME_HEIGHT - scrollTop;
			for (const box of row) this.drawBox(pen, box, y, colours, family);
		});
	}

	/**
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Box} box
	 * @param {number} y
	 * @param {Record<string, string>} colours
	 * @param {string} family
	 */
	drawBox(pen, { frame, x, width, thin }, y, colours, family) {
		const routine = this.frames.sums.profile.routines[frame.routine];
		const hit = !thin && this.matches?.[frame.routine];
		const inner = width > 3 ? width - 1 : width;
		const faint = frame.depth < this.zoomed.depth || (this.matches && !hit);
		pen.globalAlpha = faint ? 0.45 : 1;
		pen.fillStyle = colours[thin ? "thin" : hit ? "hit" : (routine?.kind ?? "marker")];
		pen.fillRect(x, y, inner, FRAME_HEIGHT - 1);
		if (routine && !thin && !hit && !faint) {
			// Neighbours differ a little, and a function keeps its shade.
			pen.globalAlpha = ((frame.routine * 5) & 7) / 8;
			pen.fillStyle = colours[routine.kind === "user" ? "user-tint" : "tint"];
			pen.fillRect(x, y, inner, FRAME_HEIGHT - 1);
		}
		pen.globalAlpha = 1;
		if (this.matches && !hit) {
			// Matches may be too thin or too deep to see, so their ancestors point to them.
			const all = thin ?? [frame];
			const found = all.reduce((sum, each) => sum + this.frames.foundIn(each), 0);
			const weight = all.reduce((sum, each) => sum + each.weight, 0);
			pen.fillStyle = colours.hit;
			if (found)
				pen.fillRect(x, y + FRAME_HEIGHT - 4, Math.max(1, (inner * found) / weight), 3);
		}
		const focused = frame === this.cursor && this.box.matches(":focus-visible");
		if (focused || (routine && !thin && frame.routine === this.selected && width > 3)) {
			pen.strokeStyle = colours.text;
			pen.lineWidth = focused ? 2 : 1;
			pen.strokeRect(x + 0.5, y + 0.5, inner - 1, FRAME_HEIGHT - 2);
		}
		if (width < 32) return;
		pen.font = `${routine?.inlined && !thin ? "italic " : ""}12px ${family}`;
		pen.fillStyle = colours["frame-text"];
		const text = thin ? `${grouped(thin.length)} more` : (routine?.brief ?? this.nameOf(frame));
		pen.fillText(fitted(pen, text, width - 9), x + 4, y + FRAME_HEIGHT / 2);
	}

	/** @param {MouseEvent} event */
	boxAt({ offsetX, offsetY }) {
		const row = this.boxes[Math.floor((offsetY + this.box.scrollTop) / FRAME_HEIGHT)];
		return row?.find(({ x, width }) => offsetX >= x && offsetX < x + width);
	}

	/**
	 * Without a box, the frame at the cursor.
	 * @param {Box} [box]
	 */
	describe(box) {
		const { sums } = this.frames;
		const frame = box?.frame ?? this.cursor;
		const routine = box?.thin ? undefined : sums.profile.routines[frame.routine];
		const tally = { count: 0, weight: 0 };
		for (const each of box?.thin ?? [frame]) {
			tally.count += each.count;
			tally.weight += each.weight;
		}
		const name = box?.thin ? counted(box.thin.length, "thin frame") : this.nameOf(frame);
		const origin = routine ? originOf(routine) : box?.thin ? "" : frame.program;
		byId("tip").hidden = true;
		this.canvas.style.cursor = box ? "pointer" : "";
		byId("flame-status").replaceChildren(
			make("b", "share", sums.share(tally)),
			make("span", "name", name),
			make("span", "amount", sums.amount(tally)),
			make("span", "origin", origin),
		);
	}

	/** @param {MouseEvent} event */
	point(event) {
		const [box, tip] = [this.boxAt(event), byId("tip")];
		this.describe(box);
		if (!box) return;
		tip.replaceChildren(
			...[...byId("flame-status").children].map((part) => part.cloneNode(true)),
		);
		tip.hidden = false;
		tip.style.left = `${Math.min(event.clientX + 12, innerWidth - tip.offsetWidth - 8)}px`;
		tip.style.top = `${Math.min(event.clientY + 18, innerHeight - tip.offsetHeight)}px`;
	}

	/** @param {Box} [box] */
	onClick(box) {
		const parent = box?.frame.parent;
		if (box?.thin && parent)
			this.zoom(parent, this.frames.childrenOf(parent).indexOf(box.frame));
		else if (box) this.enter(box.frame);
	}

	/** @param {Frame} frame */
	enter(frame) {
		// Opening the code changes the height, so it comes before the scrolling.
		if (frame.routine !== NO_ROUTINE) this.open(frame.routine);
		this.zoom(frame);
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const { cursor, frames } = this;
		const siblings = cursor.parent ? frames.childrenOf(cursor.parent) : [cursor];
		/** @type {Record<string, Frame | null | undefined>} */
		const targets = {
			ArrowUp: cursor.parent,
			ArrowDown: frames.childrenOf(cursor)[0],
			ArrowLeft: siblings[siblings.indexOf(cursor) - 1],
			ArrowRight: siblings[siblings.indexOf(cursor) + 1],
		};
		if (event.altKey) return;
		if (event.key in targets) this.moveTo(targets[event.key] ?? cursor);
		else if (event.key === "Enter" || event.key === " ") this.enter(cursor);
		else if (event.key === "Backspace") this.zoom(this.zoomed.parent ?? frames.root);
		else if (event.key === "Home") this.zoom(frames.root);
		else return;
		event.preventDefault();
	}

	/** @param {Frame} frame */
	moveTo(frame) {
		const top = frame.depth * FRAME_HEIGHT;
		if (!this.boxes[frame.depth]?.some((box) => box.frame === frame && !box.thin))
			this.zoom(frame, 0, false);
		this.cursor = frame;
		this.box.scrollTop = clamp(
			this.box.scrollTop,
			top + FRAME_HEIGHT - this.box.clientHeight,
			top,
		);
		this.draw();
		this.describe();
	}
}

/** @param {Routine} routine */
function originOf({ image, kind, inlined, twin }) {
	const words = [kind === "marker" || kind === "off-cpu" ? "" : baseName(image)];
	words.push(
		kind === "user" ? "" : KIND_WORDS[kind],
		inlined && kind !== "inlined" ? "inlined" : "",
	);
	words.push(twin ? `shares its code with ${twin}` : "");
	return words.filter((word) => word).join(" · ");
}
