// The reverse of packing.py.

const TYPED_ARRAYS = { f8: Float64Array, f4: Float32Array, i4: Int32Array, u1: Uint8Array };

async function inflate(base64) {
  const text = atob(base64), bytes = new Uint8Array(text.length);
  for (let at = 0; at < text.length; at++) bytes[at] = text.charCodeAt(at);
  const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
  return new Uint8Array(await new Response(stream).arrayBuffer());
}

async function unpackColumn({ type, differences, data }) {
  const planes = await inflate(data), bytes = new Uint8Array(planes.length);
  const width = TYPED_ARRAYS[type].BYTES_PER_ELEMENT, length = planes.length / width;
  for (let plane = 0; plane < width; plane++) {
    for (let at = 0; at < length; at++) bytes[at * width + plane] = planes[plane * length + at];
  }
  const column = new TYPED_ARRAYS[type](bytes.buffer);
  if (differences) for (let at = 1; at < length; at++) column[at] += column[at - 1];
  return column;
}

async function unpackColumns(columns) {
  const unpacked = Object.entries(columns).map(async ([name, column]) => [name, await unpackColumn(column)]);
  return Object.fromEntries(await Promise.all(unpacked));
}
