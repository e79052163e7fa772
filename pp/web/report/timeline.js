// SPDX-License-Identifier: GPL-2.0-or-later
// Draws the tracks, and holds what the user has selected among them and in time.

const CLICK_SLACK = 3; // pixels that the mouse may move in a click
const COLUMN_WIDTH = 3; // pixels, at least
const MAX_CELLS = 4e6; // columns of all tracks together
const MAX_THREADS_AT_FIRST = 32; // with more, the tracks are programs if there are several
const KEY_STEPS = 40; // across the view

class Timeline {
	/** @type {Ticks | null} */
	range = null;
	/** @type {Rows | null} They come after the first view. */
	rows = null;
	/** @type {Course | null} */
	course = null;
	/** All that the course depends on. */
	courseKey = "";
	step = 1;
	event = 0;
	state = -1;

	/**
	 * @param {Profile} profile
	 * @param {() => void} changed
	 */
	constructor(profile, changed) {
		this.profile = profile;
		this.changed = changed;
		this.groupings = GROUPINGS.map((grouping) => new Tracks(profile, grouping));
		const [threads, , programs] = this.groupings;
		const crowded = threads.all.length > MAX_THREADS_AT_FIRST && programs.all.length > 1;
		this.tracks = crowded ? programs : threads;
		this.shares = new Float64Array(0);
		/** @type {Ticks} */
		this.view = [1, profile.ticks];
		this.list = new List("tracks", {
			fill: (index, row) => this.fill(index, row),
			choose: (index, event) => this.pick(index, event),
		});
		this.listenToControls();
		this.listenToDrags();
		this.list.box.addEventListener("keydown", (event) => this.onKey(event));
		new ResizeObserver(() => this.redraw()).observe(byId("axis-space"));
	}

	listenToControls() {
		const menu = byId("grouping", HTMLSelectElement);
		const titles = this.groupings.map((each) => `${each.grouping.title} (${each.all.length})`);
		fillMenu(menu, titles, this.groupings.indexOf(this.tracks));
		menu.addEventListener("change", () => {
			this.tracks = this.groupings[menu.selectedIndex];
			this.list.box.scrollTop = 0;
			this.update();
		});
		const fields = ["from", "to"].map((id) => byId(id, HTMLInputElement));
		for (const field of fields)
			field.addEventListener("change", () => {
				const ends = fields.map(({ value }) => value.trim().replace(",", "."));
				const [from, to] = ends.map((text, side) =>
					text ? this.profile.tickAt(Number(text)) : side ? this.profile.ticks : 1,
				);
				const bad = !(from < to && from < this.profile.ticks && to > 1);
				field.setAttribute("aria-invalid", String(bad));
				if (!bad) this.select(ends.join("") ? [from, to] : null);
			});
		byId("magnify").addEventListener("click", () => this.magnify());
		byId("range").hidden = this.profile.ticks < 2;
	}

	listenToDrags() {
		const area = byId("plot");
		area.addEventListener("pointerdown", (down) => {
			if (down.button || !(down.target instanceof HTMLCanvasElement)) return;
			if (this.profile.ticks < 2) return;
			/** @param {PointerEvent} event */
			const rangeTo = (event) => {
				if (Math.abs(event.clientX - down.clientX) <= CLICK_SLACK) return null;
				const [a, b] = [down, event].map(({ clientX }) => this.tickAtPixel(clientX));
				return /** @type {Ticks} */ ([Math.min(a, b), Math.max(a, b)]);
			};
			area.setPointerCapture(down.pointerId);
			area.onpointermove = (event) => this.markRange(rangeTo(event));
			area.onpointerup = area.onpointercancel = (event) => {
				area.onpointermove = area.onpointerup = area.onpointercancel = null;
				this.select(event.type === "pointerup" ? rangeTo(event) : this.range);
			};
		});
	}

	/** @param {number} x */
	tickAtPixel(x) {
		const { left, width } = byId("axis-space").getBoundingClientRect();
		const [from, to] = this.view;
		return Math.round(from + clamp((x - left) / width, 0, 1) * (to - from));
	}

	/** @param {Ticks | null} range */
	select(range) {
		const { ticks } = this.profile;
		const from = range ? clamp(range[0], 1, ticks - 1) : 0;
		this.range = range && [from, clamp(range[1], from + 1, ticks)];
		if (!range || range[0] < this.view[0] || range[1] > this.view[1]) this.view = [1, ticks];
		this.changed();
	}

	/** Fills the width with the range, or with all times again. */
	magnify() {
		const fits = String(this.view) === String(this.range);
		this.view = this.range && !fits ? this.range : [1, this.profile.ticks];
		this.redraw();
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
		if (!direction || event.altKey || this.profile.ticks < 2) return;
		const [first, last] = this.view;
		const stride = Math.ceil((last - first) / KEY_STEPS);
		const [from, to] = this.range ?? [first, first];
		const shift = clamp(direction * stride, 1 - from, this.profile.ticks - to);
		if (!this.range) this.select([first, first + 4 * stride]);
		else this.select(event.shiftKey ? [from, to + shift] : [from + shift, to + shift]);
		event.preventDefault();
	}

	/**
	 * @param {number} index
	 * @param {MouseEvent | KeyboardEvent} event
	 */
	pick(index, event) {
		if (event.target instanceof HTMLCanvasElement && this.profile.ticks > 1) return;
		const { picked, all } = this.tracks;
		const key = all[index - 1]?.key;
		const adds = index > 0 && (event.ctrlKey || event.metaKey || event.shiftKey);
		const drops = picked.has(key) && (adds || picked.size === 1);
		if (!adds) picked.clear();
		if (drops) picked.delete(key);
		else if (index) picked.add(key);
		this.changed();
	}

	/**
	 * 1 for each lane that is selected.
	 * @param {Tracks} [ignored]
	 */
	lanes(ignored) {
		return Uint8Array.from(this.profile.lanes, ({ event, state }, lane) => {
			const admitted = this.groupings.every((each) => each === ignored || each.admits(lane));
			return +(admitted && event === this.event && (this.state < 0 || state === this.state));
		});
	}

	/** The selected samples of each leaf. */
	leaves() {
		const { ticks, firstLeaves } = this.profile;
		const range = this.range ?? [0, ticks];
		return this.rows?.sum(this.lanes(), range, firstLeaves.count.length) ?? firstLeaves;
	}

	/** @param {Rows} rows */
	begin(rows) {
		this.rows = rows;
		byId("timeline").inert = false;
		this.update();
	}

	update() {
		const { ofLane, all } = this.tracks;
		byId("plot").style.setProperty("--tracks", String(all.length + 1));
		if (!this.rows) return;
		const { first, lane, weight } = this.rows;
		const [from, to] = this.range ?? [0, this.profile.ticks];
		const byLane = new Float64Array(ofLane.length);
		for (let row = first[from], end = first[to]; row < end; row++)
			byLane[lane[row]] += weight[row];
		this.shares = new Float64Array(all.length + 1);
		this.lanes(this.tracks).forEach((selected, index) => {
			this.shares[0] += selected * byLane[index];
			this.shares[1 + ofLane[index]] += selected * byLane[index];
		});
		this.listFilters();
		this.redraw();
	}

	listFilters() {
		const chips = this.groupings
			.filter(({ picked }) => picked.size)
			.map(({ all, picked, grouping }) => {
				const [track] = all.filter(({ key }) => picked.has(key));
				const many = `${picked.size} ${grouping.title}`;
				const text = picked.size > 1 ? many : `${track.name} ${track.number}`.trim();
				return this.chip(text, () => {
					picked.clear();
					this.changed();
				});
			});
		if (this.range) {
			const length = (this.range[1] - this.range[0]) * this.profile.facts.tick;
			chips.push(this.chip(duration(length), () => this.select(null)));
		}
		byId("filters").replaceChildren(...chips);
	}

	/**
	 * @param {string} text
	 * @param {() => void} drop
	 */
	chip(text, drop) {
		const dropAndStay = () => {
			drop();
			this.list.box.focus();
		};
		return Object.assign(button(text, dropAndStay, "chip"), { title: "Remove this filter" });
	}

	/** The terms that select the same samples in opreport; none if that takes more. */
	specification() {
		const { profile, range } = this;
		const picks = this.groupings.filter(({ picked }) => picked.size);
		const unsaid = picks.some(({ grouping, picked }) => !grouping.tag || picked.has("-1"));
		const { facts } = profile;
		const { name } = facts.events[this.event];
		const namesakes = facts.events.filter((event) => event.name === name).length > 1;
		if (unsaid || namesakes || facts.selection || (range && !facts.fromStart)) return [];
		const terms = picks.map(({ grouping, picked }) => grouping.tag + [...picked].join(","));
		if (range) terms.push(`time:${range.map((tick) => profile.seconds(tick)).join("-")}`);
		if (this.state >= 0) terms.push(`state:${STATES[this.state]}`);
		if (facts.events.length > 1) terms.push(`event:${name}`);
		return terms;
	}

	redraw() {
		const { profile, rows, view, tracks } = this;
		if (!rows) return;
		const { period, flags } = profile.facts.events[this.event];
		const { offsetWidth, clientWidth } = this.list.box;
		byId("plot").style.setProperty("--gutter", `${offsetWidth - clientWidth}px`);
		const width = byId("axis-space").clientWidth;
		const columns = Math.max(1, Math.min(width / COLUMN_WIDTH, MAX_CELLS / tracks.all.length));
		// A column of a broken number of periods would show ripples in an even load.
		const unit = flags & EVENT_NANOSECONDS ? Math.round(period / profile.facts.tick) || 1 : 1;
		this.step = Math.max(1, Math.ceil((view[1] - view[0]) / columns / unit)) * unit;
		const lanes = this.lanes(tracks);
		const key = [tracks.grouping.title, view, this.step, lanes.join("")].join();
		if (key !== this.courseKey)
			this.course = new Course(profile, rows, tracks, lanes, view, this.step);
		this.courseKey = key;
		this.list.reset(tracks.all.length + 1, this.list.cursor);
		this.drawAxis(width);
		this.markRange(this.range);
	}

	/** @param {number} width */
	drawAxis(width) {
		const pen = beginDrawing(byId("axis", HTMLCanvasElement), width, 16);
		const { tick, firstTick } = this.profile.facts;
		const [from, to] = this.view.map((each) => ((firstTick + each - 1) * tick) / 1e9);
		pen.font = `11px ${getComputedStyle(this.list.box).fontFamily}`;
		pen.fillStyle = colour("muted");
		if (to <= from) pen.fillText("These samples have no times.", 0, 11);
		if (to <= from || !width) return;
		const least = Math.max(tick / 1e9, ((to - from) * 90) / width);
		const exponent = Math.floor(Math.log10(least));
		const stride =
			[1, 2, 5, 10].map((n) => n * 10 ** exponent).find((n) => n >= least) ?? least;
		for (let index = Math.ceil(from / stride); index * stride < to; index++) {
			const x = Math.round(((index * stride - from) / (to - from)) * width);
			const text = `${Number((index * stride).toFixed(9))} s`;
			pen.fillRect(x, 4, 1, 12);
			if (x + pen.measureText(text).width + 4 < width) pen.fillText(text, x + 4, 11);
		}
	}

	/** @param {Ticks | null} range */
	markRange(range) {
		const [first, last] = this.view;
		const [left, right] = (range ?? this.view).map((tick) => (tick - first) / (last - first));
		const shade = byId("shade");
		shade.hidden = !range;
		shade.style.setProperty("--left", `${100 * left}%`);
		shade.style.setProperty("--right", `${100 * (1 - right)}%`);
		["from", "to"].forEach((id, side) => {
			const field = byId(id, HTMLInputElement);
			field.value = range ? this.profile.seconds(range[side]) : "";
			field.placeholder = this.profile.seconds(side ? this.profile.ticks : 1);
			field.removeAttribute("aria-invalid");
		});
		byId("magnify").hidden = !this.range;
		byId("magnify").setAttribute("aria-pressed", String(last - first < this.profile.ticks - 1));
	}

	/**
	 * @param {number} index
	 * @param {HTMLElement} row
	 */
	fill(index, row) {
		const { all, picked } = this.tracks;
		const { name, number, path, key } = all[index - 1] ?? { name: "All", number: "", path: "" };
		const label = make(
			"span",
			"label",
			make("span", "name", name),
			make("span", "number", number),
		);
		const canvas = make("canvas");
		label.append(make("span", "share", percent(this.shares[index], this.shares[0])));
		label.title = path;
		row.classList.toggle("picked", picked.has(key));
		row.classList.toggle("dropped", index > 0 && picked.size > 0 && !picked.has(key));
		row.append(label, canvas);
		this.drawTrack(canvas, index);
	}

	/**
	 * @param {HTMLCanvasElement} canvas
	 * @param {number} index
	 */
	drawTrack(canvas, index) {
		const { course, step, view } = this;
		const [width, height] = [byId("axis-space").clientWidth, ROW_HEIGHT - 2];
		const pen = beginDrawing(canvas, width, height);
		const cells = course?.cells[index];
		if (!course || !cells) return;
		const { tick, events } = this.profile.facts;
		const isTime = events[this.event].flags & EVENT_NANOSECONDS;
		const peak = index ? course.trackCeiling : course.ceilings[0];
		const single = isTime && index && this.tracks.grouping.single;
		const full = single ? Math.min(peak, step * tick) : peak;
		const tops = new Float64Array(course.columns);
		const edge = (/** @type {number} */ column) =>
			Math.round((column * step * width) / (view[1] - view[0]));
		LAYERS.forEach((kind, layer) => {
			pen.fillStyle = colour(`${kind}-strong`);
			for (let column = 0; column < course.columns; column++) {
				const weight = cells[column * LAYERS.length + layer];
				if (!weight) continue;
				const size = Math.max(tops[column] ? 0 : 1, (height * weight) / full);
				tops[column] += size;
				pen.fillRect(
					edge(column),
					height - tops[column],
					edge(column + 1) - edge(column),
					size,
				);
			}
		});
	}
}
