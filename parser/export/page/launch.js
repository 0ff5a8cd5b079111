// Who launched a block of the timeline: the framework's operator, then CANN's call.

// A row's launches are -1 for a block without one, and five numbers otherwise; launchers.h names them.
function launchNumbers(row, k) {
  let at = 0;
  for (let i = 0; i < k && at < row.launches.length; i++) at += row.launches[at] < 0 ? 1 : 5;
  return row.launches[at] >= 0 ? row.launches.slice(at, at + 5) : null;
}

// A call on a thread: the row that shows it, or the deepest that shows a call around it, and the names of those.
function hostHop(rows, thread, kind, from, length) {
  const own = rows.filter(({ lane }) => lane.owner === `Thread ${thread}` && lane.kind === kind), to = from + length;
  const around = own.map((row) => ({ row, k: blockAt(row, from) })).filter(({ row, k }) => row.starts[k] <= from && blockEnd(row, k) >= to);
  const isItself = ({ row, k }) => row.starts[k] === from && blockEnd(row, k) === to;
  const outer = around.filter((block) => !isItself(block) && !isMerged(block.row, block.k)).map(({ row, k }) => blockLabel(row, k)[0]);
  return { row: (around.find(isItself) ?? around.at(-1))?.row ?? own[0], from, to, outer };
}

// `hops` are those of the operator and the call whose thread is drawn. Null if nothing is known.
function launchOf({ row, k }, rows) {
  const numbers = launchNumbers(row, k);
  if (!numbers) return null;
  const [index, callLead, callLength, opLead, opLength] = numbers, launcher = data.timeline.launchers[index];
  const op = launcher.op ? hostHop(rows, launcher.opThread, "framework", row.starts[k] - opLead, opLength) : null;
  const call = launcher.call ? hostHop(rows, launcher.callThread, "api", row.starts[k] - callLead, callLength) : null;
  return { launcher, op, call, lead: callLead, hops: [op, call].filter((hop) => hop?.row) };
}

function launchParts({ row, k }, launch, fit) {
  if (!["stream", "communication"].includes(row.lane.kind) || isMerged(row, k) || row.lane.owner.startsWith("Rank")) return [];
  if (!launch) return [note("The input does not say who launched it.")];
  const { launcher, op, call, lead } = launch, lines = [];
  const times = (hop, thread) => ` on thread ${thread}, ${nanoseconds(hop.to - hop.from)} at ${nanoseconds(hop.from)}`;
  const path = (names) => element("strong", {}, names.join(" › "));
  if (launcher.isReplayed) lines.push(["Launched by", "a graph that the device replays"]);
  if (call) {
    const delay = lead >= 0
      ? `. The device began ${nanoseconds(lead)} after that.`
      : `. The device seems to begin ${nanoseconds(-lead)} before that, so its clock and the host's differ.`;
    lines.push(["Launched by", path([...call.outer, launcher.call]), times(call, launcher.callThread), delay]);
  }
  if (op) lines.push(["Operator", path(distinct([launcher.op, launcher.innerOp])), times(op, launcher.opThread)]);
  if (launcher.stack) {
    const frames = launcher.stack.split(/;\s*/).filter(Boolean), summary = element("summary", {}, element("code", {}, launcher.source || frames[0]));
    lines.push(["Stack", element("details", {}, summary, element("pre", { tabindex: 0 }, frames.join("\n")))]);
  }
  const entry = ([title, ...content]) => [element("dt", {}, title), element("dd", {}, ...content)];
  return [element("dl", {}, ...lines.flatMap(entry)), ...(launch.hops.length ? [button("Show with its launch", fit)] : [])];
}

function drawArrow(pen, from, to) {
  const HEAD = 9, angle = Math.atan2(to.y - from.y, to.x - from.x);
  pen.beginPath();
  pen.moveTo(from.x, from.y);
  pen.lineTo(to.x, to.y);
  pen.stroke();
  pen.beginPath();
  pen.moveTo(to.x, to.y);
  for (const side of [-0.45, 0.45]) pen.lineTo(to.x - HEAD * Math.cos(angle + side), to.y - HEAD * Math.sin(angle + side));
  pen.fill();
}
