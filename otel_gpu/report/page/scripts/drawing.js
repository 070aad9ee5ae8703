// Paints the timeline on its canvas.

const KERNEL_COLOURS = ["#3570bd", "#1f8277", "#4c5fd5", "#35853f", "#1a7ca3", "#6b7d22", "#47709a"];
const SPAN_COLOURS = ["#2173a1", "#3d7a45", "#6660b8", "#965490", "#1f7a74", "#8a6a3a", "#62718a"];
const TYPE_COLOURS = {
  memcpy: "#b8620c", memset: "#94701f", map: "#94701f", collective: "#8a5cc2", sync: "#6f7782",
  page_fault: "#c23b3b", migration: "#c2552e", call: "#7f746b", allocation: "#857350",
  module_load: "#926b7a",
};
const SHARED_BAR_PIXELS = 2, NARROWEST_BAR = 1.5, TICK_MARGIN = 16;

// Returns the bars of each row, with the `left` and `right` that they were given.
function drawTimeline(canvas, spans, lanes, [from, to], selected) {
  const width = canvas.clientWidth, pixelsPerNanosecond = width / (to - from), colours = themeColours();
  const xOf = (time) => clamp((time - from) * pixelsPerNanosecond, -2, width + 2);
  canvas.width = Math.round(width * devicePixelRatio);
  canvas.height = Math.round(lanes.height * devicePixelRatio);
  const pen = canvas.getContext("2d");
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  pen.textBaseline = "middle";
  if (!width) return lanes.rows.map(() => []);

  drawAxis(pen, lanes, from, to, width, xOf, colours);
  const place = (bar) => {
    const left = xOf(bar.start);
    return Object.assign(bar, { left, right: Math.max(xOf(bar.end), left + NARROWEST_BAR) });
  };
  const step = SHARED_BAR_PIXELS / pixelsPerNanosecond;
  const request = [selected, ...spans.ancestorsOf(selected)].find((span) => spans.number[span] >= 0) ?? selected;
  const drawn = lanes.rows.map(({ row, top }) => {
    const bars = [...spans.barsOf(row, from, to, step)];
    // Where concurrent spans are drawn over each other, those of the selected request lie on top.
    if (row.overlaps && request >= 0) bars.push(...spans.barsOf(row, from, to, step, (span) => spans.isWithin(span, request)));
    bars.forEach(place);
    for (const bar of bars) drawBar(pen, spans, row, bar, top + 1, lanes.rowHeight - 1, colours);
    return bars;
  });

  const home = lanes.rows.find(({ row }) => row.first <= selected && selected < row.stop);
  if (home && spans.end(selected) >= from && spans.start[selected] <= to) {
    const { left, right } = place({ start: spans.start[selected], end: spans.end(selected) });
    // Its edges run through every lane, to show what the other ranks did meanwhile.
    pen.fillStyle = colours.faint;
    for (const x of [left - 1, right]) pen.fillRect(x, AXIS_HEIGHT, 1, lanes.height);
    pen.strokeStyle = colours.ink;
    pen.lineWidth = 2;
    pen.strokeRect(left - 1, home.top, right - left + 2, lanes.rowHeight + 1);
  }
  return drawn;
}

function drawAxis(pen, lanes, from, to, width, xOf, colours) {
  const pixels = TICK_MARGIN + pen.measureText(moment(to, (to - from) / 20)).width;
  const least = (to - from) * Math.max(pixels, width / 14) / width, decade = 10 ** Math.floor(Math.log10(least));
  const apart = [1, 2, 5, 10].map((factor) => factor * decade).find((length) => length >= least);
  for (let tick = Math.ceil(from / apart); tick * apart < to; tick++) {
    const x = Math.round(xOf(tick * apart)), text = moment(tick * apart, apart);
    pen.fillStyle = colours.line;
    pen.fillRect(x, 4, 1, lanes.height);
    pen.fillStyle = colours.faint;
    if (x + 4 + pen.measureText(text).width < width) pen.fillText(text, x + 4, AXIS_HEIGHT / 2);
  }
  for (const { top, isHeading } of lanes.labels) {
    pen.fillStyle = isHeading ? colours.faint : colours.line;
    pen.fillRect(0, top, width, 1);
  }
}

function drawBar(pen, spans, row, bar, top, height, colours) {
  const span = bar.longest, width = bar.right - bar.left;
  const busy = bar.end > bar.start ? Math.min(bar.busy / (bar.end - bar.start), 1) : 1;
  const palette = row.kind === "operations" ? KERNEL_COLOURS : SPAN_COLOURS;
  const rank = spans.rankOfName.get(spans.name[span]) ?? (row.kind === "work" ? palette.length - 1 : spans.name[span]);
  const colour = TYPE_COLOURS[spans.texts[spans.type[span]]] ?? palette[rank % palette.length];
  const palest = row.kind === "work" ? 0.35 : 0.65;
  if (row.overlaps) {
    pen.fillStyle = colours.paper;
    pen.fillRect(bar.left, top, width, height);
  }
  pen.fillStyle = bar.failed ? colours.error : colour;
  pen.globalAlpha = bar.failed ? 1 : palest + (1 - palest) * busy;
  pen.fillRect(bar.left, top, width > 4 ? width - 1 : width, height);
  pen.globalAlpha = 1;
  if (bar.slow) {
    pen.fillStyle = colours.warning;
    pen.fillRect(bar.left, top, width, 3);
  }
  if (width < 12 || height < LOWEST_ROW_WITH_TEXT - 1) return;
  const left = Math.max(bar.left, 0) + 3;
  pen.fillStyle = busy > 0.6 ? "#fff" : colours.ink;
  pen.fillText(labelOf(pen, spans, row, bar, busy, bar.right - left - 2), left, top + height / 2 + 1);
}

// The longest that fits. A step keeps its number before its name.
function labelOf(pen, spans, row, bar, busy, room) {
  const fits = (text) => text && pen.measureText(text).width <= room;
  if (bar.count > 1) return [`${count(bar.count)} spans`].find(fits) ?? "";
  const title = spans.titleOf(bar.longest, row), letters = Math.floor(room / 7);
  const withShare = row.kind === "work" && `${title}, ${spans.is_bound[bar.longest] ? "up to " : ""}${percent(busy)} busy`;
  const shortest = spans.numberOf(bar.longest, row) || (letters > 3 && `${title.slice(0, letters - 1)}…`);
  return [withShare, title, shortest].find(fits) ?? "";
}
