// The roofline plot: each kernel's speed against its work per byte, under the chip's peaks.

const BOUND_COLOURS = { compute: "c0", memory: "c1", cores: "c3", latency: "c6", scalar: "c2", conflicts: "c4" };
const ROOF_NAMES = { memory: "Memory", l2: "L2 cache" };
const roofName = (name) => ROOF_NAMES[name] ?? capital(name.replace(/_(.*)/, (_, type) => ` ${type.toUpperCase()}`));

function rooflineChart(rows, peaks) {
  // Kernels of a few elements lie many decades below the others, and would squeeze those into a corner.
  const MOST_DOTS = 500, LEAST_SHARE_OF_LONGEST = 0.005;
  const placeable = rows.filter((row) => row.flop > 0 && row.bytes > 0 && row.mean_us > 0);
  const placed = placeable.filter((row) => row.total_us >= LEAST_SHARE_OF_LONGEST * placeable[0].total_us).slice(0, MOST_DOTS);
  if (!placed.length) return [note("There is no plot, since no kernel has both its FLOP and its bytes known.")];
  // From the exact figures: a slow kernel's rounded TFLOP/s may be 0.
  const dots = placed.map((row) => ({ row, intensity: row.flop / row.bytes, tflops: row.flop / row.mean_us / 1e6 }));
  const isUsed = ({ name }) => placed.some((row) => row.compute_roof === name);
  const roofs = { compute: peaks.filter(isUsed), memory: peaks.filter(({ name }) => name in ROOF_NAMES) };
  const share = (100 * sum(placed.map((row) => row.total_us))) / sum(rows.map((row) => row.total_us));
  const bounds = distinct(placed.map((row) => row.bound)).filter((bound) => bound in BOUND_COLOURS);
  const entries = bounds.map((bound) => [BOUND_COLOURS[bound], `bound by ${bound}`]);
  if (placed.some((row) => !(row.bound in BOUND_COLOURS))) entries.push(["other", "near no limit"]);
  return [
    fluid({ height: 420, left: 64, right: 16, top: 10, bottom: 46 }, (box) => drawRoofline(dots, roofs, box)),
    legend(entries),
    note(`A dot's area is its total time. ${figures.count(placed.length)} of ${counted(rows.length, "row")} are plotted, ` +
      `with ${figures.percent(share)} of the time.${placed.length < rows.length ? " The others take little time or do no arithmetic, or their work is unknown." : ""}`),
  ];
}

function drawRoofline(dots, roofs, box) {
  const ceilings = roofs.compute.map((roof) => roof.value), rates = roofs.memory.map((roof) => roof.value / 1000); // TB/s
  const ridges = ceilings.flatMap((ceiling) => rates.map((rate) => ceiling / rate));
  const axis = (values, room) => logarithmicAxis(least(values) / 2, greatest(values) * room, figures.real);
  const across = axis([...dots.map((dot) => dot.intensity), ...ridges], 4), up = axis([...dots.map((dot) => dot.tflops), ...ceilings], 2.5);
  const { svg, x, y } = makePlot("Roofline: TFLOP/s against FLOP a byte, on logarithmic axes", across, up, box);
  const line = (x1, y1, x2, y2) => element("svg:line", { class: "roof", x1: x(x1), y1: y(y1), x2: x(x2), y2: y(y2) });
  svg.append(
    ...across.ticks.map((tick) => element("svg:line", { class: "grid", x1: x(tick), x2: x(tick), y1: y(up.from), y2: y(up.to) })),
    ...axisTitles("FLOP a byte", "TFLOP/s", box),
  );
  let captionY = -Infinity;
  for (const { name, value } of [...roofs.compute].sort((a, b) => b.value - a.value)) {
    const start = rates.length ? Math.max(across.from, value / greatest(rates)) : across.from;
    // Products crowd under the right end of the top roof, so a lower roof has its caption further left.
    const isTop = captionY === -Infinity, left = x(rates.length ? value / least(rates) : start) + 30;
    captionY = y(value) - 6 - captionY < 16 ? Math.max(y(value), captionY) + 14 : y(value) - 6;
    const at = { class: "caption", y: captionY, ...(isTop ? { "x": x(across.to) - 4, "text-anchor": "end" } : { x: Math.min(left, box.width - 190) }) };
    svg.append(line(start, value, across.to, value), element("svg:text", at, `${roofName(name)}, ${figures.real(value)} TFLOP/s`));
  }
  for (const { name, value } of roofs.memory) {
    const rate = value / 1000, start = Math.max(across.from, up.from / rate);
    const end = Math.min(across.to, (ceilings.length ? greatest(ceilings) : up.to) / rate);
    if (start >= end) continue;
    const degrees = (Math.atan2(y(end * rate) - y(start * rate), x(end) - x(start)) * 180) / Math.PI;
    const at = { class: "caption", transform: `translate(${x(end)} ${y(end * rate)}) rotate(${degrees})`, x: -40, y: -5, "text-anchor": "end" };
    svg.append(line(start, start * rate, end, end * rate), element("svg:text", at, `${roofName(name)}, ${figures.real(value)} GB/s`));
  }
  const longest = greatest(dots.map(({ row }) => row.total_us)), radius = (row) => Math.max(3, 14 * Math.sqrt(row.total_us / longest));
  for (const { row, intensity, tflops } of dots) {
    const text = [...distinct([row.type, row.name, row.shapes]).filter(known), `${figures.real(tflops)} TFLOP/s at ${figures.real(intensity)} FLOP a byte`,
      `${figure("percent", row.peak_percent)} of its roof; ${figures.time(row.total_us)} in all`].join("\n");
    const dot = { cx: x(intensity), cy: y(tflops), r: radius(row), fill: `var(--${BOUND_COLOURS[row.bound] ?? "other"})` };
    svg.append(element("svg:circle", { ...dot, class: isMarked(row) ? "dot marked" : "dot", ...tipped(text) }));
  }
  svg.append(...dotCaptions(dots.map(({ row, intensity, tflops }) => ({ text: row.type.slice(0, 28), x: x(intensity), y: y(tflops) + radius(row) + 13 })), box));
  return svg;
}

// The types of the longest kernels, under their dots, where they cover no other caption.
function dotCaptions(captions, box) {
  const MOST_CAPTIONS = 8, LETTER = 7, placed = [];
  for (const caption of captions.slice(0, 4 * MOST_CAPTIONS)) {
    const half = (LETTER * caption.text.length) / 2, x = Math.max(box.left + half, Math.min(caption.x, box.width - half));
    const clashes = (other) => other.text === caption.text || (Math.abs(other.x - x) < other.half + half && Math.abs(other.y - caption.y) < 15);
    if (placed.length < MOST_CAPTIONS && caption.y < box.height - box.bottom && !placed.some(clashes)) placed.push({ ...caption, x, half });
  }
  return placed.map(({ text, x, y }) => element("svg:text", { class: "caption", x, y, "text-anchor": "middle" }, text));
}
