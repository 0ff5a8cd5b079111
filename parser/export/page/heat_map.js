// Ranks by step as a heat map: a row shows a rank that is always slow, a column a step that was slow for all.

const HEAT_MEASURES = ["late_us", "compute_us", "exposed_us", "idle_us", "duration_us"];
const MOST_HEAT_ROWS = 64, MOST_HEAT_COLUMNS = 100;

// Sorted numbers in at most so many bins of neighbours.
function makeBins(numbers, most) {
  const all = distinct(numbers).sort((a, b) => a - b), stride = Math.ceil(all.length / most);
  const places = new Map(all.map((number, i) => [number, Math.floor(i / stride)]));
  return { stride, count: Math.ceil(all.length / stride), placeOf: (number) => places.get(number), first: (place) => all[place * stride] };
}

function heatMap(answer) {
  const rows = records(answer);
  const fields = HEAT_MEASURES.map((key) => answer.fields.find((field) => field.key === key)).filter((field) => field && rows.some((row) => row[field.key] > 0));
  const ranks = makeBins(rows.map((row) => row.rank), MOST_HEAT_ROWS), steps = makeBins(rows.map((row) => row.step), MOST_HEAT_COLUMNS);
  if (!fields.length || ranks.count < 2) return [];
  const durations = rows.map((row) => row.duration_us).filter(known).sort((a, b) => a - b), usualStep = durations[durations.length >> 1] ?? 0;
  const box = { height: 24 + ranks.count * Math.max(7, Math.min(26, 320 / ranks.count)), left: 72, right: 12, top: 0, bottom: 24 };
  const holder = element("div"), scale = element("div", { class: "legend scale" });

  function show(field) {
    const cells = new Map(); // each has the highest row of its bin
    for (const row of rows.filter((row) => known(row[field.key]))) {
      const key = ranks.placeOf(row.rank) * steps.count + steps.placeOf(row.step), cell = cells.get(key) ?? { row, all: [] };
      cell.all.push(row);
      if (row[field.key] > cell.row[field.key]) cell.row = row;
      cells.set(key, cell);
    }
    // The scale spans at least a tenth of a step, so that the noise of a healthy job stays pale. It spans at most half
    // of one, so that a single stall does not hide a rank that is always a little slow.
    const values = [...cells.values()].map(({ row }) => row[field.key]);
    const from = field.key === "late_us" ? 0 : least(values), highest = greatest(values);
    const to = usualStep ? Math.min(Math.max(highest, from + usualStep / 10), from + usualStep / 2) : highest;
    holder.replaceChildren(fluid(box, (sized) => drawHeat([...cells.values()], { field, from, to, ranks, steps }, sized)));
    scale.replaceChildren(`${field.title}: ${figures.time(from)}`, element("i"), `${figures.time(to)}${highest > to ? " or more" : ""}`);
    choices.forEach((choice, i) => choice.setAttribute("aria-pressed", fields[i] === field));
  }

  const choices = fields.map((field) => button(field.title, () => show(field)));
  show(fields[0]);
  const isBinned = ranks.stride > 1 || steps.stride > 1;
  return [
    element("div", { class: "choices" }, ...choices), holder, scale,
    isBinned ? note(`Aggregated: a cell is the highest of ${counted(ranks.stride, "rank")} in ${counted(steps.stride, "step")}.`) : null,
    answer.total > rows.length ? note(`Only the ranks up to ${rows.at(-1).rank} are drawn; --step chooses fewer steps.`) : null,
  ];
}

function drawHeat(cells, { field, from, to, ranks, steps }, box) {
  const WIDEST_CELL = 160, right = Math.max(box.right, box.width - box.left - WIDEST_CELL * steps.count);
  const axis = (bins, room, name) => ({ ticks: ticks(0, bins.count - 1, Math.max(1, tickStep(bins.count, room))), text: (i) => `${name} ${bins.first(i)}` });
  const across = { from: -0.5, to: steps.count - 0.5, ...axis(steps, (box.width - box.left) / 80, "Step") };
  const down = { from: ranks.count - 0.5, to: -0.5, ...axis(ranks, (box.height - box.bottom) / 16, "Rank") };
  const { svg, x, y } = makePlot(`${field.title}, for each rank and step`, across, down, { ...box, right });
  svg.querySelectorAll(".grid").forEach((line) => line.remove());
  for (const { row, all } of cells) {
    const share = Math.min(1, (row[field.key] - from) / (to - from || 1));
    const shape = { x: x(steps.placeOf(row.step) - 0.5), y: y(ranks.placeOf(row.rank) - 0.5) + 1, width: x(1) - x(0) - 1, height: y(1) - y(0) - 1 };
    svg.append(element("svg:rect", {
      ...shape,
      "class": all.some(isMarked) ? "cell marked" : "cell",
      "style": `--fill:${share}`,
      "data-rank": row.rank,
      "click": () => placeInTime(row) && visit(placeInTime(row)),
      ...tipped(`Rank ${row.rank}, step ${row.step}\n${field.title}: ${figures.time(row[field.key])}`),
    }));
  }
  return svg;
}
