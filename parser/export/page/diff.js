// The page of a comparison: what casts doubt on it, the whole, the parts of the change, and B against A.

const VERDICT_COLOURS = { same: "other", unclear: "exposed", faster: "good", slower: "bad" };

function diffChart(changes) {
  const rows = changes.filter((row) => row.a_median_us > 0 && row.b_median_us > 0);
  if (!rows.length) return [note("No operator ran on both sides.")];
  const chart = fluid({ height: 460, left: 76, right: 24, top: 10, bottom: 46 }, (box) => drawDots(rows, box));
  return [chart, legend(Object.entries(VERDICT_COLOURS).map(([verdict, colour]) => [colour, verdict]))];
}

function drawDots(rows, box) {
  const medians = rows.flatMap((row) => [row.a_median_us, row.b_median_us]);
  const from = Math.min(...medians) / 1.5, to = Math.max(...medians) * 1.5;
  const axis = logarithmicAxis(from, to, tersely(figures.time), to / from > (box.width < 500 ? 20 : 300) ? [1] : [1, 2, 5]);
  const { svg, x, y } = makePlot("Median time of each operator in B against A, on logarithmic axes", axis, axis, box);
  svg.append(
    ...axis.ticks.map((us) => element("svg:line", { class: "grid", x1: x(us), x2: x(us), y1: y(from), y2: y(to) })),
    element("svg:line", { x1: x(from), y1: y(from), x2: x(to), y2: y(to), stroke: "var(--soft)", "stroke-dasharray": "4 4" }),
    ...axisTitles("Median in A", "Median in B", box),
    element("svg:text", { class: "caption", x: box.left + 10, y: 34 },
      `Correlation ${known(overview.correlation) ? overview.correlation.toFixed(3) : "N/A"}, mean error ${figure("percent", overview.mean_error_percent)}`),
  );
  for (const row of [...rows].reverse()) {
    const text = `${[row.type, row.name, row.shapes].filter(known).join("\n")}\n` +
      `${figures.time(row.a_median_us)} → ${figures.time(row.b_median_us)} (${figure("change", row.change_percent)})`;
    const dot = { cx: x(row.a_median_us), cy: y(row.b_median_us), r: 4, opacity: 0.8, fill: `var(--${VERDICT_COLOURS[row.verdict]})` };
    svg.append(element("svg:circle", { ...dot, ...tipped(text) }));
  }
  return svg;
}

// A bar for the time that each adds to B or saves it. Entries are [title, µs].
function effectBars(entries) {
  const widest = greatest(entries.map(([, us]) => Math.abs(us))) || 1;
  const line = ([title, us]) => {
    const bar = element("i", { style: `width:${70 * Math.abs(us / widest)}%` });
    if (!us) return [element("dt", {}, wrapped(title)), element("dd", { class: "same" }, "no sure change")];
    return [element("dt", {}, wrapped(title)), element("dd", { class: us > 0 ? "bad" : "good" }, bar, signedTime(us))];
  };
  return element("dl", { class: "effects" }, ...entries.flatMap(line));
}

// What the sure changes of each type add to B's time, or take from it.
function effectChart(changes) {
  const MOST_TYPES = 14, effects = new Map();
  for (const { verdict, type, effect_us } of changes.filter((row) => known(row.effect_us))) {
    effects.set(type, (effects.get(type) ?? 0) + (verdict === "same" || verdict === "unclear" ? 0 : effect_us));
  }
  return [
    element("h3", {}, "Effect on B's time, by type"),
    effectBars([...effects].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, MOST_TYPES)),
    effects.size > MOST_TYPES ? note(`The first ${MOST_TYPES} of ${effects.size} types.`) : null,
  ];
}

// Where a side lacks records, a sum or a count tells nothing. Only the times of operators that ran on both sides hold.
function withdrawSavings({ whole, parts, replacements, changes }) {
  for (const row of records(whole)) Object.assign(row, { verdict: "in doubt", change_percent: "N/A" });
  for (const row of records(replacements)) row.effect_us = "N/A";
  for (const row of records(parts).filter(({ part }) => part !== "slower" && part !== "faster")) {
    Object.assign(row, { change_us: "N/A", change_percent: "N/A" });
  }
  for (const row of records(changes).filter(({ verdict }) => verdict === "vanished" || verdict === "appeared")) row.effect_us = "N/A";
  for (const answer of [whole, parts, replacements].filter((answer) => answer?.total)) {
    answer.note = "What may come from missing records is left out; see the warning at the top.";
  }
}

function addDiff() {
  const isDoubtful = known(overview.warning);
  if (isDoubtful) withdrawSavings(data.answers);
  addTitle(`A: ${overview.a} → B: ${overview.b}`, [capturePill(overview.a_capture, "A:"), capturePill(overview.b_capture, "B:")], [
    isDoubtful ? warning(overview.warning, "bad") : null,
    known(overview.regression) ? warning(`Regression: ${overview.regression}.`, "bad") : null,
  ]);
  const { whole, parts, changes, overview: summary, ...others } = data.answers;
  if (whole) addAnswer("whole", whole);
  if (parts) addAnswer("parts", parts);
  const keys = ["change_percent", "slower", "faster", "appeared", "vanished", "unclear", "same", "a_peak_memory_bytes", "b_peak_memory_bytes"];
  const halves = [diffChart(records(changes)), effectChart(records(changes))].map((half) => element("div", {}, ...half));
  addSection("plot", "Operators of B against A", [], [
    tiles(keys, { b_peak_memory_bytes: "Peak memory of B" }),
    noteOf(summary),
    element("div", { class: "halves" }, ...halves),
  ]);
  for (const [key, answer] of Object.entries({ ...others, changes })) addAnswer(key, answer);
}
