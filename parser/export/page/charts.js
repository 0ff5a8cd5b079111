// The charts, in SVG: axes, stacked times, layers and memory curves.

const SPLIT = [["compute", "Compute"], ["exposed", "Exposed communication"], ["idle", "Idle"]];
const CHART = { height: 200, left: 62, right: 12, top: 10, bottom: 24 };

// A chart is drawn at the width that it gets, so that its text keeps its size.
function fluid(box, draw) {
  const frame = element("div", { class: "chart", style: `height:${box.height}px` });
  const redraw = () => frame.replaceChildren(draw({ ...box, width: Math.max(frame.clientWidth, 200) }));
  new ResizeObserver(redraw).observe(frame);
  addEventListener("markchange", redraw);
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

function logarithmicAxis(from, to, text, factors = [1]) {
  const powers = ticks(Math.floor(Math.log10(from)), Math.log10(to), 1);
  const marks = powers.flatMap((power) => factors.map((factor) => factor * 10 ** power));
  return { from, to, map: Math.log, ticks: marks.filter((value) => value >= from && value <= to), text };
}

function axisTitles(across, up, box) {
  const middle = { x: (box.left + box.width - box.right) / 2, y: (box.top + box.height - box.bottom) / 2 };
  return [
    element("svg:text", { x: middle.x, y: box.height - 4, "text-anchor": "middle" }, across),
    element("svg:text", { transform: `translate(12 ${middle.y}) rotate(-90)`, "text-anchor": "middle" }, up),
  ];
}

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
    const outline = { x: x(i) - width / 2 - 1, width: width + 2, y: y(below) - 1, height: y(0) - y(below) + 2 };
    if (isMarked(bar)) svg.append(element("svg:rect", { ...outline, class: "outline" }));
  });
  return svg;
}

// One bar for each kind of layer: what its operators take of one repeat, and the rest of its span.
function layerChart(layers, costs) {
  const MOST_LAYERS = 12, shown = layers.filter((layer) => layer.span_us > 0).slice(0, MOST_LAYERS);
  if (!shown.length) return [];
  const totals = new Map();
  for (const { type, total_us } of costs) totals.set(type, (totals.get(type) ?? 0) + total_us);
  const types = [...totals.keys()].sort((a, b) => totals.get(b) - totals.get(a)).slice(0, FAMILY_COLOURS);
  const partsOf = (layer) => {
    const own = costs.filter((cost) => cost.device === layer.device && cost.layer === layer.layer);
    const named = own.filter((cost) => types.includes(cost.type)).map((cost) => [familyColour(types, cost.type), cost.type, cost.mean_us]);
    const others = sum(own.filter((cost) => !types.includes(cost.type)).map((cost) => cost.mean_us));
    return [...named, ["other", "other operators", others], ["idle", "idle", layer.span_us - layer.busy_us]].filter(([, , us]) => us > 0);
  };
  const lengthOf = (layer) => sum(partsOf(layer).map(([, , us]) => us)), longest = greatest(shown.map(lengthOf));
  const line = (layer) => {
    const name = [overview.devices > 1 && `Device ${layer.device}`, `layer ${layer.layer}`, known(layer.direction) && layer.direction];
    const part = ([colour, title, us]) =>
      element("div", { style: `flex:${us / longest} 0 0;background:var(--${colour})`, ...tipped(`${title}\n${figures.time(us)} in one layer`) },
        element("span", { class: colour }, us / longest > 0.07 ? title : ""));
    const rest = element("div", { style: `flex:${1 - lengthOf(layer) / longest} 0 0` });
    return [
      element("dt", {}, capital(name.filter(Boolean).join(", ")), element("small", {}, `${figure("count", layer.repeats)} × ${figures.time(layer.span_us)}`)),
      element("dd", {}, ...partsOf(layer).map(part), rest),
    ];
  };
  return [
    element("dl", { class: "layer-bars" }, ...shown.flatMap(line)),
    legend([...types.map((type) => [familyColour(types, type), type.slice(0, 40)]), ["other", "other operators"], ["idle", "idle"]]),
    layers.length > MOST_LAYERS ? note(`The largest ${MOST_LAYERS} of ${layers.length} are drawn.`) : null,
  ];
}

// A type keeps the colour that it has on the timeline, and one without takes a colour that is left.
function familyColour(types, type) {
  const drawn = timeline?.families.slice(0, FAMILY_COLOURS) ?? [];
  if (drawn.includes(type)) return `c${drawn.indexOf(type)}`;
  const free = ticks(0, FAMILY_COLOURS - 1, 1).filter((i) => !types.includes(drawn[i]));
  return `c${free[types.filter((other) => !drawn.includes(other)).indexOf(type)]}`;
}

const MEASURE_COLOURS = { allocated: "c0", reserved: "c1", process: "c2", device: "c3" };

// A chart for each device, all to one scale. The whole card's curve may be tens of times higher than the process's
// own, so it is drawn only where it stands alone.
function memoryCharts({ all, total }) {
  const curves = all.filter((curve) => curve.points.length);
  const own = curves.filter((curve) => curve.measure !== "device");
  const shown = own.length ? own : curves;
  if (!shown.length) return [];
  const devices = distinct(shown.map((curve) => curve.device)), points = shown.flatMap((curve) => curve.points);
  const from = least(points.map(([ns]) => ns));
  const scale = { from, to: Math.max(greatest(points.map(([ns]) => ns)), from + 1), most: greatest(points.map(([, bytes]) => bytes)) * 1.05 || 1 };
  const panel = (device) => {
    const draw = (box) => drawCurves(shown.filter((curve) => curve.device === device), scale, box);
    return element("div", {}, devices.length > 1 ? element("h3", {}, `Device ${device}`) : null,
      fluid({ ...CHART, height: devices.length > 2 ? 140 : CHART.height }, draw));
  };
  const thinned = shown.some((curve) => curve.points.length < curve.total);
  return [
    element("div", { class: "panels" }, ...devices.map(panel)),
    legend(distinct(shown.map((curve) => curve.measure)).map((measure) => [MEASURE_COLOURS[measure], measure])),
    thinned ? note("Aggregated: a long curve keeps the lowest and highest point of each thousandth.") : null,
    total > all.length ? note(`The first ${all.length} of ${total} curves are drawn; --device chooses others.`) : null,
  ];
}

function drawCurves(curves, { from, to, most }, box) {
  const marks = ticks(from, to - ((to - from) * 20) / box.width, tickStep(to - from, Math.max(4, box.width / 110)));
  const across = { from, to, ticks: marks, text: tersely(nanoseconds) };
  const unit = 1024 ** Math.max(0, Math.floor(Math.log(most / 4) / Math.log(1024)));
  const { device } = curves[0];
  const { svg, x, y } = makePlot(`Memory of device ${device} over time`, across, axisFromZero(most, figures.bytes, unit), box);
  curves.forEach((curve, i) => {
    const colour = `var(--${MEASURE_COLOURS[curve.measure]})`;
    const path = curve.points.map(([ns, bytes], k) => (k ? `H${x(ns).toFixed(1)}V${y(bytes).toFixed(1)}` : `M${x(ns)} ${y(bytes)}`)).join("");
    const [ns, bytes] = curve.points.reduce((a, b) => (b[1] > a[1] ? b : a));
    const peak = `Peak ${curve.measure} on device ${device}: ${figures.bytes(bytes)} at ${nanoseconds(ns)}`;
    if (!i) svg.append(element("svg:path", { d: `${path}V${y(0)}H${x(curve.points[0][0])}Z`, fill: colour, opacity: 0.15 }));
    svg.append(
      element("svg:path", { d: path, fill: "none", stroke: colour, "stroke-width": 1.6 }),
      element("svg:circle", { cx: x(ns), cy: y(bytes), r: 4, fill: colour, ...tipped(peak) }),
    );
  });
  if (records(data.answers.memory).some((row) => row.device === device && isMarked(row))) {
    svg.append(element("svg:rect", { class: "outline", x: 1, y: 1, width: box.width - 2, height: box.height - 2, rx: 6 }));
  }
  return svg;
}
