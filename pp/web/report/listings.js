// SPDX-License-Identifier: GPL-2.0-or-later
// Unpacks the code that pp/html has written, and puts one function's samples beside it.
// The block is lines of JSON: a Listing for each function that has code of its own, then an Index.

/**
 * @typedef {[string, string?, number?, number?, number?, number?]} Instruction Its address; and if
 *     it was decoded its text, 1 after a gap, and its innermost file, line and scope
 * @typedef {{ name: string, obstacle: string, abridged: boolean, rows: Instruction[] }} Listing
 * @typedef {{ path: string, state: string, read: string, lines: Record<number, string> }} Source
 * @typedef {[number, number]} Place A file and a line; 0 where it is not known
 *
 * @typedef {object} Index Scopes, listings and files count from 1
 * @property {[number, number, number, number, number][]} scopes Inlined calls: the scope around,
 *     the place of the declaration, and that of the call
 * @property {number[]} calls Four numbers for each: its listing, its row there, and its place
 * @property {[number, number, [number, number, number][]][]} functions Where each opens, and
 *     the ranges to show: a file, a first line and a last
 * @property {Source[]} files
 */

class Code {
	/** @param {Uint8Array} bytes */
	constructor(bytes) {
		this.texts = new TextDecoder().decode(bytes).split("\n");
		/** @type {Index} */
		this.index = JSON.parse(this.texts.pop() ?? "");
		/** @type {Map<number, Listing>} */
		this.parsed = new Map();
	}

	/**
	 * @param {number} id
	 * @returns {Listing}
	 */
	listing(id) {
		return entryOf(this.parsed, id, () => JSON.parse(this.texts[id - 1]));
	}

	/**
	 * The line of a function to which an instruction belongs: for code that was inlined into it,
	 * the line of that call. Null if the function is an inlined one that does not hold it.
	 * @param {Instruction} instruction
	 * @param {number} id
	 * @param {boolean} inlined
	 * @returns {Place | null}
	 */
	placeIn([, , , file = 0, line = 0, scope = 0], id, inlined) {
		const [ownFile, ownLine] = this.index.functions[id];
		while (scope) {
			const [outer, declaredFile, declaredLine, ...call] = this.index.scopes[scope];
			if (inlined && declaredFile === ownFile && declaredLine === ownLine)
				return [file, line];
			[scope, file, line] = [outer, ...call];
		}
		return inlined ? null : [file, line];
	}
}

async function loadCode() {
	await PAGE_READ;
	return new Code(await unpack("code-data"));
}

/** The samples of one line or instruction. */
class Spot {
	self = { count: 0, weight: 0 };
	total = new Reach();
	/** The weight of its instructions, those of inlined functions among them. */
	own = 0;
	/** @type {Map<number, Reach>} */
	callees = new Map();
	/** @type {Map<Spot, number>} The instructions of a line, or the reverse, with a weight. */
	partners = new Map();

	/**
	 * @param {number} sheet A file or a listing
	 * @param {number} number A line or a row
	 */
	constructor(sheet, number) {
		this.sheet = sheet;
		this.number = number;
	}

	/**
	 * @param {Sums} sums
	 * @param {number} node
	 */
	addSelf(sums, node) {
		this.self.count += sums.self.count[node];
		this.self.weight += sums.self.weight[node];
	}

	/**
	 * @param {Sums} sums
	 * @param {number} node
	 */
	addCallee(sums, node) {
		entryOf(this.callees, sums.tree.routine[node], () => new Reach()).add(sums, node);
	}

	heaviestCallees() {
		return [...this.callees].sort((a, b) => b[1].weight - a[1].weight).map(([id]) => id);
	}

	heaviestPartner() {
		return [...this.partners].sort((a, b) => b[1] - a[1])[0]?.[0];
	}
}

/** Spots by sheet and number. */
class Spots {
	/** @type {Map<number, Map<number, Spot>>} */
	sheets = new Map();

	/**
	 * @param {number} sheet
	 * @param {number} number
	 */
	at(sheet, number) {
		const spots = entryOf(this.sheets, sheet, () => new Map());
		return entryOf(spots, number, () => new Spot(sheet, number));
	}

	/** @returns {Spot[]} */
	all() {
		return [...this.sheets.values()].flatMap((spots) => [...spots.values()]);
	}
}

/** Below this part of a function's total, its own code is not what makes it hot. */
const NOTABLE_OWN_PART = 0.1;

class Annotation {
	lines = new Spots();
	instructions = new Spots();
	own = 0;

	/**
	 * @param {Code} code
	 * @param {Sums} sums
	 * @param {number} id
	 */
	constructor(code, sums, id) {
		this.code = code;
		this.sums = sums;
		this.id = id;
		for (const node of sums.nodesOf(id)) this.addCall(node);
		this.byOwn = this.own > 0 && this.own >= NOTABLE_OWN_PART * sums.routineTotal.weight[id];
	}

	/** @param {number} node */
	routineAt(node) {
		return this.sums.profile.routines[this.sums.tree.routine[node]];
	}

	/**
	 * Whether a frame of the same address has this function too, as it is inlined into itself.
	 * @param {number} node
	 */
	isRepeat(node) {
		const { parent, routine } = this.sums.tree;
		for (; this.routineAt(node).inlined; node = parent[node])
			if (routine[parent[node]] === this.id) return true;
		return false;
	}

	/** @param {number} node */
	addCall(node) {
		const { sums } = this;
		const { call, end, parent } = sums.tree;
		const first = 4 * call[node];
		const [listing, row, file, number] = this.code.index.calls.slice(first, first + 4);
		const line = number ? this.lines.at(file, number) : this.lines.at(0, 0);
		const instruction = this.instructions.at(listing, row);
		const fresh = !this.isRepeat(node);
		let own = 0;
		// The nodes of this address: the function, what is inlined there, and a state of waiting.
		for (let next = node; next < end[node];) {
			const { inlined, kind } = this.routineAt(next);
			const here = next === node || inlined || kind === "off-cpu";
			const isChild = parent[next] === node;
			if (!sums.total.count[next]) {
				next = end[next];
				continue;
			}
			if (next === node || (isChild && kind === "off-cpu")) line.addSelf(sums, next);
			else if (isChild) line.addCallee(sums, next);
			if (here && fresh) {
				instruction.addSelf(sums, next);
				own += sums.self.weight[next];
			}
			if (!here) instruction.addCallee(sums, next);
			next = here ? next + 1 : end[next];
		}
		this.own += own;
		for (const [spot, partner] of [
			[line, instruction],
			[instruction, line],
		]) {
			spot.own += own;
			spot.total.add(sums, node);
			spot.partners.set(partner, (spot.partners.get(partner) ?? 0) + sums.total.weight[node]);
		}
	}

	/**
	 * Interrupts strike anywhere, so the kernel is left out unless it has most of the spot's samples.
	 * @param {Spot} spot
	 */
	notableCallees(spot) {
		const { routines } = this.sums.profile;
		const enters = (/** @type {number} */ id) =>
			routines[id].kind === "kernel" && routines[this.id].kind !== "kernel";
		return spot
			.heaviestCallees()
			.filter(
				(id) => !enters(id) || 2 * (spot.callees.get(id)?.weight ?? 0) > spot.total.weight,
			);
	}

	/** @param {Spot} spot */
	heat(spot) {
		return this.byOwn ? spot.own : spot.total.weight;
	}

	/** @param {Spot[]} spots */
	hottestFirst(spots) {
		return spots
			.filter((spot) => spot.sheet)
			.sort((a, b) => this.heat(b) - this.heat(a) || b.total.weight - a.total.weight);
	}
}
