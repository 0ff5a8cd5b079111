// Elements, figures, and tables that sort and search. Users' text only ever becomes a text node.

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
  change: (value) => `${value > 0 ? "+" : ""}${value.toFixed(1)}%`,
  real: (value) => value.toFixed(3),
};
const figure = (kind, value) => (known(value) ? figures[kind](value) : "N/A");

// For an axis, whose figures are round.
const tersely = (format) => (value) => format(value).replace(/(\.\d*?)0+ /, "$1 ").replace(". ", " ");

// An answer's rows as objects.
function records(answer) {
  return (answer?.rows ?? []).map((row) => Object.fromEntries(answer.fields.map((field, i) => [field.key, row[i]])));
}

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

// Names tend to differ at both ends, so a long one loses its middle.
function elided(text, tail = 16) {
  const LONGEST_WHOLE = 24, letters = [...text], cut = letters.length - tail;
  if (letters.length <= LONGEST_WHOLE) return text;
  const part = (...range) => element("span", {}, letters.slice(...range).join(""));
  return element("span", { class: "elided", title: text }, part(0, cut), part(cut));
}

// `reveal`, if there is a timeline, shows a stretch of time on it.
function cell(section, { key, kind }, row, reveal) {
  const value = row[key], text = figure(kind, value), align = kind === "text" ? "text" : "";
  const td = (look, content, style = "") => element("td", { class: `${align} ${look}`, style }, content);
  if (!known(value)) return td("unknown", text);
  if (key === "message") return td("prose", text);
  if (["verdict", "severity", "capture"].includes(key)) return td("", pill(text, text.split(" ")[0]));
  if (kind === "text") return td("", /shapes|types/.test(key) ? elided(text, 0) : elided(text));
  if (key === "start_us" && reveal) {
    const show = () => reveal(1000 * value, 1000 * (value + row.duration_us));
    return td("", button(text, show, { class: "link", title: "Show on the timeline" }));
  }
  const fill = `--fill:${Math.max(0, Math.min(value / 100, 1))}`;
  if (kind === "percent" && section === "pipes") return td(key === `${row.limit}_percent` ? "heat limit" : "heat", text, fill);
  return /^(share|last|shortfall)_percent$/.test(key) ? td("bar", text, fill) : td("", text);
}

const textOrder = new Intl.Collator("en", { numeric: true });

// Unknowns come last in either direction.
function rowOrder(key, direction) {
  return ({ [key]: a }, { [key]: b }) => {
    if (!known(a) || !known(b)) return known(b) - known(a);
    return direction * (typeof a === "string" ? textOrder.compare(a, b) : a - b);
  };
}

const isName = (field) => ["text", "id"].includes(field.kind);

// Gives the table, with its foot, and the search box that belongs to it. A few rows need neither.
function makeTable(section, answer, { hidden, reveal }) {
  const FEW_ROWS = 4, MORE_ROWS = 100;
  const rows = records(answer), isShort = answer.total <= FEW_ROWS;
  const fields = answer.fields.filter(({ key }, i) => !hidden.includes(key) && (!i || rows.some((row) => known(row[key]))));
  const body = element("tbody"), status = element("span", { role: "status" });
  let limit = rows.length <= 12 ? 12 : 10;

  function draw() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean), named = answer.fields.filter(isName);
    const has = (row, word) => named.some(({ key }) => String(row[key]).toLowerCase().includes(word));
    const found = rows.filter((row) => words.every((word) => has(row, word)));
    const line = (row) => element("tr", {}, ...fields.map((field) => cell(section, field, row, reveal)));
    body.replaceChildren(...found.slice(0, limit).map(line));
    more.hidden = found.length <= limit;
    status.textContent = found.length ? `${figures.count(Math.min(limit, found.length))} of ${figures.count(found.length)} rows` : "No row matches";
  }

  function sortBy(field, header) {
    const now = header.getAttribute("aria-sort"), ascending = now ? now === "descending" : isName(field);
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    rows.sort(rowOrder(field.key, ascending ? 1 : -1));
    draw();
  }

  const headers = fields.map((field) => {
    const header = element("th", { scope: "col", class: field.kind === "text" ? "text" : "", "data-key": field.key });
    header.append(button(field.title, () => sortBy(field, header)));
    return header;
  });
  const search = element("input", { type: "search", placeholder: "Search", "aria-label": `Search ${answer.title}`, input: draw });
  const more = button("Show more", () => {
    limit += MORE_ROWS;
    draw();
  });
  const cut = `This page holds the first ${figures.count(rows.length)} of ${figures.count(answer.total)} rows; --csv gives all.`;
  const table = element("table", { "aria-label": answer.title }, element("thead", {}, element("tr", {}, ...headers)), body);
  const foot = element("div", { class: "foot" }, more, status, answer.total > rows.length ? element("span", { class: "warn" }, cut) : null);
  draw();
  return { search: isShort ? null : search, parts: [element("div", { class: "scroll" }, table), isShort ? null : foot] };
}
