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
  percent: (value) => `${value.toFixed(1)}%`,
  change: (value) => `${value > 0 ? "+" : ""}${value.toFixed(1)}%`,
  real: (value) => value.toFixed(3),
};
const figure = (kind, value) => (known(value) ? figures[kind](value) : "N/A");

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

function cell(section, field, value) {
  const node = element("td", {}, figure(field.kind, value));
  if (field.kind === "text") {
    node.classList.add("text");
    node.title = value;
  }
  if (!known(value)) node.classList.add("unknown");
  else if (field.key === "message") node.classList.add("prose");
  else if (["verdict", "severity", "capture"].includes(field.key)) node.classList.add(value.split(" ")[0]);
  else if (field.kind === "percent" && (section === "pipes" || /^(share|last)_/.test(field.key))) {
    node.classList.add(section === "pipes" ? "heat" : "bar");
    node.style.setProperty("--fill", `${Math.min(value, 100)}%`);
  }
  return node;
}

const textOrder = new Intl.Collator("en", { numeric: true });

// Unknowns come last in either direction.
function rowOrder(column, direction) {
  return ({ [column]: a }, { [column]: b }) => {
    if (!known(a) || !known(b)) return known(b) - known(a);
    return direction * (typeof a === "string" ? textOrder.compare(a, b) : a - b);
  };
}

// Gives the table, with its foot, and the search box that belongs to it.
function makeTable(section, answer) {
  const FIRST_ROWS = 10, MORE_ROWS = 100;
  const rows = [...answer.rows];
  const columns = answer.fields.map((_, i) => i).filter((i) => !i || rows.some((row) => known(row[i])));
  const body = element("tbody"), status = element("span", { role: "status" });
  let limit = FIRST_ROWS;

  function draw() {
    const words = search.value.toLowerCase().split(/\s+/).filter(Boolean);
    const named = columns.filter((i) => ["text", "id"].includes(answer.fields[i].kind));
    const has = (row, word) => named.some((i) => String(row[i]).toLowerCase().includes(word));
    const found = rows.filter((row) => words.every((word) => has(row, word)));
    const line = (row) => element("tr", {}, ...columns.map((i) => cell(section, answer.fields[i], row[i])));
    body.replaceChildren(...found.slice(0, limit).map(line));
    more.hidden = found.length <= limit;
    status.textContent = found.length ? `${Math.min(limit, found.length)} of ${figures.count(found.length)} rows` : "No row matches";
  }

  function sortBy(column, header) {
    const now = header.getAttribute("aria-sort");
    const ascending = now ? now === "descending" : ["text", "id"].includes(answer.fields[column].kind);
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    rows.sort(rowOrder(column, ascending ? 1 : -1));
    draw();
  }

  const headers = columns.map((i) => {
    const { key, title, kind } = answer.fields[i];
    const header = element("th", { scope: "col", class: kind === "text" ? "text" : "", "data-key": key });
    header.append(button(title, () => sortBy(i, header)));
    return header;
  });
  const search = element("input", { type: "search", placeholder: "Search", "aria-label": `Search ${answer.title}`, input: draw });
  const more = button("Show more", () => {
    limit += MORE_ROWS;
    draw();
  });
  const cut = `This page holds the first ${figures.count(rows.length)} of ${figures.count(answer.total)} rows; --csv gives all.`;
  const table = element("table", {}, element("thead", {}, element("tr", {}, ...headers)), body);
  const foot = element("div", { class: "foot" }, more, status, answer.total > rows.length ? element("span", { class: "warn" }, cut) : null);
  draw();
  return { search, parts: [element("div", { class: "scroll" }, table), foot] };
}
