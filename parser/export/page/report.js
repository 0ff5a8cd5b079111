// The page of a report: the findings, then the run in figures, the timeline and every section.

function splitBar() {
  if (!known(overview.compute_percent)) return [];
  const share = (key) => overview[`${key}_percent`];
  const part = ([key]) => element("div", { style: `flex:${share(key)};background:var(--${key})` });
  return [
    element("div", { class: "split" }, ...SPLIT.filter(([key]) => share(key)).map(part)),
    legend(SPLIT.map(([key, title]) => [key, `${title} ${figures.percent(share(key))}${share(key) ? ` · ${figures.time(overview[`${key}_us`])}` : ""}`])),
  ];
}

function addOverview() {
  const keys = ["elapsed_us", "median_step_us", overview.steps && "steps", "operators", "device_us", "peak_percent", "peak_memory_bytes",
    "ranks", overview.devices > 1 && "devices"];
  addSection("overview", "Overview", [], [tiles(keys), ...splitBar()]);
}

function chartOf(key, answer) {
  const rows = records(answer), several = rows.some((row) => row.device !== rows[0].device);
  if (!rows.length) return [];
  if (key === "steps") return splitChart(rows, (row) => `${several ? `Device ${row.device}, step` : "Step"} ${row.step}`, "duration_us");
  if (key === "ranks") return splitChart(rows, (row) => `Rank ${row.rank}`, "elapsed_us");
  if (key === "rank_steps") return heatMap(answer);
  if (key === "roofline") return rooflineChart(rows, records(data.answers.peaks));
  if (key === "layers") return layerChart(rows, records(data.answers.layer_operators));
  return key === "memory" ? memoryCharts(data.curves) : [];
}

function addReport() {
  const { overview: _, findings, ranks, rank_steps, peaks, ...rest } = data.answers;
  const others = peaks ? { ...rest, peaks } : rest;
  const pills = [known(overview.chip) ? pill(`Ascend ${overview.chip}`, "") : null, capturePill(overview.capture)];
  addTitle(overview.input, pills, [noteOf(data.answers.overview)]);
  addFindings(findings);
  addOverview();
  const addAll = (answers) => answers.forEach(([key, answer]) => addAnswer(key, answer, chartOf(key, answer)));
  addAll(Object.entries({ ranks, rank_steps }).filter(([, answer]) => answer));
  if (timeline) {
    const { controls, parts } = timelineParts(timeline);
    addSection("timeline", "Timeline", controls, parts);
  }
  addAll(Object.entries(others).filter(([, answer]) => answer.total));
  addAll(Object.entries(others).filter(([, answer]) => !answer.total));
}
