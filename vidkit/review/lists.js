// The rows, and how they are filtered and sorted.

const MOST_CHOICES = 60, DAY = 86400;
const isBlank = (value) => value === null || value === undefined || value === "" || value !== value;
const stamp = (time) => Date.parse(`${time.slice(0, 23)}Z`) / 1000; // On the camera's own clock.
const collator = new Intl.Collator(undefined, { numeric: true });

function spelt(value) {
  if (isBlank(value)) return "";
  if (typeof value === "number") return String(Math.round(value * 1000) / 1000 || value);
  return typeof value === "object" ? JSON.stringify(value) : String(value);
}

// A cell may hold several names, and is then found by each.
function choicesIn(row, column) {
  const value = row.cells[column];
  if (Array.isArray(value)) return value.map(spelt);
  if (column === "label" && /^\[.*\]$/.test(value)) return String(value).match(/[^[\]",\s][^[\]",]*/g) ?? [];
  return column === "labels" && value ? String(value).split(";") : [spelt(value)];
}

const lists = LISTS.map(({ name, columns, rows }) => {
  const list = { name };
  list.rows = rows.map(([id, keys, other, media, values]) => {
    const cells = Object.create(null);
    columns.forEach((column, at) => (cells[column] = values[at]));
    const row = { list, id, keys, other, media, cells, ownLabel: spelt(cells.label) };
    if (typeof cells.start_time === "string" && (row.at = stamp(cells.start_time))) {
      row.seconds = Math.max(stamp(spelt(cells.end_time)) - row.at || 0, 0);
      row.dated = true;
      cells.day ??= cells.start_time.slice(0, 10);
    }
    // A server knows the decisions. A page on disk has those that its tables had.
    row.decision = SERVER ? "" : spelt(cells.decision);
    delete cells.decision;
    return row;
  });
  const isUsed = (column) => column === "label" || list.rows.some((row) => !isBlank(row.cells[column]));
  list.columns = [...new Set([...columns, "day"])].filter(isUsed);
  return list;
});

// How a column is filtered: by a range of numbers, by a few choices, or only through the search.
function kindOf(list, column) {
  const values = list.rows.map((row) => row.cells[column]).filter((value) => !isBlank(value));
  const choices = [...new Set(list.rows.flatMap((row) => choicesIn(row, column)))];
  const isNumeric = values.length > 0 && values.every((value) => typeof value === "number");
  const isClass = /label|class|pred/i.test(column) && values.every((value) => !(value % 1));
  if (isNumeric && !isClass) return { isNumeric };
  const isFew = choices.length <= MOST_CHOICES || isClass || column === "day";
  return { choices: isFew && choices.length > 1 ? choices.sort(collator.compare) : null };
}

// A clock time finds the rows that go on at that time, as well as those that spell it.
function matcher(text) {
  const words = text.toLowerCase().split(/\s+/).filter(Boolean);
  const [, day, ...clock] = text.trim().match(/^(\d{4}-\d\d-\d\d)?[ T]?(\d\d?):(\d\d)(?::(\d\d))?$/) ?? [];
  const time = clock[0] * 3600 + clock[1] * 60 + Number(clock[2] ?? 0), length = clock[2] ? 1 : 60;
  return (row) => {
    if (clock.length && row.dated) {
      const midnight = day ? stamp(`${day}T00:00`) : Math.floor((row.at + row.seconds - time) / DAY) * DAY;
      return row.at < midnight + time + length && row.at + row.seconds >= midnight + time;
    }
    row.text ??= [...row.keys, row.other, ...Object.values(row.cells)].map(spelt).join("\n").toLowerCase();
    return words.every((word) => row.text.includes(word));
  };
}

function sorted(rows, column, isFalling) {
  if (!column) return isFalling ? rows.slice().reverse() : rows;
  const sign = isFalling ? -1 : 1, valueOf = (row) => (column === "key" ? row.keys[0] : row.cells[column]);
  return rows.slice().sort((one, other) => {
    const a = valueOf(one), b = valueOf(other);
    if (isBlank(a) || isBlank(b)) return isBlank(a) - isBlank(b);
    return sign * (typeof a === "number" && typeof b === "number" ? a - b : collator.compare(spelt(a), spelt(b)));
  });
}
