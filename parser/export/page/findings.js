// The findings: what is wrong, what to change, what that would win, and links to the rows that show it.

// By code, the sections that hold the evidence. A page links to those of them that it has.
const EVIDENCE = {
  "damage": ["ledger"], "never-ended": ["ledger"], "undescribed-kernels": ["ledger"],
  "host-bound": ["idle", "waits"], "blocking-launches": ["idle", "calls"], "tiny-kernels": ["idle"],
  "host-stall": ["gaps", "idle"], "idle-gap": ["gaps"],
  "fusible": ["sequences"], "layout-overhead": ["operators"], "aicpu": ["operators"],
  "memory-bound": ["roofline", "pipes"], "idle-cores": ["roofline"], "last-wave": ["roofline"],
  "dynamic-shapes": ["roofline"], "unaligned-shapes": ["roofline"],
  "leak": ["memory", "owners"], "out-of-memory": ["memory", "owners"],
  "slow-rank": ["ranks", "rank_steps"], "pipeline-imbalance": ["ranks"], "pipeline-bubble": ["ranks"], "unequal-experts": ["ranks"],
  "hang": ["ranks"], "missing-rank": ["ranks"], "clock-offset": ["clocks"], "slow-link": ["links"],
  "exposed-communication": ["collectives"], "small-collectives": ["collectives"], "unaligned-transfers": ["collectives"],
  "contention": ["collectives"], "retransmission": ["collectives"],
};
const GRAVE_CODES = ["damage", "unreadable-rank", "hang", "out-of-memory"];

// Whether a number is in a list such as "0-3, 7".
function isListed(number, list) {
  return [...String(list).matchAll(/(\d+)(?:-(\d+))?/g)].some(([, first, last]) => number >= +first && number <= +(last ?? first));
}

// Where the subject alone does not tell a finding's rows.
const EVIDENCE_TESTS = {
  "hang ranks": ({ evidence }, row) => isListed(row.rank, evidence.absent_ranks),
  "slow-rank rank_steps": ({ evidence }, row) => isListed(row.step, evidence.steps),
  "host-stall gaps": ({ evidence }, row) => row.start_us === evidence.start_us,
  "idle-gap gaps": ({ evidence }, row) => row.start_us === evidence.start_us,
  "host-bound idle": (finding, row) => row.waited_for === "host",
  "aicpu operators": (finding, row) => row.core === "AI_CPU",
  "layout-overhead operators": ({ evidence }, row) => evidence.counted_types?.split(" ").includes(row.type),
};

// The rows of the finding's rank or device, and of those the ones that it names, if it names any.
function evidenceRows(finding, section) {
  const rows = records(data.answers[section]);
  const key = ["rank", "device"].find((name) => known(finding[name]) && rows.some((row) => known(row[name])));
  const own = key ? rows.filter((row) => row[key] === finding[key]) : rows;
  const test = EVIDENCE_TESTS[`${finding.code} ${section}`];
  const isNamed = (row) => known(finding.subject) && namesOfRow(section, row).includes(finding.subject);
  const named = own.filter((row) => (test ? test(finding, row) : isNamed(row)));
  // A kernel has a row for each of its shapes, and a finding may be about one.
  const shaped = named.filter((row) => finding.message.includes(` on ${row.shapes} `));
  if (named.length) return shaped.length ? shaped : named;
  return own.length < rows.length ? own : [];
}

// Whether a job passes on what one rank's own report found.
function isOfOneRank({ code, rank }) {
  const ofJobs = ["ranks", "clocks", "links", "collectives"];
  return known(rank) && !data.answers.gaps && !ofJobs.includes(EVIDENCE[code]?.[0]);
}

function rankReportNote(finding) {
  const folder = isOfOneRank(finding) ? records(data.answers.ranks).find((row) => row.rank === finding.rank)?.folder : undefined;
  return known(folder) ? element("p", { class: "note" }, "The report of ", element("code", {}, folder), " has this rank's own sections.") : null;
}

function evidenceLinks(finding, index) {
  const sections = (EVIDENCE[finding.code] ?? []).filter((section) => data.answers[section]?.total);
  // A job's page lacks the sections of one rank, but can say which rank and which operator it is.
  if (isOfOneRank(finding)) sections.push(...["ranks", "operators"].filter((key) => !sections.includes(key) && evidenceRows(finding, key).length));
  const links = sections.map((section) => link(sectionName(section), { section, finding: index }));
  const { start_us, longest_us } = finding.evidence;
  // A rank counts its times from its own start, not from the job's.
  const gap = isOfOneRank(finding) ? null : placeInTime({ ...finding, start_us, duration_us: longest_us });
  const owner = (overview.devices > 1 || overview.ranks > 1) && ownerOf(finding);
  if (gap) links.push(link("Timeline", gap));
  else if (owner) links.push(link(`${owner} on the timeline`, { section: "timeline", owner }));
  return links;
}

// A figure's name ends in its unit.
function evidenceFigure([name, value]) {
  const units = [[/_us$/, "time"], [/_percent$/, "percent"], [/(^|_)bytes$/, "bytes"]];
  const [suffix, kind] = units.find(([pattern]) => pattern.test(name)) ?? [/$/, "real"];
  const text = typeof value === "number" ? figures[kind](value) : String(value);
  return element("div", {}, element("dt", {}, (name.replace(suffix, "") || name).replaceAll("_", " ")), element("dd", {}, text));
}

function gainOf({ gain_us }) {
  if (!known(gain_us)) return null;
  const percent = data.elapsed ? (100 * 1000 * gain_us) / data.elapsed : null;
  return element("div", { class: "gain" }, element("span", {}, "wins up to ", element("strong", {}, figures.time(gain_us))),
    percent && element("i", { style: `--fill:${Math.min(percent / 100, 1)}` }),
    percent && element("span", {}, `${percent.toFixed(percent < 10 ? 1 : 0)}% of the run`));
}

function findingEntry(finding, index) {
  const { code, rank, device, message, action, evidence } = finding;
  const where = [known(rank) && `Rank ${rank}`, overview.devices > 1 && known(device) && `Device ${device}`].find(Boolean);
  const numbers = Object.entries(typeof evidence === "object" ? evidence : {}).filter(([, value]) => known(value) && value !== "");
  const links = evidenceLinks(finding, index);
  const details = element("details", {}, element("summary", {}, "Figures"), element("dl", {}, ...numbers.map(evidenceFigure)));
  const entry = element("li", {},
    element("div", { class: "verdict" },
      element("h3", { class: `pill ${GRAVE_CODES.includes(code) ? "bad" : "warn"}` }, code),
      where ? element("span", { class: "where" }, where) : null,
      gainOf(finding)),
    element("div", {},
      element("p", { class: "message" }, message),
      known(action) ? element("p", { class: "action" }, element("strong", {}, "Change: "), action) : null,
      element("div", { class: "evidence" }, links.length ? "See" : null, ...links, numbers.length ? details : null),
      rankReportNote(finding)));
  addEventListener("markchange", () => entry.classList.toggle("marked", isMarked(finding)));
  return entry;
}

function addFindings(answer) {
  const hasGains = records(answer).some((finding) => known(finding.gain_us));
  if (!answer.total) {
    addSection("findings", "Findings", [element("p", { class: "note good" }, "Nothing stands out.")], [noteOf(answer)]);
    return;
  }
  const list = element("ol", { class: "findings" }, ...records(answer).map(findingEntry));
  addSection("findings", "Findings", [hasGains ? note("Each gain is an upper bound over the whole profile.") : null], [list, noteOf(answer)]);
}
