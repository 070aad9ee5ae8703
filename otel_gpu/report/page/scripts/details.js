// What the page says of a bar: briefly under the pointer, and fully once it is selected.

const MOST_LINKS_TO_WORK = 8;
const OWN_TOTALS = /^gpu\.(operation|busy|sync|kernel|transfer|collective|top_)/;
const FULL_NAME = document.body.dataset.fullNameKey;
const OF_THE_DEVICE = /^(hw\.|gpu\.index$)/; // Last, as the lane has said as much.

function describeBar(spans, row, bar) {
  const span = bar.longest, title = spans.titleOf(span, row);
  const process = spans.processes.length > 1 ? `${spans.processes[row.process]}: ` : "";
  if (bar.count === 1) return `${process}${title}\n${describeTime(spans, row, span)}`;
  return `${process}${count(bar.count)} spans, ${duration(bar.busy)} in all\nlongest: ${title}, ${duration(spans.length[span])}`;
}

function describeTime(spans, row, span) {
  const parts = [`${duration(spans.length[span])}${row.kind === "application" ? " on the host" : ""}`];
  if (row.kind === "work") {
    parts.push(`busy for ${spans.is_bound[span] ? "up to " : ""}${duration(spans.busy[span])}`);
    parts.push(`${count(spans.operations[span])} operation${spans.operations[span] === 1 ? "" : "s"}`);
  }
  if (spans.failed[span]) parts.push("failed");
  return parts.join(", ");
}

class Details {
  // `reveal` is called with the span that one of the panel's links names.
  constructor(element, spans, attributes, meanings, reveal) {
    Object.assign(this, { element, spans, attributes, meanings, reveal });
  }

  async show(span) {
    this.span = span;
    const pairs = span < 0 ? null : await this.attributes.of(span);
    if (this.span !== span) return;
    this.element.hidden = span < 0;
    if (span < 0) return;
    const { spans } = this, row = spans.rowOf(span), part = (name) => this.element.querySelector(name);
    const start = moment(spans.start[span], Math.max(spans.length[span] / 100, 1));
    const isSlow = spans.slow[spans.ownerOf(span, row)];
    part("h3").textContent = `${spans.titleOf(span, row)}${isSlow ? " (slow)" : ""}${row.kind === "work" ? ": GPU work" : ""}`;
    part(".summary").textContent = `${describeTime(spans, row, span)}. From ${start}, in ${spans.processes[row.process]}, ${row.lane}.`;
    part(".path").replaceChildren(...this.pathTo(span));
    part(".work").replaceChildren(...this.workOf(span));
    part(".error").textContent = spans.failed[span] ? spans.texts[spans.error[span]] : "";
    part(".full-name").textContent = pairs?.find(([key]) => key === FULL_NAME)?.[1] ?? "";
    part(".includes").hidden = !spans.includes_others[span];
    part(".missing").hidden = pairs !== null;
    const listed = (pairs ?? []).filter(([key]) => key !== FULL_NAME);
    listed.sort(([a], [b]) => OF_THE_DEVICE.test(a) - OF_THE_DEVICE.test(b));
    const meaningOf = (key) => (spans.includes_others[span] && OWN_TOTALS.test(key) ? "outside its phases" : this.meanings.get(key) ?? "");
    part("dl").replaceChildren(...listed.map(([key, value]) => (
      make("div", {}, make("dt", {}, key), make("dd", {}, value, make("small", {}, meaningOf(key))))
    )));
  }

  pathTo(span) {
    const path = [...this.spans.ancestorsOf(span)].reverse();
    return path.flatMap((above, at) => [at ? " › " : "Under ", this.linkTo(above, this.spans.titleOf(above))]);
  }

  // A GPU runs behind its host, so a short span can have long work.
  workOf(span) {
    const { spans } = this, own = [...spans.workOf(span)].filter((work) => spans.under[work] === span);
    return own.slice(0, MOST_LINKS_TO_WORK).map((work) => {
      const row = spans.rowOf(work);
      return make("p", {}, this.linkTo(work, row.lane), `: ${describeTime(spans, row, work)}`);
    });
  }

  linkTo(span, text) {
    return make("button", { className: "link", onclick: () => this.reveal(span) }, text);
  }
}
