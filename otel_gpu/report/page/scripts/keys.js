// The timeline by keyboard, and by the buttons that do the same.

const ACTIONS = {
  zoomIn: (timeline) => timeline.zoom(1 / 2),
  zoomOut: (timeline) => timeline.zoom(2),
  earlier: (timeline) => timeline.pan(-1 / 4),
  later: (timeline) => timeline.pan(1 / 4),
  showAll: (timeline) => timeline.showAll(),
  previousBar: (timeline) => moveSelection(timeline, -1, 0),
  nextBar: (timeline) => moveSelection(timeline, 1, 0),
  rowAbove: (timeline) => moveSelection(timeline, 0, -1),
  rowBelow: (timeline) => moveSelection(timeline, 0, 1),
  zoomToSelected: (timeline) => timeline.selected >= 0 && timeline.reveal(timeline.selected),
  deselect: (timeline) => {
    timeline.select(-1);
    timeline.canvas.focus({ preventScroll: true });
  },
};
// W, A, S and D are as in Perfetto.
const KEYS = {
  "+": "zoomIn", "=": "zoomIn", w: "zoomIn", "-": "zoomOut", s: "zoomOut", a: "earlier", d: "later",
  0: "showAll", home: "showAll", enter: "zoomToSelected", escape: "deselect",
  arrowleft: "previousBar", arrowright: "nextBar", arrowup: "rowAbove", arrowdown: "rowBelow",
};

function moveSelection(timeline, byBars, byRows) {
  const { spans, selected, range: [from, to] } = timeline, rows = timeline.lanes.rows.map(({ row }) => row);
  const at = rows.indexOf(spans.rowOf(selected));
  let next;
  if (at < 0) {
    next = spans.nearest(rows[0], from);
  } else if (byBars) {
    next = clamp(selected + byBars, rows[at].first, rows[at].stop - 1);
  } else {
    // Rows with nothing in view are passed over, so that the view stays where it is.
    const middle = (Math.max(spans.start[selected], from) + Math.min(spans.end(selected), to)) / 2;
    const beyond = byRows > 0 ? rows.slice(at + 1) : rows.slice(0, at).reverse();
    next = beyond.map((row) => spans.nearest(row, middle)).find((span) => timeline.isInView(span)) ?? selected;
  }
  timeline.select(next);
  if (!timeline.isInView(next)) timeline.pan((spans.start[next] - (from + to) / 2) / (to - from));
}

function followKeys(timeline, section) {
  section.addEventListener("keydown", (event) => {
    const action = KEYS[event.key.toLowerCase()];
    if (!action || event.ctrlKey || event.metaKey || event.altKey) return;
    if (event.target !== timeline.canvas && action !== "deselect") return;
    event.preventDefault();
    ACTIONS[action](timeline);
  });
  for (const button of section.querySelectorAll("[data-action]")) {
    button.addEventListener("click", () => ACTIONS[button.dataset.action](timeline));
  }
}
