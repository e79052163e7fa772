// SPDX-License-Identifier: GPL-2.0-or-later
// The samples by thread, process, program or CPU, and their course over time.

/**
 * @typedef {object} Grouping
 * @property {string} title
 * @property {(lane: Lane) => string} key
 * @property {(lane: Lane) => [string, string]} label A name, and what tells namesakes apart
 * @property {string} tag Of a profile specification, which takes the keys; or ""
 * @property {boolean} [single] Whether a track cannot run more than once at a time
 */

/** @type {Grouping[]} */
const GROUPINGS = [
	{
		title: "Threads",
		key: (lane) => String(lane.tid),
		label: (lane) =>
			lane.tid || lane.thread
				? [lane.thread || "thread", String(lane.tid)]
				: ["no known thread", ""],
		tag: "tid:",
		single: true,
	},
	{
		title: "Processes",
		key: (lane) => String(lane.pid),
		label: (lane) => [baseName(lane.program) || lane.thread || "process", String(lane.pid)],
		tag: "tgid:",
	},
	{
		title: "Programs",
		key: (lane) => lane.program,
		label: (lane) => [baseName(lane.program) || "(no program)", ""],
		tag: "",
	},
	{
		title: "CPUs",
		key: (lane) => String(lane.cpu),
		label: (lane) => (lane.cpu < 0 ? ["no known CPU", ""] : ["CPU", String(lane.cpu)]),
		tag: "cpu:",
		single: true,
	},
];

/** What the timeline stacks, from the bottom. */
const LAYERS = ["user", "jit", "kernel", "off-cpu"];

/** @typedef {{ key: string, name: string, number: string, path: string }} Track */

/** The tracks of one grouping, the heaviest first, but CPUs by number. */
class Tracks {
	/** @type {Set<string>} The keys of those that the user has picked; none for all. */
	picked = new Set();

	/**
	 * @param {Profile} profile
	 * @param {Grouping} grouping
	 */
	constructor(profile, grouping) {
		const laneCounts = profile.lanes.map(({ count }) => count);
		/** @type {Map<string, { count: number, best: number }>} */
		const groups = new Map();
		const keys = profile.lanes.map(grouping.key);
		keys.forEach((key, lane) => {
			const group = entryOf(groups, key, () => ({ count: 0, best: lane }));
			group.count += laneCounts[lane];
			// A thread has a new name after exec; the one with most samples stands for it.
			if (laneCounts[lane] > laneCounts[group.best]) group.best = lane;
		});
		this.grouping = grouping;
		/** @type {Track[]} */
		this.all = [...groups]
			.sort((a, b) => (grouping.tag === "cpu:" ? +a[0] - +b[0] : b[1].count - a[1].count))
			.map(([key, { best }]) => {
				const [name, number] = grouping.label(profile.lanes[best]);
				const path = grouping.tag === "cpu:" ? "" : profile.lanes[best].program;
				return { key, name, number, path };
			});
		const indices = new Map(this.all.map(({ key }, index) => [key, index]));
		this.ofLane = Uint32Array.from(keys, (key) => indices.get(key) ?? 0);
	}

	/** @param {number} lane */
	admits(lane) {
		return !this.picked.size || this.picked.has(this.all[this.ofLane[lane]].key);
	}
}

/** The weights of some tracks by column and layer. Index 0 stands for all of them together. */
class Course {
	/**
	 * @param {Profile} profile
	 * @param {Rows} rows
	 * @param {Tracks} tracks
	 * @param {Uint8Array} lanes
	 * @param {Ticks} view
	 * @param {number} step The ticks of a column
	 */
	constructor(profile, rows, tracks, lanes, [from, to], step) {
		const { span, tree } = profile;
		const { first: firstRow, leaf: rowLeaf, lane: rowLane, weight: rowWeight } = rows;
		const layerOf = Uint8Array.from(profile.routines, (r) =>
			Math.max(0, LAYERS.indexOf(r.kind)),
		);
		const layers = new Uint8Array(tree.leafNode.length);
		for (let leaf = 0; leaf < layers.length; leaf++)
			layers[leaf] = layerOf[tree.routine[tree.leafNode[leaf]]];
		const { ofLane } = tracks;
		this.columns = Math.ceil((to - from) / step);
		/** @type {(Float32Array | null)[]} */
		const cells = (this.cells = Array(tracks.all.length + 1).fill(null));
		const size = this.columns * LAYERS.length;
		const all = (cells[0] = new Float32Array(size));
		for (let tick = 1; tick < profile.ticks; tick++) {
			// A bin is drawn over all of its slice.
			const length = Math.max(1, span[tick]);
			const begin = (tick - Math.floor(length / 2) - from) / step;
			const end = begin + length / step;
			const last = Math.min(this.columns, Math.ceil(end));
			for (let column = Math.max(0, Math.floor(begin)); column < last; column++) {
				const part = (Math.min(end, column + 1) - Math.max(begin, column)) / (end - begin);
				for (let row = firstRow[tick]; row < firstRow[tick + 1]; row++) {
					if (!lanes[rowLane[row]]) continue;
					const cell = column * LAYERS.length + layers[rowLeaf[row]];
					const track = 1 + ofLane[rowLane[row]];
					(cells[track] ??= new Float32Array(size))[cell] += part * rowWeight[row];
					all[cell] += part * rowWeight[row];
				}
			}
		}
		this.ceilings = cells.map((track) => (track ? usualPeak(track) : 0));
		this.trackCeiling = this.ceilings.slice(1).reduce((a, b) => Math.max(a, b), 0);
	}
}

/**
 * Late ticks make a few columns far too high, and those must not flatten the rest.
 * @param {Float32Array} cells
 */
function usualPeak(cells) {
	const heights = new Float32Array(cells.length / LAYERS.length);
	for (let cell = 0; cell < cells.length; cell++)
		heights[Math.floor(cell / LAYERS.length)] += cells[cell];
	const used = heights.filter((height) => height).sort();
	return used[Math.floor(0.95 * used.length)] ?? 0;
}
