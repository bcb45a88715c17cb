// Writes a classic NetCDF file in which every variable is of doubles and every attribute is text.

const [DIMENSIONS, VARIABLES, ATTRIBUTES] = [10, 11, 12];
const [CHAR, DOUBLE] = [2, 6];

const joined = (...parts) => Buffer.concat(parts.flat(Infinity));

function word(number) {
  const bytes = Buffer.alloc(4);
  bytes.writeUInt32BE(number);
  return bytes;
}

function text(string) {
  const bytes = Buffer.from(string);
  return [word(bytes.length), bytes, Buffer.alloc(-bytes.length & 3)];
}

function doubles(values) {
  const bytes = Buffer.alloc(values.length * 8);
  values.forEach((value, index) => bytes.writeDoubleBE(value, index * 8));
  return bytes;
}

const list = (tag, items) => [word(items.length ? tag : 0), word(items.length), items];

/** Takes `{name: {over, values, ...attributes}}`. A variable without `over` is a dimension's coordinates. */
export function netcdf(variables) {
  const all = Object.entries(variables);
  const axes = all.filter(([, { over }]) => !over).map(([name]) => name);
  function header(start) {
    const described = all.map(([name, { over = [name], values, ...attributes }]) => {
      const about = Object.entries(attributes).map(([key, value]) => [text(key), word(CHAR), text(value)]);
      const shape = [over.length, ...over.map((axis) => axes.indexOf(axis))];
      const place = [DOUBLE, values.length * 8, start];
      start += values.length * 8;
      return [text(name), shape.map(word), list(ATTRIBUTES, about), place.map(word)];
    });
    const lengths = axes.map((axis) => [text(axis), word(variables[axis].values.length)]);
    const parts = [list(DIMENSIONS, lengths), list(ATTRIBUTES, []), list(VARIABLES, described)];
    return joined(Buffer.from('CDF\x01'), word(0), parts);
  }
  return joined(
    header(header(0).length),
    all.map(([, { values }]) => doubles(values)),
  );
}
