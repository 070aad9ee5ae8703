// Sorting and filtering of the tables.

function makeSortable(table) {
  const headings = [...table.tHead.rows[0].cells];
  headings.forEach((heading, at) => heading.addEventListener("click", () => {
    const sign = heading.ariaSort === "descending" ? 1 : -1;
    const compare = heading.matches(".number")
      ? (a, b) => a.dataset.value - b.dataset.value
      : (a, b) => a.textContent.localeCompare(b.textContent, undefined, { numeric: true });
    const body = table.tBodies[0];
    body.append(...[...body.rows].sort((a, b) => sign * compare(a.cells[at], b.cells[at])));
    for (const other of headings) other.ariaSort = null;
    heading.ariaSort = sign > 0 ? "ascending" : "descending";
  }));
}

// Keeps the rows that have every word, and in a tree their ancestors too.
function makeFilter(input) {
  const section = input.closest("section"), status = section.querySelector("output");
  const rows = [...section.querySelector("tbody").rows];
  const texts = rows.map((row) => [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase());
  input.addEventListener("input", () => {
    const words = input.value.toLowerCase().split(/\s+/).filter(Boolean);
    let matches = 0, depthOfLastShown = 0;
    for (let at = rows.length - 1; at >= 0; at--) {
      const depth = Number(rows[at].dataset.depth ?? 0), isMatch = words.every((word) => texts[at].includes(word));
      rows[at].hidden = !isMatch && depth >= depthOfLastShown;
      if (!rows[at].hidden) depthOfLastShown = depth;
      matches += isMatch;
    }
    status.value = words.length ? `${count(matches)} of ${count(rows.length)} rows` : "";
  });
}
