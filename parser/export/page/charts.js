// The charts, in SVG: stacked times, memory curves, and one run against another.

const SPLIT = [["compute", "Compute"], ["exposed", "Exposed communication"], ["idle", "Idle"]];
const CHART = { height: 200, left: 62, right: 12, top: 10, bottom: 24 };

// A chart is drawn at the width that it gets, so that its text keeps its size.
function fluid(box, draw) {
  const frame = element("div", { class: "chart", style: `height:${box.height}px` });
  new ResizeObserver(() => frame.replaceChildren(draw({ ...box, width: Math.max(frame.clientWidth, 200) }))).observe(frame);
  return frame;
}

// A step of 1, 2 or 5 times a power of ten that gives at most so many ticks.
function tickStep(span, most) {
  const power = 10 ** Math.floor(Math.log10(span / most));
  return [1, 2, 5, 10].map((factor) => factor * power).find((step) => span / step <= most);
}

function ticks(from, to, step) {
  const found = [];
  for (let i = Math.ceil(from / step); i * step <= to; i++) found.push(i * step);
  return found;
}

// Axes are {from, to, ticks, text, map?}. Gives the SVG and the functions that place a value.
function makePlot(label, horizontal, vertical, box) {
  const place = ({ from, to, map = (value) => value }, start, end) => (value) =>
    start + ((map(value) - map(from)) / (map(to) - map(from) || 1)) * (end - start);
  const x = place(horizontal, box.left, box.width - box.right), y = place(vertical, box.height - box.bottom, box.top);
  const svg = element("svg:svg", { viewBox: `0 0 ${box.width} ${box.height}`, role: "img", "aria-label": label });
  for (const tick of vertical.ticks) {
    svg.append(
      element("svg:line", { class: "grid", x1: box.left, x2: box.width - box.right, y1: y(tick), y2: y(tick) }),
      element("svg:text", { x: box.left - 8, y: y(tick) + 4, "text-anchor": "end" }, vertical.text(tick)),
    );
  }
  for (const tick of horizontal.ticks) {
    const at = { x: x(tick), y: box.height - box.bottom + 17, "text-anchor": "middle" };
    svg.append(element("svg:text", at, horizontal.text(tick)));
  }
  return { svg, x, y };
}

const axisFromZero = (most, text, unit = 1) => ({ from: 0, to: most, ticks: ticks(0, most, unit * tickStep(most / unit, 5)), text: tersely(text) });

// One stacked bar a row. Past a few hundred, a bar shows the longest row of those that it stands for.
function splitChart(all, name, totalKey) {
  const MOST_BARS = 300;
  const rows = all.filter((row) => known(row[totalKey]) && row[totalKey] > 0);
  if (rows.length < 2) return [];
  const stride = Math.ceil(rows.length / MOST_BARS), bars = [];
  for (let i = 0; i < rows.length; i += stride) {
    bars.push(rows.slice(i, i + stride).reduce((a, b) => (b[totalKey] > a[totalKey] ? b : a)));
  }
  const chart = fluid(CHART, (box) => drawBars(bars, name, totalKey, box));
  return [chart, legend(SPLIT), stride > 1 ? note(`Aggregated: each bar is the longest of ${stride} rows.`) : null];
}

function drawBars(bars, name, totalKey, box) {
  const WIDEST_BAR = 56, labelWidth = 8 * name(bars.at(-1)).length + 20;
  const places = ticks(0, bars.length - 1, Math.max(1, tickStep(bars.length, (box.width - box.left) / labelWidth)));
  const across = { from: -0.5, to: bars.length - 0.5, ticks: places, text: (i) => name(bars[i]) };
  const { svg, x, y } = makePlot("Compute, exposed communication and idle time", across,
    axisFromZero(Math.max(...bars.map((bar) => bar[totalKey])), figures.time), box);
  const width = Math.min((x(1) - x(0)) * 0.8, WIDEST_BAR);
  bars.forEach((bar, i) => {
    const text = [name(bar), ...SPLIT.map(([key, title]) => `${title}: ${figures.time(bar[`${key}_us`])}`)].join("\n");
    let below = 0;
    for (const [key] of SPLIT) {
      const top = below + bar[`${key}_us`];
      const shape = { x: x(i) - width / 2, width, y: y(top), height: Math.max(0, y(below) - y(top)) };
      svg.append(element("svg:rect", { ...shape, fill: `var(--${key})`, ...tipped(text) }));
      below = top;
    }
  });
  return svg;
}

// The allocator's curves hide under the device's, which may be tens of times higher, so that one stands alone.
function memoryCharts(all) {
  const curves = all.filter((curve) => curve.points.length);
  const own = curves.filter((curve) => curve.measure !== "device");
  const shown = own.length ? own : curves;
  if (!shown.length) return [];
  const several = shown.some((curve) => curve.device !== shown[0].device);
  const entries = shown.map((curve, i) => [`c${i % 7}`, several ? `Device ${curve.device}, ${curve.measure}` : curve.measure]);
  const thinned = shown.some((curve) => curve.points.length < curve.total);
  const chart = fluid(CHART, (box) => drawCurves(shown, entries, box));
  return [chart, legend(entries), thinned ? note("Aggregated: a long curve keeps the lowest and highest point of each thousandth.") : null];
}

function drawCurves(shown, entries, box) {
  const points = shown.flatMap((curve) => curve.points);
  const extreme = (pick, column) => points.reduce((best, point) => pick(best, point[column]), points[0][column]);
  const from = extreme(Math.min, 0), to = Math.max(extreme(Math.max, 0), from + 1), most = extreme(Math.max, 1) * 1.05 || 1;
  const marks = ticks(from, to - ((to - from) * 20) / box.width, tickStep(to - from, box.width / 110));
  const across = { from, to, ticks: marks, text: tersely((ns) => figures.time(ns / 1000)) };
  const unit = 1024 ** Math.max(0, Math.floor(Math.log(most / 4) / Math.log(1024)));
  const { svg, x, y } = makePlot("Memory over time", across, axisFromZero(most, figures.bytes, unit), box);
  shown.forEach((curve, i) => {
    const [colour, title] = entries[i];
    const path = curve.points.map(([ns, bytes], k) => (k ? `H${x(ns).toFixed(1)}V${y(bytes).toFixed(1)}` : `M${x(ns)} ${y(bytes)}`)).join("");
    const [ns, bytes] = curve.points.reduce((a, b) => (b[1] > a[1] ? b : a));
    const peak = `Peak ${title}: ${figures.bytes(bytes)} at ${figures.time(ns / 1000)}`;
    if (!i) svg.append(element("svg:path", { d: `${path}V${y(0)}H${x(curve.points[0][0])}Z`, fill: `var(--${colour})`, opacity: 0.15 }));
    svg.append(
      element("svg:path", { d: path, fill: "none", stroke: `var(--${colour})`, "stroke-width": 1.6 }),
      element("svg:circle", { cx: x(ns), cy: y(bytes), r: 4, fill: `var(--${colour})`, ...tipped(peak) }),
    );
  });
  return svg;
}

const VERDICT_COLOURS = { same: "other", unclear: "exposed", faster: "good", slower: "bad" };

function diffChart(changes, overview) {
  const rows = changes.filter((row) => row.a_median_us > 0 && row.b_median_us > 0);
  if (!rows.length) return [note("No operator ran on both sides.")];
  const chart = fluid({ height: 460, left: 76, right: 24, top: 10, bottom: 46 }, (box) => drawDots(rows, overview, box));
  return [chart, legend(Object.entries(VERDICT_COLOURS).map(([verdict, colour]) => [colour, verdict]))];
}

function drawDots(rows, overview, box) {
  const medians = rows.flatMap((row) => [row.a_median_us, row.b_median_us]);
  const from = Math.min(...medians) / 1.5, to = Math.max(...medians) * 1.5;
  const factors = to / from > (box.width < 500 ? 20 : 300) ? [1] : [1, 2, 5];
  const marks = ticks(-3, 9, 1).flatMap((power) => factors.map((factor) => factor * 10 ** power));
  const axis = { from, to, map: Math.log, ticks: marks.filter((us) => us >= from && us <= to), text: tersely(figures.time) };
  const { svg, x, y } = makePlot("Median time of each operator in B against A, on logarithmic axes", axis, axis, box);
  svg.append(
    ...axis.ticks.map((us) => element("svg:line", { class: "grid", x1: x(us), x2: x(us), y1: y(from), y2: y(to) })),
    element("svg:line", { x1: x(from), y1: y(from), x2: x(to), y2: y(to), stroke: "var(--soft)", "stroke-dasharray": "4 4" }),
    element("svg:text", { x: x(Math.sqrt(from * to)), y: box.height - 4, "text-anchor": "middle" }, "Median in A"),
    element("svg:text", { transform: `translate(12 ${y(Math.sqrt(from * to))}) rotate(-90)`, "text-anchor": "middle" }, "Median in B"),
    element("svg:text", { class: "caption", x: box.left + 10, y: 34 },
      `Correlation ${figure("real", overview.correlation)}, mean error ${figure("percent", overview.mean_error_percent)}`),
  );
  for (const row of [...rows].reverse()) {
    const text = `${[row.type, row.name, row.shapes].filter(known).join("\n")}\n` +
      `${figures.time(row.a_median_us)} → ${figures.time(row.b_median_us)} (${figure("change", row.change_percent)})`;
    const dot = { cx: x(row.a_median_us), cy: y(row.b_median_us), r: 4, opacity: 0.8, fill: `var(--${VERDICT_COLOURS[row.verdict]})` };
    svg.append(element("svg:circle", { ...dot, ...tipped(text) }));
  }
  return svg;
}

// What the sure changes of each type add to B's time, or take from it.
function effectChart(changes) {
  const MOST_TYPES = 14, effects = new Map();
  for (const { verdict, type, effect_us } of changes) {
    effects.set(type, (effects.get(type) ?? 0) + (verdict === "same" || verdict === "unclear" ? 0 : effect_us));
  }
  const largest = [...effects].sort((a, b) => Math.abs(b[1]) - Math.abs(a[1])).slice(0, MOST_TYPES);
  const bar = (us) => element("i", { style: `width:${70 * Math.abs(us / (largest[0][1] || 1))}%` });
  const line = ([type, us]) => [
    element("dt", {}, elided(type)),
    element("dd", { class: us > 0 ? "bad" : us ? "good" : "same" }, bar(us), us ? `${us > 0 ? "+" : ""}${figures.time(us)}` : "no sure change"),
  ];
  return [
    element("h3", {}, "Effect on B's time, by type"),
    element("dl", { class: "effects" }, ...largest.flatMap(line)),
    effects.size > MOST_TYPES ? note(`The first ${MOST_TYPES} of ${effects.size} types.`) : null,
  ];
}
