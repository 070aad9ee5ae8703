// Draws the figures that figures.py describes.

const IS_TOUCHED = matchMedia("(pointer: coarse)").matches;
const PLOT_CONFIG = {
  displayModeBar: IS_TOUCHED ? false : "hover", // Without a mouse it would always cover the legend.
  responsive: true,
  displaylogo: false,
  showTips: false,
  doubleClick: "reset",
  modeBarButtons: [["zoom2d", "pan2d", "zoomIn2d", "zoomOut2d", "resetScale2d", "toImage"]],
};
const LINE_COLOURS = ["#3b82d6", "#2a9d8f", "#9a6bd6", "#8a9f2c", "#c964a6", "#1fa5cf", "#a8825a", "#7d8794"];
const NARROW_PLOT = 480;

function drawPlot(element, { data, layout }) {
  const colours = themeColours();
  const axis = { automargin: true, gridcolor: colours.line, zeroline: false, ticklabelstandoff: 4 };
  const { narrow_ticktext: shortNames, ...yaxis } = layout.yaxis ?? {};
  if (shortNames && element.clientWidth < NARROW_PLOT) yaxis.ticktext = shortNames;
  return Plotly.react(element, data, {
    font: { family: "system-ui, sans-serif", size: 12, color: colours.faint },
    paper_bgcolor: colours.paper,
    plot_bgcolor: colours.paper,
    margin: { l: 8, r: 16, t: 28, b: 8 },
    legend: { orientation: "h", traceorder: "normal", x: 0, y: 1, yanchor: "bottom" },
    colorway: LINE_COLOURS,
    hoverlabel: { bgcolor: colours.paper, bordercolor: colours.faint, font: { color: colours.ink }, align: "left" },
    // A finger on a plot must scroll the page.
    dragmode: IS_TOUCHED ? false : "zoom",
    ...layout,
    xaxis: { ...axis, ...layout.xaxis },
    yaxis: { ...axis, ...yaxis },
  }, PLOT_CONFIG);
}

// A point's `customdata` is the span that a click on it reveals.
async function makePlot(figure, reveal) {
  const element = figure.querySelector(".plot");
  const draw = () => drawPlot(element, dataOf(figure));
  await draw();
  onThemeChange(draw);
  element.on("plotly_click", ({ points: [{ customdata: span }] }) => span >= 0 && reveal(span));
}
