// The timeline's state: which lanes and what time it shows, and which span is selected.

const SHORTEST_RANGE = 20; // Nanoseconds.
const HEIGHT_AROUND_LANES = 110; // The bar at the top of the page, and margins.
const HIT_PIXELS = 4;

class Timeline {
  static async create(section) {
    const data = dataOf(section);
    return new Timeline(section, await Spans.unpack(data), data);
  }

  constructor(section, spans, { attributes, lane_meanings: laneMeanings, attribute_meanings: meanings }) {
    const part = (selector) => section.querySelector(selector);
    Object.assign(this, { section, spans, laneMeanings, part, canvas: part("canvas"), selected: -1 });
    this.details = new Details(
      part(".details"), spans, new Attributes(attributes), new Map(Object.entries(meanings)), (span) => this.reveal(span),
    );
    this.processes = [...new Set(spans.rows.map((row) => row.process))].sort((a, b) => a - b);
    this.lastEnd = Math.max(...spans.rows.map((row) => row.lastEnd));
    this.range = this.withMargin(...spans.extent(), 0.01);

    part("[name=process]").append(...this.processes.map((at) => new Option(spans.processes[at], at)));
    part("[name=process]").hidden = part("[name=lanes]").hidden = this.processes.length === 1;
    part("[name=process]").onchange = () => this.layOut();
    part("[name=lanes]").onchange = (event) => this.layOut(event.target.value);
    part("[name=step]").hidden = !spans.number.some((number) => number >= 0);
    part("[name=step]").onkeydown = (event) => event.key === "Enter" && this.goToStep(event.target);
    part("[name=step]").oninput = (event) => event.target.setCustomValidity("");
    followPointer(this, this.canvas, part(".band"), part(".tip"));
    followKeys(this, section);
    this.layOut();
    new ResizeObserver(() => this.draw()).observe(this.canvas);
    onThemeChange(() => this.draw());
  }

  layOut(level) {
    const chosen = this.part("[name=process]").value;
    const room = innerHeight - this.part("header").offsetHeight - HEIGHT_AROUND_LANES;
    const processes = chosen === "all" ? this.processes : [Number(chosen)];
    level ??= levelThatFits(this.spans, processes, room);
    this.part("[name=lanes]").value = level;
    this.lanes = layOutLanes(this.spans, processes, level, room);
    this.part(".lanes").replaceChildren(...this.lanes.labels.map(({ text, top, row, isHeading }) => {
      const label = make(isHeading ? "b" : "span", { title: row ? `${text}: ${this.laneMeanings[row.role]}` : text }, text);
      label.style.top = `${top}px`;
      label.style.lineHeight = `${isHeading ? HEADING_HEIGHT : Math.max(this.lanes.rowHeight, LOWEST_ROW_WITH_TEXT)}px`;
      return label;
    }));
    this.canvas.style.height = `${this.lanes.height}px`;
    this.draw();
  }

  draw() {
    const [from, to] = this.range, apart = (to - from) / 100;
    this.bars = drawTimeline(this.canvas, this.spans, this.lanes, this.range, this.selected);
    this.part(".range").textContent = `${duration(to - from)}, from ${moment(Math.max(from, 0), apart)}`;
  }

  withMargin(from, to, share) {
    const margin = Math.max((to - from) * share, SHORTEST_RANGE);
    return [from - margin, to + margin];
  }

  show(from, to) {
    const [least, most] = this.withMargin(0, this.lastEnd, 0.1);
    const length = clamp(to - from, SHORTEST_RANGE, most - least);
    const start = clamp(from, least, most - length);
    this.range = [start, start + length];
    this.draw();
  }

  showAll() {
    this.show(...this.withMargin(...this.spans.extent(), 0.01));
  }

  // By default about the selected span, if that is in view.
  zoom(factor, about) {
    const { spans, selected, range: [from, to] } = this;
    const [left, right] = this.isInView(selected) ? [spans.start[selected], spans.end(selected)] : this.range;
    about ??= (Math.max(left, from) + Math.min(right, to)) / 2;
    factor = Math.max(factor, SHORTEST_RANGE / (to - from));
    this.show(about - (about - from) * factor, about + (to - about) * factor);
  }

  pan(share) {
    const [from, to] = this.range;
    this.show(from + (to - from) * share, to + (to - from) * share);
  }

  isInView(span) {
    return span >= 0 && this.spans.end(span) >= this.range[0] && this.spans.start[span] <= this.range[1];
  }

  timeAt(x) {
    return this.range[0] + (this.range[1] - this.range[0]) * x / this.canvas.clientWidth;
  }

  // Of bars that overlap, the one that was drawn last.
  barAt(x, y) {
    const at = this.lanes.rows.findIndex(({ top }) => top <= y && y < top + this.lanes.rowHeight);
    const within = (pixels) => this.bars[at]?.findLast(({ left, right }) => left - pixels <= x && x <= right + pixels);
    const bar = within(0) ?? within(HIT_PIXELS);
    return bar && { row: this.lanes.rows[at].row, bar };
  }

  select(span) {
    this.selected = span;
    this.draw();
    return this.details.show(span);
  }

  // Brings a span onto the screen and selects it. The range includes the GPU work that it launched.
  async reveal(span) {
    const { spans } = this, row = spans.rowOf(span), isShown = () => this.lanes.rows.some((each) => each.row === row);
    for (const process of ["all", row.process]) {
      if (isShown()) break;
      this.part("[name=process]").value = process;
      this.layOut();
    }
    const end = [...spans.workOf(span)].reduce((last, work) => Math.max(last, spans.end(work)), spans.end(span));
    this.show(...this.withMargin(spans.start[span], end, 0.1));
    await this.select(span);
    this.section.scrollIntoView();
    this.canvas.focus({ preventScroll: true });
  }

  goToStep(input) {
    const number = input.value.trim() ? Number(input.value.replace(/[,\s]/g, "")) : NaN;
    const rows = [...this.lanes.rows.map(({ row }) => row), ...this.spans.rows];
    for (const row of rows.filter(({ kind }) => kind === "application")) {
      const at = number >= 0 ? this.spans.number.subarray(row.first, row.stop).indexOf(number) : -1;
      if (at >= 0) return this.reveal(row.first + at);
    }
    input.setCustomValidity("The timeline has nothing of that number.");
    return input.reportValidity();
  }
}
