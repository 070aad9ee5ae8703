// Starts each part of the page.

async function main() {
  const all = (selector) => [...document.querySelectorAll(selector)];
  all("table.sortable").forEach(makeSortable);
  all("input.filter").forEach(makeFilter);
  // In a notebook's frame, a link to "#name" would load the notebook's own address.
  for (const link of all("a[href^='#']")) {
    link.addEventListener("click", (event) => {
      event.preventDefault();
      const section = document.getElementById(link.getAttribute("href").slice(1));
      section.scrollIntoView();
      section.focus({ preventScroll: true });
    });
  }

  const section = document.getElementById("timeline");
  const timeline = section && await Timeline.create(section);
  const reveal = (span) => timeline.reveal(span);
  for (const button of all("[data-span]")) {
    // The whole row leads there, unless the click ends a selection of its text.
    button.closest("tr").addEventListener("click", (event) => {
      if (event.target === button || getSelection().isCollapsed) reveal(Number(button.dataset.span));
    });
  }
  await Promise.all(all("figure").map((figure) => makePlot(figure, reveal)));
  document.body.classList.add("drawn");
}

main();
