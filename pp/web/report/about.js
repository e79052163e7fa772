// SPDX-License-Identifier: GPL-2.0-or-later
// How, when and where the profile was taken, and what it lacks.

const SCOPES = ["", "a command", "a running process", "the whole machine"];
const RECORDINGS_SHOWN = 20;

/** @param {number} nanoseconds */
function dateOf(nanoseconds) {
	const date = new Date(nanoseconds / 1e6);
	return nanoseconds ? `${date.toISOString().slice(0, 19).replace("T", " ")} UTC` : "";
}

/** @param {Facts["events"][number]} event */
function eventTitle({ name, period, mask, flags }) {
	const every = flags & EVENT_NANOSECONDS ? duration(period) : grouped(period);
	const mode = !(flags & EVENT_KERNEL)
		? ", user only"
		: flags & EVENT_USER
			? ""
			: ", kernel only";
	return `${name}${mask ? ` (mask 0x${mask.toString(16)})` : ""} every ${every}${mode}`;
}

/** @param {[string, string][]} pairs Those without a value are left out */
function definitions(pairs) {
	const known = pairs.filter(([, value]) => value);
	const parts = known.flatMap(([term, value]) => [make("dt", "", term), make("dd", "", value)]);
	return make("dl", "", ...parts);
}

/** @param {Recording} recording */
function describeRecording(recording) {
	const { cpus, cpuModel, architecture, kernel } = recording;
	return definitions([
		["Command", recording.command],
		["Began", dateOf(recording.start)],
		["Scope", SCOPES[recording.scope] ?? ""],
		["Recorder", [recording.tool, recording.source].filter((word) => word).join(", with ")],
		["Host", recording.host],
		["CPUs", cpus && cpuModel ? `${cpus} × ${cpuModel}` : cpuModel || (cpus ? `${cpus}` : "")],
		["Kernel", `${kernel} ${architecture}`.trim()],
	]);
}

/**
 * What is wrong with the profile, in a few words each, and whether that matters.
 * @param {Facts} facts
 * @returns {[string, boolean][]}
 */
function verdicts({ read, lost, throttled, selected, stacks, whole, notices }) {
	const cut = selected - whole;
	const warnings = notices.filter((text) => /^warning/i.test(text)).length;
	/** @type {[string, boolean][]} */
	const all = [
		[lost ? `${percent(lost, read + lost)} lost` : "none lost", lost > (read + lost) / 10000],
		[
			!selected
				? "no sample is selected"
				: !stacks
					? "no stacks"
					: cut
						? `${percent(cut, selected)} of stacks cut`
						: "all stacks whole",
			!selected || (stacks > 0 && cut > selected / 100),
		],
	];
	if (throttled) all.push(["throttled", true]);
	if (notices.length) all.push([counted(notices.length, "note"), warnings > 0]);
	return all;
}

/** @param {Profile} profile */
function describeProfile({ facts, ticks, span }) {
	const { recordings, read, lost, selected, whole, selection } = facts;
	const [first] = recordings;
	const title = first?.command || SCOPES[first?.scope] || "profile";
	const length = ticks > 1 ? duration((ticks - 1) * facts.tick) : "";
	const longestBin = span.reduce((a, b) => Math.max(a, b)) * facts.tick;
	const more =
		recordings.length > 1 ? `and ${counted(recordings.length - 1, "more recording")}` : "";
	const lead = [more, selection, dateOf(first?.start), first?.host, length];
	lead.push(facts.events.length > 1 ? "" : eventTitle(facts.events[0]));

	document.title = `${title} – Oprism`;
	byId("title").textContent = byId("title").title = title;
	byId("lead").textContent = lead.filter((text) => text).join(" · ");
	byId("verdicts").replaceChildren(
		...verdicts(facts).map(([text, matters]) => make("span", matters ? "bad" : "", text)),
	);
	if (ticks < 2) byId("timeline-hint").textContent = "Click a name to filter";
	else if (longestBin)
		byId("timeline-hint").textContent =
			`Samples are summed in slices of up to ${duration(longestBin)}, which count whole`;
	const samples = definitions([
		["Events", facts.events.map((e) => `${eventTitle(e)}. ${e.description}`).join("\n")],
		["Samples", selected < read ? `${grouped(selected)} of ${grouped(read)}` : grouped(read)],
		["Selection", selection],
		["Lost", lost ? `${counted(lost, "sample")} (${percent(lost, read + lost)})` : "none"],
		["Whole stacks", facts.stacks ? `${grouped(whole)} (${percent(whole, selected)})` : ""],
		["Duration", length],
		["Sessions", facts.sessions.join("\n")],
		["Made by", `opexport ${facts.version}`],
	]);
	const hidden = recordings.length - RECORDINGS_SHOWN;
	byId("facts").replaceChildren(
		...recordings.slice(0, RECORDINGS_SHOWN).map(describeRecording),
		hidden > 0 ? make("p", "", `There are ${counted(hidden, "more recording")}.`) : "",
		samples,
	);
	byId("notices").replaceChildren(
		...facts.notices.map((text) => make("li", /^warning/i.test(text) ? "bad" : "", text)),
	);
}
