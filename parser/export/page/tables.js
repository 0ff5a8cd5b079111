// Tables that sort and search, and that put first the rows which a link marks.

const signedTime = (us) => `${us > 0 ? "+" : ""}${figures.time(us)}`;
const hasBar = (key) => /^(share|last|shortfall|peak|link)_percent$/.test(key);

function textCell(key, text) {
  if (["verdict", "severity", "capture"].includes(key)) return pill(text, text.split(" ")[0]);
  return wrapped(text);
}

function cell(section, { key, kind }, row, isLeading) {
  const value = row[key], text = figure(kind, value), looks = `${kind === "text" ? "text" : ""} ${isLeading ? "leading" : ""}`;
  const td = (look, content, style = "") => element("td", { class: `${looks} ${look}`, style }, content);
  if (!known(value)) return td("unknown", text);
  if (key === "message") return td("prose", text);
  if (kind === "text") return td("", textCell(key, text));
  if (key === "start_us" && placeInTime(row)) return td("", link(text, placeInTime(row), { title: "Show on the timeline" }));
  if (key === "effect_us") return td("", signedTime(value));
  if (key === "change_us") return td(value > 0 ? "bad" : "good", signedTime(value));
  const fill = `--fill:${Math.max(0, Math.min(value / 100, 1))}`;
  if (kind === "percent" && section === "pipes") return td(key === `${row.limit}_percent` ? "heat limit" : "heat", text, fill);
  return hasBar(key) ? td("bar", text, fill) : td("", text);
}

const textOrder = new Intl.Collator("en", { numeric: true });

// Unknowns come last in either direction.
function rowOrder(key, direction) {
  return ({ [key]: a }, { [key]: b }) => {
    if (!known(a) || !known(b)) return known(b) - known(a);
    return direction * (typeof a === "string" ? textOrder.compare(a, b) : a - b);
  };
}

// The columns that have something to say, and those of them that are shown at first.
function chooseFields(section, answer) {
  const MOST_FIELDS = 10, KEPT_DETAILS = ["device", "stage", "group", "start_us"];
  const rows = records(answer), lacksCores = section === "roofline" && !rows.some((row) => known(row.cores_used));
  const hidden = [overview.devices === 1 && "device", section === "pipes" && "limit", lacksCores && "cores"];
  const all = answer.fields.filter(({ key }, i) => !hidden.includes(key) && (!i || rows.some((row) => known(row[key]))));
  const isKept = ({ key, isDetail }) => !isDetail || KEPT_DETAILS.includes(key) || (key === "name" && !all.some((field) => field.key === "shapes"));
  return { all, main: all.length > MOST_FIELDS ? all.filter(isKept) : all };
}

// The column that says what a row is. It stays in view while the others scroll.
function leadingField(fields) {
  const named = ["rank", "part", "type", "name", "next", "step", "operator", "cause", "owner"].map((key) => fields.find((field) => field.key === key));
  return named.find(Boolean) ?? fields.find((field) => field.kind === "text");
}

function markNote(count) {
  if (!count) return "";
  const cause = known(place.finding) ? records(data.answers.findings)[place.finding].code : `“${place.words.join(" ")}”`;
  return `${counted(count, "row")} marked for ${cause}.${hasHistory ? " Back returns." : ""}`;
}

// Gives the table, with its foot, and the search box that belongs to it. A few rows need neither.
function makeTable(section, answer) {
  const FEW_ROWS = 4, MORE_ROWS = 100;
  const rows = [...records(answer)], isShort = answer.total <= FEW_ROWS, { all, main } = chooseFields(section, answer);
  const head = element("tr"), body = element("tbody"), status = element("span", { role: "status" });
  const marks = element("p", { class: "note marks" });
  let limit = rows.length <= 12 ? 12 : 10, fields = main, hadMarks = false;

  function draw() {
    const words = wordsOf(search.value), matching = rows.filter((row) => rowHasWords(section, row, words));
    const marked = matching.filter(isMarked), found = marked.concat(matching.filter((row) => !isMarked(row)));
    const leading = leadingField(fields);
    const line = (row) => element("tr", { class: isMarked(row) ? "marked" : "" }, ...fields.map((field) => cell(section, field, row, field === leading)));
    head.replaceChildren(...fields.map((field) => headers.get(field)));
    body.replaceChildren(...found.slice(0, limit).map(line));
    for (const [field, header] of headers) header.classList.toggle("leading", field === leading);
    more.hidden = found.length <= limit;
    status.textContent = found.length ? `${figures.count(Math.min(limit, found.length))} of ${counted(found.length, "row")}` : "No row matches";
    marks.textContent = markNote(marked.length);
  }

  function sortBy(field, header) {
    const now = header.getAttribute("aria-sort"), ascending = now ? now === "descending" : isName(field);
    headers.forEach((other) => other.removeAttribute("aria-sort"));
    header.setAttribute("aria-sort", ascending ? "ascending" : "descending");
    rows.sort(rowOrder(field.key, ascending ? 1 : -1));
    draw();
    header.firstChild.focus({ preventScroll: true });
  }

  const headers = new Map(all.map((field) => {
    const header = element("th", { scope: "col", class: field.kind === "text" ? "text" : "", "data-key": field.key });
    header.append(button(field.title, () => sortBy(field, header)));
    return [field, header];
  }));
  const search = element("input", { type: "search", placeholder: "Filter rows", "aria-label": `Filter ${answer.title}`, input: draw });
  const more = button("Show more", () => {
    limit += MORE_ROWS;
    draw();
  });
  const widen = button("All columns", () => {
    fields = fields === main ? all : main;
    widen.textContent = fields === main ? "All columns" : "Fewer columns";
    draw();
  });
  addEventListener("markchange", () => {
    const hasMarks = place.section === section && markedRows.size > 0;
    if (hasMarks) search.value = "";
    if (hasMarks || hadMarks) draw();
    hadMarks = hasMarks;
  });
  const cut = `This page holds the first ${figures.count(rows.length)} of ${figures.count(answer.total)} rows; --csv gives all.`;
  const table = element("table", { "aria-label": answer.title }, element("thead", {}, head), body);
  const foot = element("div", { class: "foot" }, more, main.length < all.length ? widen : null, isShort ? null : status,
    answer.total > rows.length ? element("span", { class: "warn" }, cut) : null);
  draw();
  return { search: isShort ? null : search, parts: [marks, element("div", { class: "scroll" }, table), foot] };
}

function addAnswer(key, answer, chart = []) {
  if (!answer.total) {
    addSection(key, answer.title, [note(`${capital(answer.empty)}.`)], [noteOf(answer)], { isEmpty: true });
    return;
  }
  const { search, parts } = makeTable(key, answer);
  addSection(key, answer.title, [search], [...chart, ...parts, noteOf(answer)]);
}
