// Each span's attributes, as cpp/recording/attribute_sets.h packs them. They are unpacked on first use.

const ATTRIBUTE_UNITS = [
  [/^gpu\..*[._](time|delay)$/, (seconds) => duration(seconds * 1e9)],
  [/^gpu\..*bandwidth$/, (rate) => `${scaled(rate, BYTE_UNITS)}/s`],
  [/^gpu\..*(\.size|_memory)$/, (bytes) => scaled(bytes, BYTE_UNITS) + (bytes >= 1000 ? ` (${count(bytes)})` : "")],
  [/^gpu\.(kernel\.occupancy|stall\..*)$/, percent],
  [/^gpu\..*\.count$/, count],
];

class Attributes {
  constructor(packed) {
    this.packed = packed;
  }

  // Pairs of a key and its value as text, or null where the page does not hold them.
  async of(span) {
    this.unpacked ??= Promise.all([unpackColumns(this.packed.columns), inflate(this.packed.lines).then(linesOf)]);
    const [{ line, first_measurement: first, measurements }, lineAt] = await this.unpacked;
    if (!line[span]) return null;
    let next = first[span];
    return JSON.parse(lineAt(line[span] - 1), keepLongIntegers).map(([key, ...value]) => (
      [key, attributeText(key, value.length ? value[0] : Number(measurements[next++].toPrecision(6)))]
    ));
  }
}

function linesOf(bytes) {
  const starts = [0];
  for (let end; (end = bytes.indexOf(10, starts.at(-1))) >= 0;) starts.push(end + 1);
  return (at) => new TextDecoder().decode(bytes.subarray(starts[at], starts[at + 1]));
}

// A 64-bit id has more digits than a JavaScript number.
const keepLongIntegers = (_, value, context) => (Math.abs(value) > Number.MAX_SAFE_INTEGER && typeof value === "number" && context?.source) || value;

function attributeText(key, value) {
  if (Array.isArray(value)) return value.join(typeof value[0] === "string" ? "\n" : ", ");
  const unit = typeof value === "number" && ATTRIBUTE_UNITS.find(([pattern]) => pattern.test(key));
  return unit ? unit[1](value) : String(value);
}
