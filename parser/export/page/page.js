// Puts the page together from its data.

const data = JSON.parse(document.getElementById("payload").textContent);
const [overview] = records(data.answers.overview);
const LINK_NAMES = { rank_steps: "Rank steps", matmuls: "MatMul" };
const EVIDENCE = {
  damage: "ledger", "never-ended": "ledger", "host-stall": "gaps", "idle-gap": "gaps", "memory-bound": "pipes", leak: "memory",
  "slow-rank": "ranks", "slow-link": "links", "clock-offset": "clocks",
};
const slowRanks = records(data.answers.findings).filter(({ code }) => code === "slow-rank");
const timeline = data.timeline?.lanes.length
  ? new Timeline(data.timeline, slowRanks.map(({ rank, device }) => (known(overview.ranks) ? `Rank ${rank}` : `Device ${device}`)))
  : null;
const linkName = (key) => LINK_NAMES[key] ?? key[0].toUpperCase() + key.slice(1);

function addSection(key, heading, controls, parts) {
  const head = element("div", { class: "head" }, heading, ...controls);
  document.getElementById("main").append(element("section", { id: key }, head, ...parts));
  document.getElementById("nav").append(element("a", { href: `#${key}` }, linkName(key)));
}

const capturePill = (state, name = "Capture") => pill(`${name} ${state}`, state.split(" ")[0]);

function tiles(keys) {
  const fields = keys.map((key) => data.answers.overview.fields.find((field) => field.key === key));
  const tile = ({ key, title, kind }) =>
    element("div", {}, element("dt", {}, title), element("dd", { class: overview[key] ? key : "" }, figure(kind, overview[key])));
  const tells = ({ key }) => known(overview[key]) && !(key === "steps" && !overview.steps) && !(key === "devices" && overview.devices < 2);
  return element("dl", { class: "tiles" }, ...fields.filter(tells).map(tile));
}

function splitBar() {
  if (!known(overview.compute_percent)) return [];
  const share = (key) => overview[`${key}_percent`];
  const part = ([key]) => element("div", { style: `flex:${share(key)};background:var(--${key})` });
  return [
    element("div", { class: "split" }, ...SPLIT.filter(([key]) => share(key)).map(part)),
    legend(SPLIT.map(([key, title]) => [key, `${title} ${figures.percent(share(key))}${share(key) ? ` · ${figures.time(overview[`${key}_us`])}` : ""}`])),
  ];
}

const noteOf = (answer) => (answer.note ? note(answer.note) : null);

function addReportOverview() {
  document.title = `npuprof: ${overview.input}`;
  const keys = ["elapsed_us", "median_step_us", "steps", "operators", "device_us", "peak_memory_bytes", "ranks", "devices"];
  const pills = [known(overview.chip) ? pill(`Ascend ${overview.chip}`, "") : null, capturePill(overview.capture)];
  addSection("overview", element("h1", {}, overview.input), pills, [tiles(keys), ...splitBar(), noteOf(data.answers.overview)]);
}

function addDiffOverview() {
  document.title = `npuprof: ${overview.a} against ${overview.b}`;
  const keys = ["change_percent", "slower", "faster", "appeared", "vanished", "unclear", "same", "a_step_us", "b_step_us"];
  const pills = [capturePill(overview.a_capture, "A:"), capturePill(overview.b_capture, "B:")];
  const regression = known(overview.regression) ? element("p", { class: "alert" }, `Regression: ${overview.regression}.`) : null;
  addSection("overview", element("h1", {}, `A: ${overview.a} → B: ${overview.b}`), pills, [tiles(keys), regression, noteOf(data.answers.overview)]);
  const changes = records(data.answers.changes);
  const halves = [diffChart(changes, overview), effectChart(changes)].map((parts) => element("div", {}, ...parts));
  addSection("plot", element("h2", {}, "B against A"), [], [element("div", { class: "halves" }, ...halves)]);
}

function addFindings(answer) {
  const entry = ({ code, rank, message }) => [
    element("dt", { class: `pill ${["damage", "unreadable-rank"].includes(code) ? "bad" : "warn"}` }, code),
    element("dd", {}, known(rank) && !/^(slow-rank|clock-offset|missing-rank)$/.test(code) ? `Rank ${rank}: ${message} ` : `${message} `,
      data.answers[EVIDENCE[code]] ? element("a", { href: `#${EVIDENCE[code]}` }, `See ${linkName(EVIDENCE[code]).toLowerCase()}`) : null),
  ];
  const heading = element("h2", {}, "Findings");
  if (answer.total) addSection("findings", heading, [], [element("dl", { class: "findings" }, ...records(answer).flatMap(entry))]);
  else addSection("findings", heading, [element("p", { class: "note good" }, "Nothing stands out.")], []);
}

function chartOf(key, rows) {
  const several = rows.some((row) => row.device !== rows[0].device);
  if (key === "steps") return splitChart(rows, (row) => `${several ? `Device ${row.device}, step` : "Step"} ${row.step}`, "duration_us");
  if (key === "ranks") return splitChart(rows, (row) => `Rank ${row.rank}`, "elapsed_us");
  return key === "memory" ? memoryCharts(data.curves) : [];
}

function addAnswer(key, answer) {
  const heading = element("h2", {}, answer.title);
  if (!answer.total) {
    addSection(key, heading, [note(`${answer.empty[0].toUpperCase()}${answer.empty.slice(1)}.`)], [noteOf(answer)]);
    return;
  }
  const hidden = [overview.devices === 1 && "device", key === "pipes" && "limit"];
  const { search, parts } = makeTable(key, answer, { hidden, reveal: timeline?.reveal.bind(timeline) });
  addSection(key, heading, [search], [...chartOf(key, records(answer)), ...parts, noteOf(answer)]);
}

function setTheme(dark) {
  document.documentElement.dataset.theme = dark ? "dark" : "light";
  document.getElementById("theme").textContent = dark ? "Light" : "Dark";
  dispatchEvent(new Event("themechange"));
}

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
setTheme(prefersDark.matches);
prefersDark.addEventListener("change", () => setTheme(prefersDark.matches));
document.getElementById("theme").addEventListener("click", () => setTheme(document.documentElement.dataset.theme !== "dark"));

if (data.command === "diff") addDiffOverview();
else addReportOverview();
if (data.answers.findings) addFindings(data.answers.findings);
if (timeline) {
  const { controls, parts } = timelineParts(timeline);
  addSection("timeline", element("h2", {}, "Timeline"), controls, parts);
}
for (const [key, answer] of Object.entries(data.answers)) {
  if (key !== "overview" && key !== "findings") addAnswer(key, answer);
}
