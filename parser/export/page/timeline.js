// The zoomable timeline, on a canvas.

class Timeline {
  constructor(data) {
    this.data = data;
    this.slowOwners = [];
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
    this.launchPanel = element("div", { class: "launch" });
    this.listen();
    this.show(...this.home);
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    addEventListener("themechange", () => this.draw());
    addEventListener("markchange", () => this.redraw());
  }

  redraw() {
    this.frame ??= requestAnimationFrame(() => this.draw());
  }

  // The rows of a device or a rank, such as "Device 3".
  rowsOf(owner) {
    return this.rows.filter((row) => row.lane.owner === owner);
  }

  // For each label, whether it has all these words.
  labelsWith(words) {
    return this.data.labels.map((label) => hasWords(label.join(" ").toLowerCase(), words));
  }

  // The blocks whose label has all these words: their number, and the longest.
  find(words) {
    const matches = this.labelsWith(words), found = { count: 0, longest: null };
    let longestLength = -1;
    for (const row of matches.includes(true) ? this.rows : []) {
      for (let k = 0; k < row.starts.length; k++) {
        if (!matches[row.numbers[5 * k + 2]]) continue;
        found.count++;
        if (row.numbers[5 * k + 1] > longestLength) [found.longest, longestLength] = [{ row, k }, row.numbers[5 * k + 1]];
      }
    }
    return found;
  }

  show(from, to) {
    const [first, last] = this.limits, margin = (last - first) / 100 + 50;
    const span = Math.min(Math.max(to - from, 100), last - first + 2 * margin);
    this.from = Math.max(first - margin, Math.min((from + to - span) / 2, last + margin - span));
    this.to = this.from + span;
    Object.assign(this.canvas.dataset, { from: this.from, to: this.to });
    this.redraw();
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
    const [length, label, count, busy] = row.numbers.slice(5 * k + 1, 5 * k + 5);
    const [name, family, detail] = this.data.labels[label];
    const merged = count > 1 ? `${figures.count(count)} slices merged, busy for ${nanoseconds(busy)}. The longest:` : "";
    const where = `${nanoseconds(length)} at ${nanoseconds(row.starts[k])} on ${row.lane.owner}, ${row.name}`;
    return [merged, name, family === name || row.lane.kind === "layers" ? "" : family, detail, where].filter(Boolean);
  }

  blockUnder(event) {
    const row = this.rows.find(({ top }) => event.offsetY >= top && event.offsetY < top + ROW);
    if (!row || event.offsetX < GUTTER) return null;
    const ns = this.timeAt(event), slack = (this.to - this.from) / this.width, k = blockAt(row, ns + slack);
    return row.starts[k] <= ns + slack && blockEnd(row, k) >= ns - slack ? { row, k } : null;
  }

  // `anchor` is the instant at which the up and down keys stay, however long the blocks that they pass.
  select(chosen, anchor = chosen && (chosen.row.starts[chosen.k] + blockEnd(chosen.row, chosen.k)) / 2) {
    this.chosen = chosen;
    this.anchor = anchor;
    this.launch = chosen && launchOf(chosen, this.rows);
    this.readout.textContent = chosen ? this.describe(chosen).join(" · ") : "";
    this.launchPanel.replaceChildren(...(chosen ? launchParts(chosen, this.launch, () => this.fitLaunch()) : []));
    this.redraw();
  }

  isInView(row, k) {
    return row.starts[k] <= this.to && blockEnd(row, k) >= this.from;
  }

  scrollTo(first, last = first) {
    const frame = this.canvas.parentElement;
    frame.scrollTop = Math.min(Math.max(frame.scrollTop, last.top + ROW - frame.clientHeight), first.top - AXIS - 10);
  }

  // To the next row up or down that has something in view. The view itself never moves.
  moveAcross(direction) {
    const anchor = this.chosen && this.anchor >= this.from && this.anchor <= this.to ? this.anchor : (this.from + this.to) / 2;
    const step = this.chosen ? direction : 1;
    for (let i = this.rows.indexOf(this.chosen?.row) + step; this.rows[i]; i += step) {
      const row = this.rows[i], k = nearestBlock(row, anchor);
      if (!this.isInView(row, k)) continue;
      this.select({ row, k }, anchor);
      this.scrollTo(row);
      return;
    }
  }

  moveAlong(direction) {
    if (!this.chosen) return this.moveAcross(1);
    const { row } = this.chosen, k = Math.max(0, Math.min(this.chosen.k + direction, row.starts.length - 1));
    this.select({ row, k });
    if (!this.isInView(row, k)) this.pan((row.starts[k] - this.from) / (this.to - this.from) - 0.5);
  }

  showAround(from, to, share) {
    this.show(from - (to - from) * share, to + (to - from) * share);
  }

  fit(chosen) {
    if (chosen) this.showAround(chosen.row.starts[chosen.k], blockEnd(chosen.row, chosen.k), 0.1);
  }

  fitLaunch() {
    if (!this.launch?.hops.length) return;
    const { row, k } = this.chosen, hops = [...this.launch.hops, { from: row.starts[k], to: blockEnd(row, k) }];
    this.showAround(least(hops.map((hop) => hop.from)), greatest(hops.map((hop) => hop.to)), 0.15);
  }

  // Follows a link: to a stretch of time or the whole run of a device or a rank, or to what a search found.
  goTo({ owner, from, to, words }) {
    const found = words && this.find(words).longest, rows = found ? [found.row] : this.rowsOf(owner);
    if (found) {
      this.select(found);
      this.showAround(found.row.starts[found.k], blockEnd(found.row, found.k), 5);
    } else if (known(from)) {
      this.showAround(from, to, 0.25);
    } else if (owner) {
      this.show(...this.home);
    }
    if (rows.length) this.scrollTo(rows[0], rows.at(-1));
    this.canvas.focus({ preventScroll: true });
  }

  keyActions() {
    return [
      [["+", "=", "w"], () => this.zoom(0.5)],
      [["-", "s"], () => this.zoom(2)],
      [["ArrowLeft", "a"], () => this.pan(-0.2)],
      [["ArrowRight", "d"], () => this.pan(0.2)],
      [["0", "Home"], () => this.show(...this.home)],
      [["ArrowUp"], () => this.moveAcross(-1)],
      [["ArrowDown"], () => this.moveAcross(1)],
      [[","], () => this.moveAlong(-1)],
      [["."], () => this.moveAlong(1)],
      [["Enter"], () => this.fit(this.chosen)],
      [["l", "L"], () => this.fitLaunch()],
      [["Escape"], () => this.select(null)],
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
      this.dragX = this.pressX = event.clientX;
    });
    // A drag keeps the selection, so that its arrow can be followed.
    on("pointerup", (event) => {
      if (Math.abs(event.clientX - this.pressX) < 4) this.select(this.blockUnder(event), this.timeAt(event));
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
  drawRow(pen, colour, row, x, matches) {
    const pixel = (this.to - this.from) / this.width, { starts, numbers } = row;
    for (let k = blockAt(row, this.from); k < starts.length && starts[k] <= this.to; ) {
      const left = Math.max(x(starts[k]), GUTTER), width = Math.min(x(blockEnd(row, k)), GUTTER + this.width) - left;
      const label = numbers[5 * k + 2], merged = numbers[5 * k + 3] > 1;
      const next = Math.max(k + 1, width < 1 ? blockAt(row, starts[k] + pixel) : 0);
      if (width >= 0) {
        // What is thinner than a pixel is drawn a pixel wide and paler, so that an idle stream does not look full.
        const busyShare = (row.busyBefore[next] - row.busyBefore[k]) / Math.max(numbers[5 * k + 1], pixel);
        pen.globalAlpha = 0.3 + 0.7 * Math.min(1, busyShare);
        if (matches && !matches[label]) pen.globalAlpha = 0.15;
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
      k = next;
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
    const target = place.section === "timeline" ? place : {}, matches = target.words && this.labelsWith(target.words);
    canvas.dataset.marked = target.owner ?? "";
    this.drawMark(pen, colour, x, target);
    for (const row of this.rows) {
      this.drawRow(pen, colour, row, x, matches);
      const { owner } = row.lane, isSlow = this.slowOwners.includes(owner);
      pen.fillStyle = colour(isSlow ? "warn" : "ink");
      if (row.first) pen.fillText(isSlow ? `${owner} (slow)` : owner, 2, row.top + (OWNER_WIDTH ? 14 : -5), 100);
      pen.fillStyle = colour("soft");
      if (!row.depth) pen.fillText(row.name, OWNER_WIDTH + 2, row.top + 14, GUTTER - OWNER_WIDTH - 6);
    }
    canvas.dataset.arrows = 0;
    if (this.chosen) this.drawSelection(pen, colour, x);
  }

  // A wash behind the rows that a link led to, and a frame around its stretch of time.
  drawMark(pen, colour, x, { owner, from, to }) {
    const rows = this.rowsOf(owner);
    if (!rows.length) return;
    const top = rows[0].top - 3, height = rows.at(-1).top + ROW + 1 - top;
    pen.fillStyle = colour("mark");
    pen.fillRect(0, top, GUTTER + this.width, height);
    if (!known(from) || to < this.from || from > this.to) return;
    const left = Math.max(x(from), GUTTER);
    pen.strokeStyle = colour("warn");
    pen.lineWidth = 2;
    pen.strokeRect(left, top, Math.min(x(to), GUTTER + this.width) - left, height);
  }

  // Frames the chosen block and those that launched it, with an arrow from each to the next.
  drawSelection(pen, colour, x) {
    const { row, k } = this.chosen;
    const hops = [...(this.launch?.hops ?? []), { row, from: row.starts[k], to: blockEnd(row, k) }];
    const within = (ns) => Math.max(GUTTER - 5, Math.min(x(ns), GUTTER + this.width + 5));
    pen.beginPath();
    pen.rect(GUTTER - 1, 0, this.width + 1, this.canvas.clientHeight);
    pen.clip();
    pen.strokeStyle = pen.fillStyle = colour("ink");
    pen.lineWidth = 2;
    hops.forEach((hop, i) => {
      pen.strokeRect(within(hop.from), hop.row.top, Math.max(within(hop.to) - within(hop.from), 1), ROW - 2);
      const point = ({ from, row: { top } }) => ({ x: within(from), y: top + ROW / 2 });
      if (i) drawArrow(pen, point(hops[i - 1]), point(hop));
    });
    this.canvas.dataset.arrows = hops.length - 1;
  }
}

function timelineParts(timeline) {
  const { data, families } = timeline;
  const entries = families.slice(0, FAMILY_COLOURS).map((family, i) => [`c${i}`, family.slice(0, 40)]);
  if (families.length > FAMILY_COLOURS) entries.push(["other", "other operators"]);
  if (data.lanes.some((lane) => lane.kind === "communication")) entries.push(["exposed", "collectives"]);
  const notes = [
    data.grain && `Aggregated: ${figures.count(data.slices)} slices are drawn as ${figures.count(data.blocks)} blocks. ` +
      `Those within ${nanoseconds(data.grain)} are merged, and paler where less busy; choose steps with --step to see each one and its launch.`,
    data.hidesCalls && "Only the outer three levels of calls, on the first threads, are drawn.",
    data.hidesRanks && "Only the first ranks and the slow ones are drawn; --timeline writes them all.",
  ];
  const help = [["← →", "or drag to move"], ["+ −", "or click and scroll to zoom"], ["0", "resets"], ["↑ ↓ , .", "choose a slice"], ["Enter", "fits it"]];
  if (data.launchers.length) help.push(["L", "fits it with its launch"]);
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
      timeline.launchPanel,
      element("p", { class: "note keys", id: "timeline-help" }, ...help.map(hint)),
      ...notes.filter(Boolean).map(note),
    ],
  };
}
