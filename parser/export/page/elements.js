// The page's data, and the elements and figures that show it. Users' text only ever becomes a text node.

const data = JSON.parse(document.getElementById("payload").textContent);

function element(tag, attributes = {}, ...children) {
  const node = tag.startsWith("svg:")
    ? document.createElementNS("http://www.w3.org/2000/svg", tag.slice(4))
    : document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) {
    if (typeof value === "function") node.addEventListener(name, value);
    else node.setAttribute(name, value);
  }
  node.append(...children.filter((child) => child !== null));
  return node;
}

const known = (value) => value !== "N/A" && value !== undefined;
const note = (text) => element("p", { class: "note" }, text);
const pill = (text, tone) => element("span", { class: `pill ${tone}` }, text);
const button = (text, click, attributes = {}) => element("button", { type: "button", click, ...attributes }, text);

const warning = (text, tone = "warn") => element("p", { class: `alert ${tone}` }, text);
const capital = (text) => text[0].toUpperCase() + text.slice(1);
const counted = (count, noun) => `${figures.count(count)} ${noun}${count === 1 ? "" : "s"}`;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
// Spreading a long list into Math.max would overflow the stack.
const greatest = (numbers) => numbers.reduce((a, b) => Math.max(a, b), -Infinity);
const least = (numbers) => numbers.reduce((a, b) => Math.min(a, b), Infinity);
const distinct = (values) => [...new Set(values)];

function scaled(size, step, units) {
  let unit = 0;
  for (; unit < units.length - 1 && Math.abs(size) >= 999.5; unit++) size /= step;
  const places = !unit || Math.abs(size) >= 99.95 ? 0 : Math.abs(size) >= 9.995 ? 1 : 2;
  return size ? `${size.toFixed(places)} ${units[unit]}` : "0";
}

const figures = {
  text: (value) => value,
  id: String,
  count: (value) => value.toLocaleString("en-US"),
  time: (us) => scaled(us * 1000, 1000, ["ns", "µs", "ms", "s"]),
  bytes: (bytes) => scaled(bytes, 1024, ["B", "KiB", "MiB", "GiB"]),
  percent: (value) => `${(+value.toFixed(1)).toFixed(1)}%`,
  change: (value) => `${value >= 0.05 ? "+" : ""}${figures.percent(value)}`,
  real: (value) => (Math.abs(value) < 100 ? String(+value.toPrecision(3)) : Math.round(value).toLocaleString("en-US")),
};
const nanoseconds = (ns) => figures.time(ns / 1000);
const figure = (kind, value) => (known(value) ? figures[kind](value) : "N/A");

// For an axis, whose figures are round.
const tersely = (format) => (value) => format(value).replace(/(\.\d*?)0+ /, "$1 ").replace(". ", " ");

// An answer's rows as objects.
function records(answer) {
  if (!answer) return [];
  answer.records ??= answer.rows.map((row) => Object.fromEntries(answer.fields.map((field, i) => [field.key, row[i]])));
  return answer.records;
}

const [overview = {}] = records(data.answers.overview);

function legend(entries) {
  const entry = ([colour, text]) => element("span", {}, element("i", { style: `background:var(--${colour})` }), text);
  return element("div", { class: "legend" }, ...entries.map(entry));
}

function showTip(event, text) {
  const tip = document.getElementById("tip");
  tip.hidden = !text;
  if (!text) return;
  tip.textContent = text;
  tip.style.left = `${Math.max(0, Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${Math.min(event.clientY + 16, innerHeight - tip.offsetHeight - 4)}px`;
}

const tipped = (text) => ({ pointermove: (event) => showTip(event, text), pointerleave: (event) => showTip(event) });

// A long name or list wraps between its parts. Past a few lines it is cut, and its tooltip has the whole.
function wrapped(text) {
  const LONGEST_UNBROKEN = 26;
  if (text.length <= LONGEST_UNBROKEN) return text;
  const parts = text.split(/(?<=[/_;.:])(?=[^/_;.:])/).flatMap((part) => [part, element("wbr")]);
  return element("span", { class: "wrapped", title: text }, ...parts);
}

const SECTION_NAMES = { rank_steps: "Steps by rank", matmuls: "MatMul", layer_operators: "In a layer" };
const sectionName = (key) => SECTION_NAMES[key] ?? capital(key);

// A section that only says that it is empty gets no link.
function addSection(key, title, controls, parts, { isEmpty = false } = {}) {
  const head = element("div", { class: "head" }, element("h2", {}, title), ...controls);
  document.getElementById("main").append(element("section", { id: key, tabindex: -1, class: isEmpty ? "empty" : "" }, head, ...parts));
  if (!isEmpty) document.getElementById("nav").append(link(sectionName(key), { section: key }));
}

// What stands above the sections: the input's name, and whatever makes the figures below it doubtful or partial.
function addTitle(title, pills, warnings) {
  document.title = `npuprof: ${title}${data.filter ? " (filtered)" : ""}`;
  const filter = data.filter
    ? element("p", { class: "alert warn", id: "filter" }, "Filtered with ", element("code", {}, data.filter.flags.trim()), ". This page shows a part of the run.",
      data.filter.hides && data.command === "report" ? " Operators that are hidden by name, stream or as warm-up still count in shares and findings." : null)
    : null;
  const head = element("div", { class: "head" }, element("h1", {}, title), ...pills);
  document.getElementById("main").append(element("div", { id: "title", tabindex: -1 }, head, ...warnings, filter));
  document.getElementById("filtered").hidden = !data.filter;
}

const capturePill = (state, name = "Capture") => pill(`${name} ${state}`, state.split(" ")[0]);
const noteOf = (answer) => (answer.note ? note(answer.note) : null);

function tiles(keys, titles = {}) {
  const fields = keys.map((key) => data.answers.overview.fields.find((field) => field.key === key));
  const tile = ({ key, title, kind }) =>
    element("div", {}, element("dt", {}, titles[key] ?? title), element("dd", { class: overview[key] ? key : "" }, figure(kind, overview[key])));
  return element("dl", { class: "tiles" }, ...fields.filter((field) => field && known(overview[field.key])).map(tile));
}
