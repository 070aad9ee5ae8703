// The timeline's spans. A span is a place in the columns, and a row is a run of places, by start.

const DEEPEST = 64; // A damaged recording's parents can form a loop.

class Spans {
  static async unpack(data) {
    return new Spans(data, await unpackColumns(data.columns));
  }

  constructor({ rows, texts, processes }, columns) {
    Object.assign(this, { rows, texts, processes }, columns);
    for (const row of rows) {
      row.longest = row.lastEnd = 0;
      for (let span = row.first; span < row.stop; span++) {
        row.longest = Math.max(row.longest, this.length[span]);
        row.overlaps ||= this.start[span] < row.lastEnd;
        row.lastEnd = Math.max(row.lastEnd, this.end(span));
      }
    }
    // The program's commonest names, such as a step and its phases, must differ in colour.
    const uses = new Map();
    for (const name of this.name.subarray(0, this.number.length)) uses.set(name, (uses.get(name) ?? 0) + 1);
    this.rankOfName = new Map([...uses].sort((a, b) => b[1] - a[1]).map(([name], rank) => [name, rank]));
  }

  end(span) {
    return this.start[span] + this.length[span];
  }

  rowOf(span) {
    return this.rows.find((row) => row.first <= span && span < row.stop);
  }

  // A bar of GPU work has the number and the marks of the span that launched it.
  ownerOf(span, row) {
    return row.kind === "work" ? this.under[span] : span;
  }

  numberOf(span, row) {
    const number = this.number[this.ownerOf(span, row)];
    return number >= 0 ? count(number) : "";
  }

  titleOf(span, row = this.rowOf(span)) {
    return `${this.texts[this.name[span]]} ${this.numberOf(span, row)}`.trimEnd();
  }

  busyOf(span, row) {
    return row.kind === "work" ? this.busy[span] : this.length[span];
  }

  // The spans above one, the nearest first.
  *ancestorsOf(span) {
    for (let depth = 0; depth < DEEPEST && (span = this.under[span]) >= 0; depth++) yield span;
  }

  isWithin(span, outer) {
    return span === outer || [...this.ancestorsOf(span)].includes(outer);
  }

  // The bars of GPU work that a span or one inside it launched.
  *workOf(span) {
    const { kind, process } = this.rowOf(span);
    for (const row of this.rows.filter((each) => kind === "application" && each.kind === "work" && each.process === process)) {
      for (let work = row.first; work < row.stop; work++) {
        if (this.end(work) >= this.start[span] && this.isWithin(work, span)) yield work;
      }
    }
  }

  // The first span of a row that starts at `time` or later, or the row's stop.
  firstFrom(row, time) {
    let low = row.first, high = row.stop;
    while (low < high) {
      const middle = (low + high) >> 1;
      if (this.start[middle] < time) low = middle + 1;
      else high = middle;
    }
    return low;
  }

  // Of a row's spans, the one that covers `time` or else lies nearest to it.
  nearest(row, time) {
    const after = Math.min(this.firstFrom(row, time), row.stop - 1), before = Math.max(after - 1, row.first);
    return this.start[after] > time && time - this.end(before) < this.start[after] - time ? before : after;
  }

  // From the first GPU work to the last: start-up can take far longer.
  extent() {
    const onDevice = this.rows.filter((row) => row.kind !== "application");
    const rows = onDevice.length ? onDevice : this.rows;
    return [Math.min(...rows.map((row) => this.start[row.first])), Math.max(...rows.map((row) => row.lastEnd))];
  }

  // The bars of one row in a range. Spans that start within one `step` and are shorter share a bar.
  *barsOf(row, from, to, step, isWanted = () => true) {
    let bar = null;
    for (let span = this.firstFrom(row, from - row.longest); span < row.stop && this.start[span] <= to; span++) {
      const start = this.start[span], end = this.end(span), busy = this.busyOf(span, row);
      if (end < from || !isWanted(span)) continue;
      // On a row of overlapping spans, one that is nearly covered already adds no bar either.
      const joins = bar && end < Math.max(bar.start + 2 * step, bar.end + step / 2)
        && start < (bar.end - bar.start < step ? bar.start + step : bar.end - step);
      if (joins) {
        bar.count++;
        bar.busy += busy;
        bar.end = Math.max(bar.end, end);
        if (end - start > this.length[bar.longest]) bar.longest = span;
      } else {
        if (bar) yield bar;
        bar = { start, end, busy, count: 1, longest: span, failed: false, slow: false };
      }
      if (row.kind === "application") bar.failed ||= this.failed[span];
      if (row.kind !== "operations") bar.slow ||= this.slow[this.ownerOf(span, row)];
    }
    if (bar) yield bar;
  }
}
