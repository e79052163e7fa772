// SPDX-License-Identifier: GPL-2.0-or-later
// Draws a lane for each CPU and task, with a task's calls below it, and holds the two markers.

const SLACK = 4; // pixels by which the mouse may miss, or move in a click
const NARROWEST_VIEW = 20; // nanoseconds
const UNFOLDED_AT_FIRST = 3; // tasks; with more, their calls are folded
const HUES = 8;

/**
 * One row of the list. The row of a task itself has no depth.
 * @typedef {{ lane: Lane, cpu?: number, task?: number, depth?: number }} Strip
 */

class Lanes {
	/** @type {Strip[]} */
	strips = [];
	/** @type {(number | null)[]} A and B */
	markers = [null, null];
	selected = -1;

	/**
	 * @param {Trace} trace
	 * @param {(record: number) => void} select
	 * @param {(strip: Strip) => void} filter
	 */
	constructor(trace, select, filter) {
		const callers = trace.tasks.filter(({ calls }) => calls.length);
		this.trace = trace;
		this.select = select;
		this.view = [trace.first, trace.last];
		this.unfolded = new Set(callers.length <= UNFOLDED_AT_FIRST ? callers : []);
		this.list = new List("lanes", {
			fill: (index, row) => this.fill(this.strips[index], row),
			choose: (index, { target }) =>
				target instanceof HTMLCanvasElement || filter(this.strips[index]),
		});
		this.listStrips();
		this.listenToMouse();
		this.list.box.addEventListener("keydown", (event) => this.onKey(event));
		new ResizeObserver(() => this.draw()).observe(byId("axis-space"));
	}

	listStrips() {
		const { cpus, tasks } = this.trace;
		const size = (/** @type {Lane} */ { events, calls }) =>
			calls.reduce((sum, { items }) => sum + items.length, events.items.length);
		this.strips = [...cpus].sort((a, b) => a[0] - b[0]).map(([cpu, lane]) => ({ lane, cpu }));
		for (const [task, lane] of [...tasks.entries()].sort((a, b) => size(b[1]) - size(a[1]))) {
			if (size(lane) || lane.runs.items.length) this.strips.push({ lane, task });
			for (let depth = 0; this.unfolded.has(lane) && depth < lane.calls.length; depth++)
				this.strips.push({ lane, task, depth });
		}
		this.list.reset(this.strips.length, this.list.cursor);
	}

	/** @param {Lane} lane */
	fold(lane) {
		if (!this.unfolded.delete(lane)) this.unfolded.add(lane);
		this.listStrips();
	}

	/**
	 * Brings the row of a call into view.
	 * @param {number} entry
	 */
	reveal(entry) {
		const [task, depth] = [this.trace.task[entry], this.trace.depth[entry]];
		if (!this.unfolded.has(this.trace.tasks[task])) this.fold(this.trace.tasks[task]);
		this.list.reveal(
			this.strips.findIndex((strip) => strip.task === task && strip.depth === depth),
			true,
		);
	}

	listenToMouse() {
		const area = byId("plot");
		area.addEventListener("pointerdown", (down) => {
			if (down.button || !(down.target instanceof HTMLCanvasElement)) return;
			const moved = (/** @type {PointerEvent} */ e) =>
				Math.abs(e.clientX - down.clientX) > SLACK;
			const ends = (/** @type {PointerEvent} */ e) =>
				[down, e].map(({ clientX }) => this.timeAt(clientX)).sort((a, b) => a - b);
			area.setPointerCapture(down.pointerId);
			area.onpointermove = (event) => this.place("band", moved(event) ? ends(event) : null);
			area.onpointerup = area.onpointercancel = (event) => {
				area.onpointermove = area.onpointerup = area.onpointercancel = null;
				this.place("band", null);
				if (event.type !== "pointerup") return;
				if (moved(event)) this.show(ends(event));
				else this.onClick(down);
			};
		});
		area.addEventListener("mousemove", (event) => this.describe(this.recordAt(event)));
		area.addEventListener(
			"wheel",
			(event) => {
				const [from, to] = this.view;
				const across = event.shiftKey ? event.deltaY || event.deltaX : event.deltaX;
				if (event.ctrlKey)
					this.zoom(1.002 ** clamp(event.deltaY, -300, 300), this.timeAt(event.clientX));
				else if (across) this.pan((across * (to - from)) / this.width());
				else return;
				event.preventDefault();
			},
			{ passive: false },
		);
	}

	width() {
		return byId("axis-space").clientWidth;
	}

	/** @param {number} x */
	timeAt(x) {
		const { left, width } = byId("axis-space").getBoundingClientRect();
		const [from, to] = this.view;
		return Math.round(from + clamp((x - left) / width, 0, 1) * (to - from));
	}

	/**
	 * The event, call or loss under the mouse; or -1.
	 * @param {MouseEvent} event
	 */
	recordAt({ clientX, clientY, target }) {
		const strip = this.strips[this.list.indexAt(clientY)];
		if (!strip || !(target instanceof HTMLCanvasElement) || target.id === "axis") return -1;
		const [time, slack] = [
			this.timeAt(clientX),
			(SLACK * (this.view[1] - this.view[0])) / this.width(),
		];
		const { lane, depth } = strip;
		if (depth !== undefined) return lane.calls[depth].itemAt(time, slack);
		const record = lane.events.itemAt(time, slack);
		return record < 0 ? (this.foldedCalls(lane) ?? lane.losses).itemAt(time, slack) : record;
	}

	/**
	 * The outermost calls, if a task's own row has room for them and no other shows them.
	 * @param {Lane} lane
	 */
	foldedCalls(lane) {
		return this.unfolded.has(lane) || lane.runs.items.length ? undefined : lane.calls[0];
	}

	/**
	 * Sets A, or with Shift B: at an event if one is near.
	 * @param {PointerEvent} event
	 */
	onClick(event) {
		const record = this.recordAt(event);
		const time = record < 0 ? this.timeAt(event.clientX) : this.trace.time[record];
		if (record >= 0 && !event.shiftKey) this.select(record);
		else this.mark(+event.shiftKey, time);
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const step = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
		const lane = this.strips[this.list.cursor]?.lane;
		if (step && !event.altKey) this.pan((step * (this.view[1] - this.view[0])) / 5);
		else if (event.key === "c" && lane) this.fold(lane);
		else return;
		event.preventDefault();
	}

	/** @param {number[]} view */
	show([from, to]) {
		const { first, last } = this.trace;
		const length = Math.min(Math.max(to - from, NARROWEST_VIEW), last - first);
		const start = clamp((from + to - length) / 2, first, last - length);
		this.view = [start, start + length];
		this.draw();
	}

	/** @param {number} by */
	pan(by) {
		this.show(this.view.map((time) => time + by));
	}

	/**
	 * By default around marker A, if that is in view.
	 * @param {number} factor
	 * @param {number | null} [around]
	 */
	zoom(factor, around = this.markers[0]) {
		const [from, to] = this.view;
		const centre = around !== null && around >= from && around <= to ? around : (from + to) / 2;
		this.show(this.view.map((time) => centre + (time - centre) * factor));
	}

	zoomToMarkers() {
		const [a, b] = this.markers;
		if (a === null || b === null) return;
		const margin = Math.abs(b - a) / 10;
		this.show([Math.min(a, b) - margin, Math.max(a, b) + margin]);
	}

	/**
	 * @param {number} which
	 * @param {number | null} time
	 */
	mark(which, time) {
		const [from, to] = this.view;
		this.markers[which] = time;
		if (!which && time !== null && (time < from || time > to)) this.pan(time - (from + to) / 2);
		this.drawMarkers();
	}

	/**
	 * @param {string} id
	 * @param {number[] | null} times
	 */
	place(id, times) {
		const [from, to] = this.view;
		const [left, right] = (times ?? this.view).map(
			(time) => (100 * (time - from)) / (to - from),
		);
		byId(id).hidden = !times || right < 0 || left > 100;
		Object.assign(byId(id).style, { left: `${left}%`, width: `${right - left}%` });
	}

	drawMarkers() {
		const [a, b] = this.markers;
		["a", "b"].forEach((name, which) => {
			const time = this.markers[which];
			this.place(`marker-${name}`, time === null ? null : [time, time]);
			byId(`time-${name}`).textContent = time === null ? "–" : this.trace.seconds(time);
		});
		byId("delta").textContent = a === null || b === null ? "–" : interval(b - a);
	}

	/** @param {number} record Or -1 for the selected one */
	describe(record) {
		const { trace } = this;
		const shown = record < 0 ? this.selected : record;
		const parts = shown < 0 ? [] : [trace.seconds(trace.time[shown]), trace.taskOf(shown)];
		if (shown >= 0 && trace.kind[shown] >= ENTER)
			parts.push(callText(trace, shown), lengthText(trace, shown));
		else if (shown >= 0) parts.push(trace.nameOf(shown), trace.detailsOf(shown));
		byId("status").textContent = parts.filter((part) => part).join(" · ");
	}

	draw() {
		const { offsetWidth, clientWidth } = this.list.box;
		byId("plot").style.setProperty("--gutter", `${offsetWidth - clientWidth}px`);
		byId("extent").textContent = duration(this.view[1] - this.view[0]);
		this.list.draw();
		this.drawAxis();
		this.drawMarkers();
	}

	drawAxis() {
		const [width, [from, to]] = [this.width(), this.view];
		const pen = beginDrawing(byId("axis", HTMLCanvasElement), width, 16);
		const least = Math.max(1, ((to - from) * 130) / (width || 1));
		const exponent = Math.floor(Math.log10(least));
		const stride =
			[1, 2, 5, 10].map((n) => n * 10 ** exponent).find((n) => n >= least) ?? least;
		const digits = clamp(9 - Math.floor(Math.log10(stride)), 0, 9);
		pen.font = `11px ${getComputedStyle(this.list.box).fontFamily}`;
		pen.fillStyle = colour("muted");
		for (
			let time = Math.ceil(from / stride) * stride, left = width;
			time < to && left--;
			time += stride
		) {
			const x = Math.round(((time - from) / (to - from)) * width);
			const text = this.trace.seconds(time, digits);
			pen.fillRect(x, 4, 1, 12);
			if (x + pen.measureText(text).width + 4 < width) pen.fillText(text, x + 4, 11);
		}
	}

	/**
	 * @param {Strip} strip
	 * @param {HTMLElement} row
	 */
	fill({ lane, task, depth }, row) {
		const [label, canvas] = [make("span", "label"), make("canvas")];
		const { trace } = this;
		const pen = beginDrawing(canvas, this.width(), ROW_HEIGHT);
		const hues = Array.from({ length: HUES }, (_, index) => colour(`hue-${index}`));
		const [lost, text, thin] = [colour("lost"), colour("text"), colour("thin")];
		pen.font = `11px ${getComputedStyle(this.list.box).fontFamily}`;
		pen.textBaseline = "middle";
		row.append(label, canvas);
		/** @type {(entry: number) => [string, string]} */
		const lookOfCall = (entry) =>
			trace.kind[entry] === ENTER
				? [hues[trace.name[entry] % HUES], briefName(trace.nameOf(entry))]
				: [thin, `${briefName(trace.nameOf(entry))} (no return)`];
		if (depth !== undefined) {
			this.drawSpans(pen, lane.calls[depth], 0, ROW_HEIGHT - 1, lookOfCall);
			return;
		}
		const calls = this.foldedCalls(lane);
		const folder = button(this.unfolded.has(lane) ? "▾" : "▸", () => this.fold(lane), "folder");
		Object.assign(folder, {
			tabIndex: -1,
			title: "Show or hide its calls (c)",
			disabled: !lane.calls.length,
		});
		label.append(folder, make("span", "name", lane.name), make("span", "number", lane.number));
		row.classList.add("first");
		this.drawSpans(pen, lane.runs, 6, ROW_HEIGHT - 7, (each) => [
			hues[each % HUES],
			task === undefined ? trace.tasks[each].name : "",
		]);
		this.drawSpans(pen, lane.losses, 2, ROW_HEIGHT - 3, () => [lost, "lost events"]);
		if (calls) this.drawSpans(pen, calls, 6, ROW_HEIGHT - 7, lookOfCall);
		const tick = calls || lane.runs.items.length ? 5 : ROW_HEIGHT - 3;
		this.drawSpans(pen, lane.events, 1, tick, () => [text, ""]);
	}

	/**
	 * Draws at most one span for each pixel, however many there are.
	 * @param {CanvasRenderingContext2D} pen
	 * @param {Spans} spans
	 * @param {number} y
	 * @param {number} height
	 * @param {(item: number) => [string, string]} look A colour and a label
	 */
	drawSpans(pen, spans, y, height, look) {
		const [width, [from, to]] = [this.width(), this.view];
		const [scale, ink] = [width / (to - from), colour("frame-text")];
		for (let index = spans.firstEndingFrom(from); spans.starts[index] <= to;) {
			const left = clamp(Math.floor((spans.starts[index] - from) * scale), 0, width - 1);
			const right = clamp(Math.floor((spans.ends[index] - from) * scale), left + 1, width);
			const [fill, label] = look(spans.items[index]);
			pen.fillStyle = fill;
			pen.fillRect(left, y, right - left - +(right - left > 3), height);
			pen.fillStyle = ink;
			if (right - left > 30)
				pen.fillText(fitted(pen, label, right - left - 8), left + 3, y + height / 2 + 1);
			index = Math.max(index + 1, spans.firstEndingFrom(from + right / scale));
		}
	}
}
