// Links within the page, what they mark, the way back, and the search through everything.

// Where the reader is. Besides its section, a place may have the index of a finding or the words of a search, whose
// rows are then marked, and on the timeline an owner and a stretch of time. It is kept in the browser's history.
let place = {};
let markedRows = new Set();
const isMarked = (row) => markedRows.has(row);
// A notebook shows the page in a frame without an address, where the history is the notebook's.
const hasHistory = location.protocol !== "about:";
const origins = []; // the links that were followed, to which Back gives the focus

function rowsAt({ section, finding, words }) {
  if (!data.answers[section]) return [];
  if (known(finding)) return evidenceRows(records(data.answers.findings)[finding], section);
  return words ? rowsWith(section, words) : [];
}

function arrive(next) {
  place = next;
  markedRows = new Set(rowsAt(next));
  dispatchEvent(new Event("markchange"));
}

function visit(next) {
  const view = timeline && [timeline.from, timeline.to];
  if (hasHistory) {
    history.replaceState({ place, view, scroll: scrollY, origin: origins.push(document.activeElement) - 1 }, "");
    history.pushState({ place: next }, "", `#${next.section}`);
  }
  enter(next);
}

function enter(next) {
  arrive(next);
  const section = document.getElementById(next.section);
  section.scrollIntoView();
  section.focus({ preventScroll: true });
  if (next.section === "timeline") timeline.goTo(next);
}

addEventListener("popstate", ({ state }) => {
  if (!state) return;
  if (!known(state.scroll)) return enter(state.place);
  arrive(state.place);
  if (state.view) timeline.show(...state.view);
  origins[state.origin]?.focus({ preventScroll: true });
  scrollTo(0, state.scroll);
});

const follow = (next) => (event) => {
  event.preventDefault();
  visit(next);
};

const link = (text, next, attributes = {}) => element("a", { href: `#${next.section}`, click: follow(next), ...attributes }, text);

// The timeline's name for the device or rank of a row, if it is drawn. The devices of one process are ranks too.
function ownerOf({ rank, device }) {
  const ofRank = records(data.answers.ranks).find((row) => row.rank === rank)?.device;
  return [`Rank ${rank}`, `Device ${known(device) ? device : ofRank}`].find((owner) => timeline?.rowsOf(owner).length);
}

// The place of a step or a gap on the timeline, or null.
function placeInTime(row) {
  const owner = known(row.start_us) && known(row.duration_us) && ownerOf(row);
  return owner ? { section: "timeline", owner, from: 1000 * row.start_us, to: 1000 * (row.start_us + row.duration_us) } : null;
}

const wordsOf = (text) => text.toLowerCase().split(/\s+/).filter(Boolean);
const hasWords = (text, words) => words.every((word) => text.includes(word));
const isName = (field) => ["text", "id"].includes(field.kind);

// Findings name kernels, and the table of operators may have only their types.
let kernelNames;
function namesOfType(type) {
  if (!kernelNames) {
    kernelNames = new Map();
    const named = [data.answers.roofline, data.answers.pipes].flatMap(records).map((row) => [row.name, row.type]);
    for (const [name, family] of [...named, ...(data.timeline?.labels ?? [])]) {
      kernelNames.set(family, (kernelNames.get(family) ?? new Set()).add(name));
    }
  }
  return [...(kernelNames.get(type) ?? [])];
}

// All that a row may be called.
function namesOfRow(section, row) {
  const names = data.answers[section].fields.filter((field) => isName(field) && known(row[field.key])).map(({ key }) => String(row[key]));
  if (section === "links") return [...names, `${row.source}-${row.destination}`];
  if (section !== "operators" || known(row.name)) return names;
  // A job's page knows no kernels but those that its findings name. Such a name ends in its type.
  const subjects = records(data.answers.findings).map(({ subject }) => subject).filter((subject) => subject.endsWith(`_${row.type}`));
  return names.concat(namesOfType(row.type), subjects);
}

const searchTexts = new WeakMap();
function rowHasWords(section, row, words) {
  if (!words.length) return true;
  if (!searchTexts.has(row)) searchTexts.set(row, namesOfRow(section, row).join("\n").toLowerCase());
  return hasWords(searchTexts.get(row), words);
}

const rowsWith = (section, words) => records(data.answers[section]).filter((row) => rowHasWords(section, row, words));

// A link to each section that has the words.
function searchResults(words) {
  const tables = [...document.querySelectorAll("#findings, section:has(table)")].map(({ id }) => [id, rowsWith(id, words).length]);
  const found = [...tables, ["timeline", timeline?.find(words).count]].filter(([, count]) => count);
  const links = found.map(([section, count]) => link(`${sectionName(section)} (${figures.count(count)})`, { section, words }));
  return links.length ? ["Found in", ...links] : ["Nothing on this page has that name."];
}

function startSearch() {
  const box = document.getElementById("search"), results = document.getElementById("found");
  box.addEventListener("input", () => {
    const words = wordsOf(box.value);
    results.replaceChildren(...(words.length ? searchResults(words) : []));
  });
  box.addEventListener("keydown", ({ key }) => key === "Enter" && results.querySelector("a")?.click());
  addEventListener("keydown", (event) => {
    if (event.key !== "/" || event.target instanceof HTMLInputElement) return;
    event.preventDefault();
    box.focus();
  });
}
