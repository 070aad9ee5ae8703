// The style sheet's colours, for what is drawn on a canvas or by Plotly.

function themeColours() {
  const style = getComputedStyle(document.documentElement);
  const names = ["ink", "faint", "line", "paper", "accent", "warning", "error"];
  return Object.fromEntries(names.map((name) => [name, style.getPropertyValue(`--${name}`).trim()]));
}

function onThemeChange(redraw) {
  matchMedia("(prefers-color-scheme: dark)").addEventListener("change", redraw);
}
