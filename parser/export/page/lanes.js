// The timeline's lanes, unpacked into rows of blocks. Times are nanoseconds from the first operator.

const LANE_NAMES = { steps: "Steps", layers: "Layers", communication: "Collectives", ranges: "Ranges", framework: "Framework", api: "CANN" };
const LANE_COLOURS = { steps: "step", layers: "step", communication: "exposed", ranges: "range", framework: "range", api: "host" };
const MUTED_LANES = ["steps", "layers", "ranges", "framework", "api"];
// On a narrow screen a lane's owner stands above it, not beside it.
const OWNER_WIDTH = innerWidth < 700 ? 0 : 106, GUTTER = OWNER_WIDTH + 80, AXIS = 24, ROW = 22, FAMILY_COLOURS = 7;
const LANE_ORDER = ["steps", "layers", "stream", "communication", "ranges", "framework", "api"];

function orderLanes(lanes) {
  const owners = distinct(lanes.map((lane) => lane.owner));
  const apart = (list, a, b) => list.indexOf(a) - list.indexOf(b);
  return [...lanes].sort((a, b) => apart(owners, a.owner, b.owner) || apart(LANE_ORDER, a.kind, b.kind) || a.stream - b.stream);
}

// A rank has a lane for each of its groups, which its role names best.
function laneName({ owner, kind, stream, rows }) {
  if (kind === "stream") return stream < 0 ? "Operators" : `Stream ${stream}`;
  if (kind !== "communication" || !owner.startsWith("Rank")) return LANE_NAMES[kind];
  const group = blockLabel(rows[0], 0)[2];
  const role = records(data.answers.collectives).find((row) => row.group === group && known(row.role))?.role;
  return role ?? (group.length > 11 ? `…${group.slice(-10)}` : group || LANE_NAMES[kind]);
}

// A row arrives as five numbers a block: start after the previous start, length, label, slices, busy time.
function unpackRows(timeline) {
  const rows = [];
  let top = AXIS;
  orderLanes(timeline.lanes).forEach((lane, i, lanes) => {
    const first = !i || lanes[i - 1].owner !== lane.owner;
    top += !first ? 1 : OWNER_WIDTH ? 10 : ROW;
    lane.rows.forEach(({ numbers, launches }, depth) => {
      const starts = new Float64Array(numbers.length / 5);
      starts.forEach((_, k) => (starts[k] = (k ? starts[k - 1] : 0) + numbers[5 * k]));
      const busyBefore = new Float64Array(starts.length + 1);
      starts.forEach((_, k) => (busyBefore[k + 1] = busyBefore[k] + numbers[5 * k + (numbers[5 * k + 3] > 1 ? 4 : 1)]));
      rows.push({ lane, numbers, launches, starts, busyBefore, top, name: laneName(lane), depth, first: first && !depth });
      top += ROW;
    });
  });
  return rows;
}

const blockEnd = (row, k) => row.starts[k] + row.numbers[5 * k + 1];

// The last block that starts by an instant, or the first.
function blockAt(row, ns) {
  let low = 0, high = row.starts.length - 1;
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    if (row.starts[middle] <= ns) low = middle;
    else high = middle - 1;
  }
  return low;
}

const blockLabel = (row, k) => data.timeline.labels[row.numbers[5 * k + 2]];
const isMerged = (row, k) => row.numbers[5 * k + 3] > 1;

// The block that holds an instant, or else the nearest.
function nearestBlock(row, ns) {
  const k = blockAt(row, ns), isNextNearer = k + 1 < row.starts.length && row.starts[k + 1] - ns < ns - blockEnd(row, k);
  return isNextNearer ? k + 1 : k;
}

// The operator types that take the most time get a colour each.
function rankFamilies(timeline, rows) {
  const totals = new Map();
  for (const { lane, numbers } of rows) {
    for (let i = 0; lane.kind === "stream" && i < numbers.length; i += 5) {
      const family = timeline.labels[numbers[i + 2]][1];
      totals.set(family, (totals.get(family) ?? 0) + numbers[i + 1]);
    }
  }
  return [...totals].sort((a, b) => b[1] - a[1]).map(([family]) => family);
}
