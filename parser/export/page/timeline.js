// The zoomable timeline, on a canvas. Times are nanoseconds from the first operator.

const LANE_NAMES = { steps: "Steps", communication: "Collectives", ranges: "Ranges", framework: "Framework", api: "CANN" };
const LANE_COLOURS = { steps: "step", communication: "exposed", ranges: "range", framework: "range", api: "host" };
const MUTED_LANES = ["steps", "ranges", "framework", "api"];
// On a narrow screen a lane's owner stands above it, not beside it.
const OWNER_WIDTH = innerWidth < 700 ? 0 : 106, GUTTER = OWNER_WIDTH + 80, AXIS = 24, ROW = 22, FAMILY_COLOURS = 7;
const LANE_ORDER = ["steps", "stream", "communication", "ranges", "framework", "api"];

function orderLanes(lanes) {
  const owners = [...new Set(lanes.map((lane) => lane.owner))];
  const apart = (list, a, b) => list.indexOf(a) - list.indexOf(b);
  return [...lanes].sort((a, b) => apart(owners, a.owner, b.owner) || apart(LANE_ORDER, a.kind, b.kind) || a.stream - b.stream);
}

// A row arrives as five numbers a block: start after the previous start, length, label, slices, busy time.
function unpackRows(timeline) {
  const rows = [];
  let top = AXIS;
  orderLanes(timeline.lanes).forEach((lane, i, lanes) => {
    const first = !i || lanes[i - 1].owner !== lane.owner;
    top += !first ? 1 : OWNER_WIDTH ? 10 : ROW;
    lane.rows.forEach((numbers, depth) => {
      const starts = new Float64Array(numbers.length / 5);
      starts.forEach((_, k) => (starts[k] = (k ? starts[k - 1] : 0) + numbers[5 * k]));
      const name = LANE_NAMES[lane.kind] ?? (lane.stream < 0 ? "Operators" : `Stream ${lane.stream}`);
      rows.push({ lane, numbers, starts, top, name, depth, first: first && !depth });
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

class Timeline {
  constructor(data, slowOwners) {
    this.data = data;
    this.slowOwners = slowOwners;
    this.rows = unpackRows(data);
    this.families = rankFamilies(data, this.rows);
    const colours = new Map(this.families.slice(0, FAMILY_COLOURS).map((family, i) => [family, `c${i}`]));
    this.labelColours = data.labels.map(([, family]) => colours.get(family) ?? "other");
    const extent = (rows) => [
      Math.min(...rows.map((row) => row.starts[0])),
      Math.max(...rows.map((row) => blockEnd(row, row.starts.length - 1))),
    ];
    const onDevices = this.rows.filter((row) => !row.lane.owner.startsWith("Thread"));
    this.limits = extent(this.rows);
    this.home = extent(onDevices.length ? onDevices : this.rows);
    this.canvas = element("canvas", { tabindex: 0, role: "application", "aria-label": "Timeline", "aria-describedby": "timeline-help" });
    this.canvas.style.height = `${this.rows.at(-1).top + ROW + 6}px`;
    this.readout = element("p", { class: "note", role: "status" });
    this.listen();
    this.show(...this.home);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    addEventListener("themechange", () => this.draw());
  }

  show(from, to) {
    const [least, most] = this.limits, margin = (most - least) / 100 + 50;
    const span = Math.min(Math.max(to - from, 100), most - least + 2 * margin);
    this.from = Math.max(least - margin, Math.min((from + to - span) / 2, most + margin - span));
    this.to = this.from + span;
    Object.assign(this.canvas.dataset, { from: this.from, to: this.to });
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  zoom(factor, around = (this.from + this.to) / 2) {
    this.show(around - (around - this.from) * factor, around + (this.to - around) * factor);
  }

  pan(share) {
    const ns = (this.to - this.from) * share;
    this.show(this.from + ns, this.to + ns);
  }

  get width() {
    return this.canvas.clientWidth - GUTTER;
  }

  timeAt(event) {
    return this.from + ((event.offsetX - GUTTER) / this.width) * (this.to - this.from);
  }

  describe({ row, k }) {
    const [length, label, count, busy] = row.numbers.slice(5 * k + 1, 5 * k + 5), time = (ns) => figures.time(ns / 1000);
    const [name, family, detail] = this.data.labels[label];
    const merged = count > 1 ? `${figures.count(count)} slices merged, busy for ${time(busy)}. The longest:` : "";
    const place = `${time(length)} at ${time(row.starts[k])} on ${row.lane.owner}, ${row.name}`;
    return [merged, name, family === name ? "" : family, detail, place].filter(Boolean);
  }

  blockUnder(event) {
    const row = this.rows.find(({ top }) => event.offsetY >= top && event.offsetY < top + ROW);
    if (!row || event.offsetX < GUTTER) return null;
    const ns = this.timeAt(event), slack = (this.to - this.from) / this.width, k = blockAt(row, ns + slack);
    return row.starts[k] <= ns + slack && blockEnd(row, k) >= ns - slack ? { row, k } : null;
  }

  select(chosen) {
    this.chosen = chosen;
    this.readout.textContent = chosen ? this.describe(chosen).join(" · ") : "";
    const start = chosen?.row.starts[chosen.k];
    const outside = chosen && (start > this.to || blockEnd(chosen.row, chosen.k) < this.from);
    this.pan(outside ? (start - this.from) / (this.to - this.from) - 0.5 : 0);
  }

  moveSelection(rowsDown, blocksOn) {
    const now = this.chosen;
    const row = now ? (this.rows[this.rows.indexOf(now.row) + rowsDown] ?? now.row) : this.rows[0];
    const k = row === now?.row ? now.k + blocksOn : blockAt(row, now ? now.row.starts[now.k] : (this.from + this.to) / 2);
    this.select({ row, k: Math.max(0, Math.min(k, row.starts.length - 1)) });
    const frame = this.canvas.parentElement;
    frame.scrollTop = Math.min(Math.max(frame.scrollTop, row.top + ROW - frame.clientHeight), row.top - AXIS);
  }

  fit(chosen) {
    if (!chosen) return;
    const from = chosen.row.starts[chosen.k], to = blockEnd(chosen.row, chosen.k);
    this.show(from - (to - from) / 10, to + (to - from) / 10);
  }

  reveal(from, to) {
    this.show(from - (to - from) / 4, to + (to - from) / 4);
    this.canvas.closest("section").scrollIntoView();
    this.canvas.focus({ preventScroll: true });
  }

  keyActions() {
    return [
      [["+", "=", "w"], () => this.zoom(0.5)],
      [["-", "s"], () => this.zoom(2)],
      [["ArrowLeft", "a"], () => this.pan(-0.2)],
      [["ArrowRight", "d"], () => this.pan(0.2)],
      [["0", "Home"], () => this.show(...this.home)],
      [["ArrowUp"], () => this.moveSelection(-1, 0)],
      [["ArrowDown"], () => this.moveSelection(1, 0)],
      [[","], () => this.moveSelection(0, -1)],
      [["."], () => this.moveSelection(0, 1)],
      [["Enter"], () => this.fit(this.chosen)],
    ];
  }

  listen() {
    const on = (type, listener) => this.canvas.addEventListener(type, listener, { passive: false });
    on("keydown", (event) => {
      const action = this.keyActions().find(([keys]) => keys.includes(event.key));
      if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
      event.preventDefault();
      action[1]();
    });
    // Until the timeline is clicked, the plain wheel scrolls the page.
    on("wheel", (event) => {
      if (!event.ctrlKey && (document.activeElement !== this.canvas || event.offsetX < GUTTER)) return;
      event.preventDefault();
      if (Math.abs(event.deltaX) > Math.abs(event.deltaY)) this.pan(event.deltaX / this.width);
      else this.zoom(Math.exp(Math.max(-0.5, Math.min(event.deltaY / 300, 0.5))), this.timeAt(event));
    });
    on("pointerdown", (event) => {
      this.canvas.setPointerCapture(event.pointerId);
      this.dragX = event.clientX;
      this.select(this.blockUnder(event));
    });
    on("pointermove", (event) => {
      const dragging = this.canvas.hasPointerCapture(event.pointerId), block = dragging ? null : this.blockUnder(event);
      if (dragging) this.pan((this.dragX - event.clientX) / this.width);
      this.dragX = event.clientX;
      showTip(event, block && this.describe(block).join("\n"));
    });
    on("pointerleave", (event) => showTip(event));
    on("dblclick", (event) => this.fit(this.blockUnder(event)));
  }

  // Draws at most about one block a pixel, so the cost follows the width and not the data.
  drawRow(pen, colour, row, x) {
    const pixel = (this.to - this.from) / this.width, { starts, numbers } = row;
    for (let k = blockAt(row, this.from); k < starts.length && starts[k] <= this.to; ) {
      const left = Math.max(x(starts[k]), GUTTER), width = Math.min(x(blockEnd(row, k)), GUTTER + this.width) - left;
      const label = numbers[5 * k + 2], merged = numbers[5 * k + 3] > 1;
      if (width >= 0) {
        pen.globalAlpha = merged ? 0.35 + 0.65 * Math.min(1, numbers[5 * k + 4] / (numbers[5 * k + 1] || 1)) : 1;
        pen.fillStyle = colour(LANE_COLOURS[row.lane.kind] ?? this.labelColours[label]);
        pen.fillRect(left, row.top, width > 3 ? width - 1 : Math.max(width, 1), ROW - 2);
        pen.globalAlpha = 1;
      }
      if (width > 36) {
        const text = merged ? `${numbers[5 * k + 3]} merged` : this.data.labels[label][0];
        const fits = (part) => pen.measureText(part).width < width - 8;
        pen.fillStyle = colour(MUTED_LANES.includes(row.lane.kind) ? "ink" : "on-slice");
        pen.fillText([text, text.split("/").at(-1), merged ? "" : this.data.labels[label][1]].find(fits) ?? "", left + 4, row.top + 14);
      }
      k = Math.max(k + 1, width < 1 ? blockAt(row, starts[k] + pixel) : 0);
    }
  }

  drawAxis(pen, colour, x, height) {
    const step = Math.max(1, tickStep(this.to - this.from, Math.max(3, this.width / 110)));
    const largest = Math.max(Math.abs(this.from), Math.abs(this.to));
    const power = Math.min(3, Math.floor(Math.log10(Math.max(largest, 1)) / 3));
    const places = Math.max(0, 3 * power - Math.floor(Math.log10(step)));
    for (const ns of ticks(this.from, this.to, step)) {
      pen.fillStyle = colour("line");
      pen.fillRect(x(ns), 4, 1, height);
      pen.fillStyle = colour("soft");
      const text = `${(ns / 1000 ** power).toFixed(places)} ${["ns", "µs", "ms", "s"][power]}`;
      if (x(ns) + 5 + pen.measureText(text).width <= GUTTER + this.width) pen.fillText(text, x(ns) + 5, 15);
    }
  }

  draw() {
    this.frame = null;
    const { canvas } = this, pen = canvas.getContext("2d"), style = getComputedStyle(canvas), colours = {};
    if (this.width <= 0) return;
    const colour = (name) => (colours[name] ??= style.getPropertyValue(`--${name}`));
    const x = (ns) => GUTTER + ((ns - this.from) / (this.to - this.from)) * this.width;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = `12px ${style.fontFamily}`;
    this.drawAxis(pen, colour, x, canvas.clientHeight);
    for (const row of this.rows) {
      this.drawRow(pen, colour, row, x);
      const { owner } = row.lane, isSlow = this.slowOwners.includes(owner);
      pen.fillStyle = colour(isSlow ? "warn" : "ink");
      if (row.first) pen.fillText(isSlow ? `${owner} (slow)` : owner, 2, row.top + (OWNER_WIDTH ? 14 : -5), 100);
      pen.fillStyle = colour("soft");
      if (!row.depth) pen.fillText(row.name, OWNER_WIDTH + 2, row.top + 14, GUTTER - OWNER_WIDTH - 6);
    }
    if (!this.chosen) return;
    const { row, k } = this.chosen, left = Math.max(x(row.starts[k]), GUTTER), width = x(blockEnd(row, k)) - left;
    pen.strokeStyle = colour("ink");
    pen.lineWidth = 2;
    if (width >= 0) pen.strokeRect(left, row.top, Math.min(Math.max(width, 1), this.width), ROW - 2);
  }
}

function timelineParts(timeline) {
  const { data, families } = timeline;
  const entries = families.slice(0, FAMILY_COLOURS).map((family, i) => [`c${i}`, family.slice(0, 40)]);
  if (families.length > FAMILY_COLOURS) entries.push(["other", "other operators"]);
  if (data.lanes.some((lane) => lane.kind === "communication")) entries.push(["exposed", "collectives"]);
  const notes = [
    data.grain && `Aggregated: ${figures.count(data.slices)} slices are drawn as ${figures.count(data.blocks)} blocks. ` +
      `Those within ${figures.time(data.grain / 1000)} are merged, and paler where less busy; choose steps with --step to see each one.`,
    data.hidesCalls && "Only the outer three levels of calls, on the first threads, are drawn.",
    data.hidesRanks && "Only the first ranks and the slow ones are drawn; --timeline writes them all.",
  ];
  const help = [["← →", "or drag to move"], ["+ −", "or click and scroll to zoom"], ["0", "resets"], ["↑ ↓ , .", "choose a slice"], ["Enter", "fits it"]];
  const hint = ([keys, text]) => element("span", {}, ...keys.split(" ").map((key) => element("kbd", {}, key)), ` ${text} `);
  return {
    controls: [
      button("Zoom in", () => timeline.zoom(0.5)),
      button("Zoom out", () => timeline.zoom(2)),
      button("Reset", () => timeline.show(...timeline.home)),
    ],
    parts: [
      element("div", { class: "scroll lanes" }, timeline.canvas),
      entries.length ? legend(entries) : null,
      timeline.readout,
      element("p", { class: "note keys", id: "timeline-help" }, ...help.map(hint)),
      ...notes.filter(Boolean).map(note),
    ],
  };
}
