// SPDX-License-Identifier: GPL-2.0-or-later
// One function's source and assembly, side by side. A line marks its instructions, and the reverse.

const CALLEES_SHOWN = 3;

/** @type {Record<string, string | undefined>} */
const FILE_TROUBLES = {
	missing: "This file could not be read. Export again with --search-dirs.",
	changed: "This file may have changed since it was compiled, so lines may be out of step.",
	"left out": "Lines are left out, as the report would hold too much source.",
};

/** One half of the view: a file or a listing, and the samples beside it. */
class Pane {
	/** The file or listing that is shown, and those that can be; 0 for none. */
	sheet = 0;
	/** @type {number[]} */
	sheets = [];
	/** @type {number[]} Of the lines or rows that are listed. */
	numbers = [];
	spots = new Spots();
	/** @type {Record<"self" | "total", number>} The weights that fill a bar. */
	full = { self: 0, total: 0 };

	/**
	 * @param {string} id
	 * @param {ListHooks} hooks
	 * @param {(sheet: number) => void} turn
	 */
	constructor(id, hooks, turn) {
		this.list = new List(id, hooks);
		this.menu = byId(`${id}-menu`, HTMLSelectElement);
		this.note = byId(`${id}-note`);
		this.menu.addEventListener("change", () => turn(this.sheets[this.menu.selectedIndex]));
	}

	/**
	 * @param {Spots} spots
	 * @param {number[]} sheets
	 */
	begin(spots, sheets, note = "") {
		this.spots = spots;
		this.sheets = [...new Set(sheets)].filter((sheet) => sheet);
		for (const key of /** @type {const} */ (["self", "total"]))
			this.full[key] = spots
				.all()
				.reduce((most, spot) => Math.max(most, spot[key].weight), 0);
		this.turn(0, [], [], note);
	}

	/**
	 * @param {number} sheet
	 * @param {string[]} titles
	 * @param {number[]} numbers
	 * @param {string} note
	 */
	turn(sheet, titles, numbers, note) {
		this.sheet = sheet;
		this.numbers = numbers;
		this.note.textContent = note;
		fillMenu(this.menu, titles, this.sheets.indexOf(sheet));
		this.list.box.scrollTo(0, 0);
		this.list.reset(numbers.length);
	}

	/** @param {number} index */
	spot(index) {
		return this.spots.sheets.get(this.sheet)?.get(this.numbers[index]);
	}
}

class CodeView {
	/** @type {Annotation | null} */
	annotation = null;
	/** @type {(Place | null)[]} Of the rows of the listing. */
	places = [];
	/** @type {Spot[]} Lines, or instructions where there are no lines. */
	hot = [];
	rank = 0;

	/**
	 * @param {Code} code
	 * @param {(routine: number) => void} open
	 */
	constructor(code, open) {
		this.code = code;
		this.open = open;
		this.source = new Pane(
			"source",
			{
				fill: (index, row) => this.fillLine(index, row),
				moved: () => this.followLine(),
				enter: (index) => this.openCallee(this.source.spot(index)),
			},
			(file) => this.goToHottest(this.source, file),
		);
		this.assembly = new Pane(
			"assembly",
			{
				fill: (index, row) => this.fillInstruction(index, row),
				moved: () => this.followInstruction(),
				enter: (index) => this.jump(index),
			},
			(listing) => this.goToHottest(this.assembly, listing),
		);
	}

	/**
	 * @param {Sums} sums
	 * @param {number} id
	 */
	show(sums, id) {
		const annotation = (this.annotation = new Annotation(this.code, sums, id));
		const lines = annotation.hottestFirst(annotation.lines.all());
		const instructions = annotation.hottestFirst(annotation.instructions.all());
		const files = [...lines.map(({ sheet }) => sheet), this.code.index.functions[id][0]];
		const { kind } = sums.profile.routines[id];
		const absence = !sums.routineTotal.count[id]
			? "No selected sample is in this function."
			: kind === "marker" || kind === "off-cpu"
				? "This frame stands for no code. Its callers have the lines."
				: "";
		const why = kind === "jit" ? "" : " The notes at the top of the page tell what is missing.";
		this.source.begin(annotation.lines, files, absence || `No source line is known.${why}`);
		this.assembly.begin(
			annotation.instructions,
			instructions.map(({ sheet }) => sheet),
			absence || "No address is known.",
		);
		this.turnSource(this.source.sheets[0]);
		byId("panes").classList.toggle("sourceless", !this.source.sheet);
		this.hot = lines.length ? lines : instructions;
		this.goToHot(0);
	}

	/** @param {number} rank */
	goToHot(rank) {
		const { length } = this.hot;
		this.rank = length && (rank + length) % length;
		byId("rank").textContent = length ? `${this.rank + 1} of ${length}` : "none";
		const spot = this.hot[this.rank];
		const isLine = spot && this.source.spots.sheets.get(spot.sheet)?.get(spot.number) === spot;
		if (spot) this.goTo(isLine ? this.source : this.assembly, spot);
	}

	/**
	 * @param {Pane} pane
	 * @param {number} sheet
	 */
	goToHottest(pane, sheet) {
		const spots = [...(pane.spots.sheets.get(sheet)?.values() ?? [])];
		this.goTo(pane, this.annotation?.hottestFirst(spots)[0] ?? new Spot(sheet, 0));
	}

	/**
	 * @param {Pane} pane
	 * @param {{ sheet: number, number: number }} spot
	 */
	goTo(pane, spot, follows = true) {
		if (pane === this.source) this.turnSource(spot.sheet);
		else this.turnAssembly(spot.sheet);
		pane.list.reveal(pane.numbers.indexOf(spot.number), true);
		if (follows && pane === this.source) this.followLine();
		else if (follows) this.followInstruction();
	}

	/** @param {number} file */
	turnSource(file) {
		const { source, annotation } = this;
		if (!file || file === source.sheet || !annotation) return;
		const { files, functions } = this.code.index;
		const { lines, state, read } = files[file];
		const numbers = new Set(source.spots.sheets.get(file)?.keys());
		for (const [id, first, last] of functions[annotation.id][2])
			for (let line = first; id === file && line <= last; line++)
				if (line in lines) numbers.add(line);
		// Where blanks indent too, a tab stands for eight of them.
		const mixed = [...numbers].some((line) => /^ {2,}\w/.test(lines[line] ?? ""));
		source.list.box.style.setProperty("--tab", mixed ? "8" : "4");
		const lineless = source.spots.sheets.get(0)?.get(0)?.self;
		const notes = [
			FILE_TROUBLES[state],
			read && `It was read from ${read}.`,
			lineless?.count &&
				`${counted(lineless.count, "sample")} of this function have no line.`,
		];
		if (!source.sheets.includes(file)) source.sheets.push(file);
		source.turn(
			file,
			source.sheets.map((id) => files[id].path),
			[...numbers].sort((a, b) => a - b),
			notes.filter((note) => note).join(" "),
		);
	}

	/** @param {number} id */
	turnAssembly(id) {
		const { assembly, annotation, code } = this;
		if (id === assembly.sheet || !annotation) return;
		const { rows, obstacle, abridged } = code.listing(id);
		const { inlined } = annotation.sums.profile.routines[annotation.id];
		this.places = rows.map((row) => code.placeIn(row, annotation.id, inlined));
		const short = abridged
			? "To keep the report small, this is only the code near samples."
			: "";
		assembly.turn(
			id,
			assembly.sheets.map(
				(each) => (inlined ? "in " : "") + briefName(code.listing(each).name),
			),
			[...rows.keys()],
			obstacle ? `Only addresses are known: ${obstacle.replace(/\.$/, "")}.` : short,
		);
	}

	/** @param {number} row */
	isOnLine(row) {
		const { sheet, numbers, list, spots } = this.source;
		const [file, line] = this.places[row] ?? [];
		const spot = spots.sheets.get(sheet)?.get(numbers[list.cursor]);
		if (spot && this.assembly.spot(row)?.partners.has(spot)) return true;
		return list.cursor >= 0 && file === sheet && line === numbers[list.cursor];
	}

	followLine() {
		const { source, assembly, annotation } = this;
		const partners = [...(source.spot(source.list.cursor)?.partners.keys() ?? [])];
		const [hottest] = annotation?.hottestFirst(partners) ?? [];
		const first = assembly.numbers.findIndex((row) => this.isOnLine(row));
		if (hottest) this.goTo(assembly, hottest, false);
		else assembly.list.reveal(first, true);
		assembly.list.draw();
	}

	followInstruction() {
		const { source, assembly } = this;
		const partner = assembly.spot(assembly.list.cursor)?.heaviestPartner();
		const [sheet, number] = this.places[assembly.list.cursor] ?? [0, 0];
		const line = partner ?? { sheet, number };
		if (line.sheet && line.number) this.goTo(source, line, false);
		else source.list.reveal(-1);
		assembly.list.draw();
	}

	/** @param {Spot} [spot] */
	openCallee(spot) {
		const callee = spot?.heaviestCallees()[0];
		if (callee !== undefined) this.open(callee);
	}

	/**
	 * The row that an instruction jumps to; -1 if that is not in the listing.
	 * @param {number} index
	 */
	targetOf(index) {
		const { rows } = this.code.listing(this.assembly.sheet);
		const address = /^[^#]*\s([0-9a-f]+) </.exec(rows[index][1] ?? "")?.[1];
		return address ? rows.findIndex((row) => row[0] === address) : -1;
	}

	/** @param {number} index */
	jump(index) {
		const number = this.targetOf(index);
		if (number < 0) this.openCallee(this.assembly.spot(index));
		else this.goTo(this.assembly, { sheet: this.assembly.sheet, number });
	}

	/**
	 * @param {Pane} pane
	 * @param {number} index
	 * @param {HTMLElement} row
	 * @param {HTMLElement[]} cells
	 */
	fillRow(pane, index, row, cells) {
		if (!this.annotation) return;
		const { sums } = this.annotation;
		const spot = pane.spot(index);
		const links = (spot ? this.annotation.notableCallees(spot) : [])
			.slice(0, CALLEES_SHOWN)
			.map((id) => {
				const link = button(sums.profile.routines[id].brief, () => this.open(id), "callee");
				return Object.assign(link, { tabIndex: -1, title: "Open this callee" });
			});
		row.append(
			shareCell(sums, spot?.self, "self", pane.full.self),
			shareCell(sums, spot?.total, "total", pane.full.total),
			...cells,
			...links,
		);
	}

	/**
	 * @param {number} index
	 * @param {HTMLElement} row
	 */
	fillLine(index, row) {
		const { sheet, numbers } = this.source;
		const text = this.code.index.files[sheet].lines[numbers[index]] ?? "";
		row.classList.toggle("after-gap", index > 0 && numbers[index] > numbers[index - 1] + 1);
		this.fillRow(this.source, index, row, [
			make("span", "number", String(numbers[index])),
			make("span", "text", ...tinted(text)),
		]);
	}

	/**
	 * @param {number} index
	 * @param {HTMLElement} row
	 */
	fillInstruction(index, row) {
		const [address, text = "", gap] = this.code.listing(this.assembly.sheet).rows[index];
		const [, mnemonic, operands] = /^(\S*)(.*)$/s.exec(text) ?? [];
		const cells = [
			make("span", "number", address),
			make("span", "text", make("span", "keyword", mnemonic), operands),
		];
		const target = this.targetOf(index);
		if (target >= 0) {
			const link = button(target > index ? "↓" : "↑", () => this.jump(index), "jump");
			cells.push(Object.assign(link, { tabIndex: -1, title: "Go to the target" }));
		}
		row.classList.toggle("after-gap", index > 0 && gap === 1);
		row.classList.toggle("linked", this.isOnLine(index));
		row.classList.toggle("dropped", !this.places[index] && !this.assembly.spot(index));
		this.fillRow(this.assembly, index, row, cells);
	}
}
