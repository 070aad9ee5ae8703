// Figures as people read them, and elements that hold text and never markup.

const NANOSECOND_UNITS = ["ns", "µs", "ms", "s"];
const BYTE_UNITS = ["B", "kB", "MB", "GB", "TB"];

// To three digits, as otel_gpu/units.py writes them.
function scaled(value, units) {
  let power = 0;
  for (; Math.abs(value) >= 999.5 && power < units.length - 1; power++) value /= 1000;
  const decimals = !power || Math.abs(value) >= 99.95 ? 0 : Math.abs(value) >= 9.995 ? 1 : 2;
  return `${withDecimals(value, decimals)} ${units[power]}`;
}

const numberFormats = [];
function withDecimals(value, decimals) {
  numberFormats[decimals] ??= new Intl.NumberFormat("en", {
    minimumFractionDigits: decimals, maximumFractionDigits: decimals, signDisplay: "negative",
  });
  return numberFormats[decimals].format(value);
}

const count = (value) => withDecimals(value, 0);
const duration = (nanoseconds) => scaled(nanoseconds, NANOSECOND_UNITS);
const percent = (share) => `${withDecimals(100 * share, share > 0 && share < 0.0995 ? 1 : 0)}%`;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

// A moment in seconds, with enough decimals to tell it from one that is `apart` nanoseconds later.
function moment(nanoseconds, apart) {
  return `${withDecimals(nanoseconds / 1e9, clamp(9 - Math.floor(Math.log10(apart)), 0, 9))} s`;
}

function make(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

const dataOf = (element) => JSON.parse(element.querySelector(":scope > script").textContent);
