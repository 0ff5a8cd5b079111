// The page of many runs: their table, and for a sweep a line for each of its columns.

// A row's leading names are its settings, such as a batch size. Each other column is a series.
function sweepChart({ fields, rows, title }) {
  const settings = fields.filter(isName);
  const series = fields.map((field, column) => ({ ...field, column })).slice(settings.length, settings.length + FAMILY_COLOURS);
  const values = series.flatMap(({ column }) => rows.map((row) => row[column])).filter(known);
  if (!(greatest(values) > 0)) return [];
  const left = fields.length - settings.length - series.length;
  return [
    fluid({ height: 340, left: 70, right: 12, top: 12, bottom: 46 }, (box) => drawSweep({ title, rows, settings, series, values }, box)),
    legend(series.map(({ key }, i) => [`c${i}`, key])),
    left ? note(`${counted(left, "more column")} of the table are not drawn.`) : null,
  ];
}

function drawSweep({ title, rows, settings, series, values }, box) {
  const WIDE_RANGE = 20, format = figures[series[0].kind], low = least(values), high = greatest(values);
  const name = (row) => row.slice(0, settings.length).join(", "), isLogarithmic = low > 0 && high / low > WIDE_RANGE;
  const up = isLogarithmic
    ? logarithmicAxis(low / 1.3, high * 1.3, tersely(format), high / low > 300 ? [1] : [1, 2, 5])
    : axisFromZero(high * 1.08, format);
  const room = (box.width - box.left) / (8 * greatest(rows.map((row) => name(row).length)) + 20);
  const places = ticks(0, rows.length - 1, Math.max(1, tickStep(rows.length, room)));
  const { svg, x, y } = makePlot(title, { from: -0.5, to: rows.length - 0.5, ticks: places, text: (i) => name(rows[i]) }, up, box);
  svg.append(...axisTitles(settings.map(({ key }) => key).join(", "), isLogarithmic ? "logarithmic" : "", box));
  series.forEach(({ key, column }, i) => {
    // A line joins only neighbours that differ in the last setting alone.
    const others = (row) => JSON.stringify(row.slice(0, settings.length - 1));
    const joins = (k) => k && known(rows[k - 1][column]) && others(rows[k - 1]) === others(rows[k]);
    const points = rows.map((row, k) => ({ row, k })).filter(({ row }) => known(row[column]));
    const path = points.map(({ row, k }) => `${joins(k) ? "L" : "M"}${x(k)} ${y(row[column])}`).join("");
    svg.append(element("svg:path", { d: path, fill: "none", stroke: `var(--c${i})`, "stroke-width": 2 }));
    for (const { row, k } of points) {
      const text = `${key} at ${name(row)}: ${format(row[column])}`;
      svg.append(element("svg:circle", { cx: x(k), cy: y(row[column]), r: 4, fill: `var(--c${i})`, ...tipped(text) }));
    }
  });
  return svg;
}

function addMerge() {
  addTitle(data.answers.sweep ? "A sweep of runs" : "Runs side by side", [], []);
  for (const [key, answer] of Object.entries(data.answers)) addAnswer(key, answer, key === "sweep" ? sweepChart(answer) : []);
}
