// SPDX-License-Identifier: GPL-2.0-or-later
// Ties the views together: a record that is selected in one is shown in the others.

class Viewer {
	/** @param {Trace} trace */
	constructor(trace) {
		const select = (/** @type {number} */ record) => this.select(record);
		this.trace = trace;
		byId("event-pane").hidden = !trace.listed.length && trace.callCount > 0;
		byId("call-pane").hidden = !trace.callCount;
		this.events = new EventList(trace, select);
		this.tree = new CallTree(trace, (entry) => {
			this.lanes.reveal(entry);
			select(entry);
		});
		this.lanes = new Lanes(trace, select, (strip) => this.events.toggle(strip));
		this.describe();
		listenToHeader(() => this.lanes.draw());
		/** @type {Record<string, () => void>} */
		const actions = {
			"zoom-in": () => this.lanes.zoom(0.5),
			"zoom-out": () => this.lanes.zoom(2),
			"zoom-all": () => this.lanes.show([trace.first, trace.last]),
			"zoom-markers": () => this.lanes.zoomToMarkers(),
		};
		for (const [id, action] of Object.entries(actions))
			byId(id).addEventListener("click", action);
		document.addEventListener("keydown", (event) => this.onKey(event));
		this.lanes.draw();
	}

	describe() {
		const { facts, listed, kind, callCount, first, last } = this.trace;
		const losses = listed.filter((record) => kind[record] === LOSS);
		const { lost, lostMore } = facts;
		const loss = !lost
			? "events lost"
			: `${lostMore ? "over " : ""}${counted(lost, "event")} lost`;
		const title = facts.names[facts.title];
		document.title = `${title} – Oprism`;
		byId("title").textContent = title;
		byId("lead").textContent = [
			counted(listed.length - losses.length, "event"),
			counted(callCount, "call"),
			duration(last - first),
		].join(" · ");
		byId("verdicts").append(
			lost || lostMore ? make("span", "bad", loss) : make("span", "", "none lost"),
		);
		if (facts.notes.length)
			byId("verdicts").append(make("span", "", counted(facts.notes.length, "note")));
		const notes = facts.notes.length ? facts.notes : ["There are no notes."];
		for (const note of notes) byId("notices").append(make("li", "", note));
	}

	/**
	 * An event sets marker A; a call sets both, or A alone if its return is not known.
	 * @param {number} record
	 */
	select(record) {
		const { trace, lanes } = this;
		lanes.selected = record;
		lanes.mark(0, trace.time[record]);
		lanes.describe(record);
		this.events.reveal(record);
		if (trace.kind[record] < ENTER) return;
		lanes.mark(1, trace.kind[record] === ENTER ? trace.endOf(record) : null);
		this.tree.reveal(record);
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const { key, target } = event;
		const { lanes } = this;
		if (!isForPage(event)) return;
		/** @type {Record<string, string | undefined>} */
		const buttons = {
			"+": "zoom-in",
			"=": "zoom-in",
			"-": "zoom-out",
			0: "zoom-all",
			z: "zoom-markers",
			"?": "show-help",
			a: "verdicts",
			d: "theme",
		};
		/** @type {Record<string, string | undefined>} */
		const views = { "/": "search", t: "lanes", e: "events", f: "calls" };
		const [pressed, focused] = [buttons[key], views[key]];
		if (target instanceof HTMLInputElement && (key === "Enter" || key === "Escape"))
			byId("events").focus();
		else if (target instanceof HTMLInputElement || target instanceof HTMLSelectElement) return;
		else if (pressed) byId(pressed).click();
		else if (focused) byId(focused).focus();
		else if (key === "b") lanes.mark(1, lanes.markers[0]);
		else if (key === "Escape") [0, 1].forEach((which) => lanes.mark(which, null));
		else return;
		event.preventDefault();
	}
}

async function start() {
	const trace = await loadTrace();
	byId("splash").hidden = true;
	byId("page").hidden = false;
	new Viewer(trace);
	document.body.classList.add("ready");
}

start().catch(fail);
