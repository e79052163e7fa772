// SPDX-License-Identifier: GPL-2.0-or-later
// Ties the views together: whatever is selected in one of them applies to all.

class Viewer {
	selected = NO_ROUTINE;
	/** @type {Promise<CodeView> | null} */
	loading = null;
	/** @type {CodeView | null} */
	codeView = null;

	/** @param {Profile} profile */
	constructor(profile) {
		const open = (/** @type {number} */ id) => this.open(id);
		this.profile = profile;
		this.field = byId("search", HTMLInputElement);
		this.timeline = new Timeline(profile, () => this.update());
		this.sums = this.sum();
		this.flame = new Flame(new Frames(this.sums, false), open);
		this.table = new FunctionTable(this.sums, open);
		this.neighbours = new Neighbours(this.sums, open);
		describeProfile(profile);
		this.offerChoices();
		this.listen();
		this.listenToDivider();
		this.update(this.sums);
	}

	offerChoices() {
		const { facts, lanes, routines } = this.profile;
		const [events, states] = ["event", "state"].map((id) => byId(id, HTMLSelectElement));
		fillMenu(events, facts.events.map(eventTitle));
		fillMenu(states, ["any state", ...STATES]);
		events.hidden = facts.events.length < 2;
		states.hidden = lanes.every(({ state }) => state === lanes[0].state);
		for (const menu of [events, states])
			menu.addEventListener("change", () => {
				this.timeline.event = events.selectedIndex;
				this.timeline.state = states.selectedIndex - 1;
				this.update();
			});
		const kinds = new Set(routines.map(({ kind }) => kind));
		byId("inlines").hidden = !routines.some(({ inlined }) => inlined);
		byId("legend").replaceChildren(
			...Object.entries(KIND_WORDS)
				.filter(([kind]) => kinds.has(kind) && kind !== "marker")
				.map(([kind, words]) => make("span", "", make("span", `mark ${kind}`), words)),
		);
	}

	listen() {
		makeSwitch("inverted", () => this.showGraph());
		makeSwitch("inlines", () => this.update());
		makeSwitch("enlarge", () => document.body.classList.toggle("enlarged"));
		byId("close").addEventListener("click", () => this.close());
		byId("hotter").addEventListener("click", () => this.stepHot(-1));
		byId("cooler").addEventListener("click", () => this.stepHot(1));
		listenToHeader(() => {
			this.flame.draw();
			this.timeline.redraw();
		});
		this.field.addEventListener("input", () => this.search());
		document.addEventListener("keydown", (event) => this.onKey(event));
	}

	listenToDivider() {
		const divider = byId("divider");
		/** @param {number} y */
		const moveTo = (y) => {
			const { top, height } = byId("views").getBoundingClientRect();
			const part = Math.round(clamp((100 * (y - top)) / height, 15, 85));
			byId("views").style.setProperty("--upper", `${part}%`);
			divider.setAttribute("aria-valuenow", String(part));
		};
		divider.addEventListener("pointerdown", (down) => {
			divider.setPointerCapture(down.pointerId);
			down.preventDefault();
		});
		divider.addEventListener("pointermove", ({ pointerId, clientY }) => {
			if (divider.hasPointerCapture(pointerId)) moveTo(clientY);
		});
		divider.addEventListener("keydown", ({ key }) => {
			const step = { ArrowUp: -ROW_HEIGHT, ArrowDown: ROW_HEIGHT }[key];
			if (step) moveTo(divider.getBoundingClientRect().top + step);
		});
	}

	/** @param {KeyboardEvent} event */
	onKey(event) {
		const { key, target } = event;
		if (!isForPage(event)) return;
		const press = (/** @type {string} */ id) => () => byId(id).hidden || byId(id).click();
		/** @type {Record<string, (() => unknown) | undefined>} */
		const anywhere = {
			"/": () => {
				this.field.focus();
				this.field.select();
			},
			"?": press("show-help"),
			a: press("verdicts"),
			d: press("theme"),
			i: press("inverted"),
			l: press("inlines"),
			m: () => this.selected !== NO_ROUTINE && press("enlarge")(),
			z: press("magnify"),
			n: () => this.stepHot(1),
			p: () => this.stepHot(-1),
			t: () => byId("tracks").focus(),
			g: () => this.goUp("flame"),
			f: () => this.goUp("functions"),
			s: () => byId("source").focus(),
			Escape: () => this.retreat(),
		};
		/** @type {typeof anywhere} */
		const inSearch = {
			Enter: () => this.leaveSearch(true),
			ArrowDown: () => this.leaveSearch(false),
			Escape: () => {
				this.field.value = "";
				this.search();
				this.goUp("flame");
			},
		};
		const types = target instanceof HTMLInputElement || target instanceof HTMLSelectElement;
		const action = target === this.field ? inSearch[key] : types ? undefined : anywhere[key];
		if (!action) return;
		action();
		event.preventDefault();
	}

	/** @param {string} id Of a view that the enlarged code hides */
	goUp(id) {
		if (isPressed("enlarge")) byId("enlarge").click();
		byId(id).focus();
	}

	/** @param {boolean} opens */
	leaveSearch(opens) {
		const { list, order } = this.table;
		if (!order.length) return;
		this.goUp("functions");
		list.reveal(0);
		if (opens) this.open(order[0]);
	}

	/** Undoes one thing: the code, the search, the zoom, then the range. */
	retreat() {
		if (this.selected !== NO_ROUTINE) this.close();
		else if (this.field.value) {
			this.field.value = "";
			this.search();
		} else if (!byId("unzoom").hidden) byId("unzoom").click();
		else if (this.timeline.range) this.timeline.select(null);
	}

	sum() {
		const { profile, timeline } = this;
		const tree = isPressed("inlines") ? profile.tree : profile.treeWithoutInlines();
		return new Sums(profile, tree, timeline.leaves(), timeline.event);
	}

	update(sums = this.sum()) {
		this.sums = sums;
		this.timeline.update();
		byId("selection").textContent = sums.amount(sums.whole);
		byId("specification").textContent = this.timeline.specification().join(" ");
		this.showGraph();
		if (this.profile.routines[this.selected]?.inlined && !isPressed("inlines")) this.close();
		if (this.selected !== NO_ROUTINE) this.open(this.selected);
	}

	showGraph() {
		this.flame.show(new Frames(this.sums, isPressed("inverted")));
		this.search();
	}

	search() {
		const query = this.field.value.trim();
		const matcher = query ? matcherFor(query) : null;
		const matches = matcher && Uint8Array.from(this.profile.routines, (r) => +matcher(r.name));
		const found = matches && this.sums.matching(matches);
		byId("matched").textContent = found
			? `${this.sums.share(found)} match`
			: query && "bad expression";
		byId("matched").title = found ? this.sums.amount(found) : "";
		this.flame.search(matches);
		this.table.show(this.sums, matches);
	}

	/** @param {number} id */
	open(id) {
		const { sums, profile } = this;
		const routine = profile.routines[id];
		const program = profile.hasPrograms ? baseName(routine.program) : "";
		const isOwn = routine.program === routine.image;
		this.selected = this.flame.selected = id;
		document.body.classList.add("opened");
		byId("detail-name").textContent = routine.brief;
		byId("detail-name").title = routine.name;
		byId("detail-origin").textContent =
			originOf(routine) + (program && !isOwn ? ` in ${program}` : "");
		byId("detail-origin").title = routine.image;
		for (const [name, tally] of Object.entries({
			self: sums.routineSelf.at(id),
			total: sums.routineTotal.at(id),
		})) {
			byId(`detail-${name}`).textContent = sums.share(tally);
			byId(`detail-${name}`).title = sums.amount(tally);
		}
		this.flame.draw();
		this.table.reveal(id);
		this.neighbours.show(sums, id);
		if (this.codeView) this.codeView.show(sums, id);
		else if (profile.facts.hasCode) this.showCodeOnceLoaded().catch(fail);
	}

	/** The code is unpacked only when it is first wanted. */
	async showCodeOnceLoaded() {
		byId("detail").setAttribute("aria-busy", "true");
		this.loading ??= loadCode().then((code) => new CodeView(code, (id) => this.open(id)));
		this.codeView = await this.loading;
		if (this.selected !== NO_ROUTINE) this.codeView.show(this.sums, this.selected);
		byId("detail").removeAttribute("aria-busy");
	}

	/** @param {number} step */
	stepHot(step) {
		if (this.selected !== NO_ROUTINE) this.codeView?.goToHot(this.codeView.rank + step);
	}

	close() {
		const hadFocus = byId("detail").contains(document.activeElement);
		this.selected = this.flame.selected = NO_ROUTINE;
		if (isPressed("enlarge")) byId("enlarge").click();
		document.body.classList.remove("opened");
		if (hadFocus) byId("functions").focus();
		this.flame.draw();
	}
}

async function start() {
	const profile = await loadProfile();
	document.body.classList.toggle("no-code", !profile.facts.hasCode);
	byId("splash").hidden = true;
	byId("page").hidden = false;
	const { timeline } = new Viewer(profile);
	document.body.classList.add("drawn");
	// A hidden tab draws no frame.
	if (!document.hidden)
		await new Promise((done) => requestAnimationFrame(() => setTimeout(done)));
	timeline.begin(await loadRows(profile));
	document.body.classList.add("ready");
}

start().catch(fail);
