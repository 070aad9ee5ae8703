// Chooses the timeline's rows and their height, so that all processes fit on one screen.

const AXIS_HEIGHT = 22, HEADING_HEIGHT = 18;
const TALLEST_ROW = 22, LOWEST_ROW_WITH_TEXT = 13, LOWEST_ROW = 4;
const SHARE_FOR_LANES = 0.75; // If the rows can be low enough. The rest is for the selected bar's details.
// From most to least. Each picks from the rows of one process.
const LEVELS_OF_DETAIL = {
  all: (rows) => rows,
  main: (rows) => rows.filter((row) => row.is_main),
  one: (rows) => rows.slice(0, 1),
};

// Returns the rows with their `top`, and a label for each lane and process.
function layOutLanes(spans, processes, level, room) {
  const groups = processes.map((process) => {
    const rows = spans.rows.filter((row) => row.process === process), picked = LEVELS_OF_DETAIL[level](rows);
    return picked.length ? picked : rows.slice(0, 1);
  });
  const hasHeadings = processes.length > 1 && level !== "one";
  const left = room * SHARE_FOR_LANES - AXIS_HEIGHT - (hasHeadings ? HEADING_HEIGHT * groups.length : 0);
  const lowest = level === "one" ? LOWEST_ROW : LOWEST_ROW_WITH_TEXT;
  const rowHeight = clamp(Math.floor(left / groups.flat().length), lowest, TALLEST_ROW);
  const rows = [], labels = [];
  let top = AXIS_HEIGHT;
  for (const group of groups) {
    const process = spans.processes[group[0].process];
    if (hasHeadings) {
      labels.push({ text: process, top, isHeading: true });
      top += HEADING_HEIGHT;
    }
    group.forEach((row, at) => {
      const hasRoom = top - (labels.at(-1)?.top ?? 0) >= LOWEST_ROW_WITH_TEXT;
      if (hasRoom && row.lane !== group[at - 1]?.lane) labels.push({ text: level === "one" ? process : row.lane, top, row });
      rows.push({ row, top });
      top += rowHeight;
    });
  }
  return { rows, labels, rowHeight, height: top };
}

function levelThatFits(spans, processes, room) {
  const fits = (level) => layOutLanes(spans, processes, level, room).height <= room;
  return processes.length === 1 ? "all" : Object.keys(LEVELS_OF_DETAIL).find(fits) ?? "one";
}
