// The grid, its filters, and the decisions.

const PAGE = 60, MOST_FACTS = 4;
// A card's heading says these.
const IN_HEADING = ["label", "source", "day", "start_seconds", "end_seconds", "start_frame", "frame_count", "start_time", "end_time"];
const TELLING = ["verdict", "score", "reason", "labels"];
const VERDICTS = { failed: "not scanned", doubtful: "something may have been missed", empty: "nothing moved" };
const byId = (id) => document.getElementById(id);
const onKey = (element, key, act) => element.addEventListener("keydown", (press) => press.key === key && press.target === element && act());
const form = byId("filters"), grid = document.querySelector("main");
const counted = (count, noun) => `${count.toLocaleString("en")} ${count === 1 ? noun.replace(/s$/, "") : noun}`;

const sources = lists.find((each) => ["verdict", "camera"].every((column) => each.columns.includes(column)) && each.name === "sources");
const marks = lists.flatMap((each) => (each === sources ? [] : each.rows));
const charts = (sources ? [true, false] : []).map((dated) => new Chart(byId("timeline"), sources.rows, marks, dated, { picked, zoomed }));
let list, shown = [], current = null, players = [], page = 0, zoom = null, tests = new Map(), cards = new Map();

// Lists and filters

function choose(chosen, verdict) {
  stop();
  list = chosen;
  tests = new Map();
  for (const tab of byId("tabs").children) tab.ariaPressed = tab.list === list && tab.verdict === verdict;
  const options = ["", "key", ...list.columns].map((name) => new Option(name || "the list's order", name));
  form.reset();
  form.elements.sort.replaceChildren(...options);
  if (list === sources) Object.assign(form.elements.falling, { checked: true }).form.elements.sort.value = "score";
  byId("tracks").hidden = !list.rows.some((row) => row.media.picture || row.media.clean);
  byId("columns").replaceChildren(...list.columns.flatMap(filterFor));
  if (verdict) tests.set("", (row) => row.cells.verdict === verdict);
  filter();
}

function filterFor(column) {
  const { isNumeric, choices } = kindOf(list, column);
  const set = (test) => (test ? tests.set(column, test) : tests.delete(column));
  if (isNumeric) {
    const [least, most] = ["from", "to"].map((end) => make("input", { type: "number", step: "any", placeholder: end, ariaLabel: `${column} ${end}` }));
    const holds = ({ cells: { [column]: value } }) => !isBlank(value) && !(value < least.valueAsNumber) && !(value > most.valueAsNumber);
    least.oninput = most.oninput = () => set((least.value || most.value) && holds);
    return make("span", {}, `${column} `, least, most);
  }
  if (!choices) return [];
  const offered = choices.map((choice) => [choice || "(empty)", (row) => choicesIn(row, column).includes(choice)]);
  const labels = new Set(list.rows.map((row) => row.ownLabel).filter(Boolean));
  // A column of predictions.
  if (column !== "label" && column !== "labels" && choices.some((choice) => labels.has(choice))) {
    offered.unshift(["not the label", (row) => spelt(row.cells[column]) !== spelt(row.cells.label)]);
  }
  offered.unshift(["all", null]);
  const select = make("select", { ariaLabel: column }, ...offered.map(([name]) => new Option(name)));
  select.oninput = () => set(offered[select.selectedIndex][1]);
  return make("span", {}, `${column} `, select);
}

function filter() {
  const { text, decision, sort, falling } = form.elements, all = [...tests.values()];
  if (text.value) all.push(matcher(text.value));
  if (decision.value !== "all") all.push((row) => row.decision === decision.value);
  if (zoom) all.push((row) => Boolean(row.dated) === zoom.dated && row.at < zoom.span[1] && row.at + row.seconds >= zoom.span[0]);
  shown = sorted(list.rows.filter((row) => all.every((test) => test(row))), sort.value, falling.checked);
  byId("all").hidden = !all.length;
  const pages = Array.from({ length: Math.ceil(shown.length / PAGE) }, (_, number) => new Option(`page ${number + 1}`));
  byId("page").replaceChildren(...pages);
  byId("page").hidden = pages.length < 2;
  turnTo(0);
}

function zoomed(to) {
  zoom = to;
  filter();
}

function picked(row) {
  if (row && !shown.includes(row)) choose(row.list);
  if (row && !shown.includes(row)) zoomed(null);
  play(row);
}

// Cards

function turnTo(number) {
  stop();
  byId("page").selectedIndex = page = number;
  const pictures = [];
  cards = new Map(shown.slice(page * PAGE, (page + 1) * PAGE).map((row) => [row, cardOf(row, pictures)]));
  grid.replaceChildren(...(cards.size ? cards.values() : [list.rows.length ? "No row passes the filters." : `There are no ${list.name}.`]));
  loadPictures(pictures);
  draw();
}

function cardOf(row, pictures) {
  const panes = (row.other ? [false, true] : [false]).map((isOther) => {
    const image = make("img", { alt: "" }), url = pictureOf(row, isOther, form.elements.tracks.checked);
    if (url) pictures.push([image, url]);
    return make("div", { className: "pane" }, image);
  });
  const card = make("article", { tabIndex: 0, className: row.other ? "pair" : "" }, ...panes, make("div"));
  card.dataset.row = row.id;
  card.onclick = () => row === current || play(row);
  onKey(card, "Enter", () => play(row));
  describe(row, card);
  return card;
}

function describe(row, card = cards.get(row)) {
  if (!card) return;
  const { cells, keys } = row, isCurrent = row === current;
  const filled = list.columns.filter((name) => !isBlank(cells[name]) && name !== "label");
  const others = filled.filter((name) => !IN_HEADING.includes(name));
  const telling = TELLING.filter((name) => filled.includes(name));
  const first = [form.elements.sort.value, ...tests.keys()].filter((name) => others.includes(name));
  const facts = isCurrent ? filled : [...new Set([...first, ...telling, ...(sources ? [] : others)])].slice(0, MOST_FACTS);
  const heading = make("p", {}, make("b", {}, whenOf(row)), " ");
  if (!isBlank(cells.label)) heading.append(...choicesIn(row, "label").map((name) => make("mark", {}, name)));
  if (row.decision) heading.append(make("em", {}, row.decision === "keep" ? "kept" : "rejected"));
  const names = keys.join(", ") + (row.other ? ` (left, the one to decide on) is a copy of ${row.other}` : "");
  const number = cells.event ?? cells.doubt, clean = pictureOf(row, false, false);
  card.lastChild.replaceChildren(
    heading,
    make("p", { className: "name" }, `${sources && number ? `${number}. ` : ""}${names}`),
    make("dl", {}, ...facts.map((name) => make("div", {}, make("dt", {}, name), make("dd", {}, spelt(cells[name]))))),
    isCurrent && clean ? make("a", { href: clean, target: "_blank" }, "Open the picture") : "",
  );
  card.dataset.decision = row.decision;
  card.classList.toggle("current", isCurrent);
}

function whenOf({ cells, dated, seconds }) {
  const { start_seconds: start, end_seconds: end, start_frame: frame, frame_count: frames, photos } = cells;
  const hasTimes = typeof start === "number" || typeof end === "number";
  const length = photos ? counted(String(photos).split(";").length, "photos") : `${(hasTimes ? end - start : seconds)?.toFixed(1)} s`;
  if (dated) return `${cells.start_time.slice(0, 19).replace("T", " ")} · ${length}`;
  if (photos) return length;
  if (hasTimes) return `${clockOf(start ?? 0)} to ${isBlank(end) ? "the end" : clockOf(end)}`;
  return isBlank(frame) ? "" : `frames ${frame} to ${frame + frames - 1}`;
}

function stop() {
  const row = current;
  for (const player of players.splice(0)) player.close();
  current = null;
  if (row) describe(row);
}

function play(row) {
  if (!row) return;
  if (!cards.has(row)) turnTo(Math.floor(shown.indexOf(row) / PAGE));
  stop();
  describe((current = row));
  const card = cards.get(row);
  players = [...card.querySelectorAll(".pane")].map((pane, isOther) => new Player(pane, row, isOther));
  card.scrollIntoView({ block: "nearest" });
  draw();
}

function step(by) {
  play(shown[current ? shown.indexOf(current) + by : page * PAGE]);
}

function draw() {
  const passing = new Set(shown), isShown = (row) => row.list !== list || passing.has(row);
  for (const chart of charts) chart.show(isShown, current, zoom?.dated === chart.dated && zoom.span);
  const count = (decision) => list.rows.filter((row) => row.decision === decision).length.toLocaleString("en");
  const place = current ? `${(shown.indexOf(current) + 1).toLocaleString("en")} of ` : "";
  const hidden = list.rows.length - shown.length;
  byId("count").value = `${place}${shown.length.toLocaleString("en")} shown${hidden ? `, ${hidden.toLocaleString("en")} hidden` : ""}`;
  if (SERVER) byId("saved").value = unsaved ? "Saving…" : `${count("keep")} kept, ${count("reject")} rejected`;
}

// Decisions

// By then the server has usually rewritten the reports, and can say if that failed.
const CHECK_MS = 5000;
const undone = [];
let sending = Promise.resolve(), unsaved = 0, sent = 0, checking;

function mark(row, decision, label) {
  Object.assign(row, { decision, text: null });
  row.cells.label = decision && label ? label : row.ownLabel;
  if (row.list === list) describe(row);
}

function warn(message) {
  Object.assign(byId("alert"), { hidden: false, textContent: message });
}

function adopt({ decided, failure }) {
  if (failure) warn(failure);
  for (const row of lists.flatMap((each) => each.rows)) {
    const [decision, label] = decided[row.id] ?? ["", ""];
    row.saved = [decision, label];
    if (decision || row.decision) mark(row, decision, label);
  }
}

// The card changes at once, and changes back if the decision does not reach the disk.
function send(row, decision, label) {
  const before = [row.decision, spelt(row.cells.label)];
  const body = new URLSearchParams({ row: row.id, decision, label: label === row.ownLabel ? "" : label });
  mark(row, decision, label);
  unsaved++, sent++;
  clearTimeout(checking);
  checking = setTimeout(catchUp, CHECK_MS);
  sending = sending
    .then(() => ask(addressOf("decisions"), { method: "POST", body, keepalive: true }))
    .then(() => (row.saved = [decision, label]), (error) => {
      mark(row, ...row.saved);
      warn(`Not saved: ${row.keys[0]}. ${error.message}`);
    })
    .then(() => (unsaved--, draw()));
  return before;
}

function decide(decision, label) {
  if (!current) return step(0);
  const row = current;
  undone.push([row, ...send(row, decision, label || spelt(row.cells.label))]);
  if (row === shown.at(-1)) stop();
  else step(1);
  draw();
}

function undo() {
  if (!undone.length) return;
  const [row, ...before] = undone.pop();
  send(row, ...before);
  picked(row);
}

function offerLabels() {
  const known = new Set(list.rows.flatMap((row) => choicesIn(row, "label")).filter(Boolean));
  byId("labels").replaceChildren(...[...known].slice(0, 1000).sort(collator.compare).map((name) => new Option(name)));
}

// Another tab may have decided meanwhile.
async function catchUp() {
  const before = sent, state = await ask(addressOf("decisions")).then((answer) => answer.json(), () => null);
  if (state && !unsaved && sent === before) adopt(state), draw();
}

// Wiring

const KEYS = {
  ArrowRight: () => step(1),
  j: () => step(1),
  ArrowLeft: () => step(-1),
  k: () => step(-1),
  Escape: () => (stop(), draw()),
  " ": () => players.forEach((player) => player.toggle()),
  t: () => form.elements.tracks.click(),
};
if (SERVER) {
  Object.assign(KEYS, { y: () => decide("keep"), n: () => decide("reject"), u: undo, l: () => byId("label").focus() });
  for (const [id, key] of [["keep", "y"], ["reject", "n"], ["undo", "u"]]) byId(id).onclick = KEYS[key];
  const label = byId("label");
  // The last label stays in the box, so L and Enter repeat it.
  label.onfocus = () => (current || step(0), offerLabels(), label.select());
  onKey(label, "Escape", () => label.blur());
  byId("labelling").onsubmit = () => (label.value.trim() && decide("keep", label.value.trim()), label.blur(), false);
  byId("alert").onclick = () => (byId("alert").hidden = true);
  byId("saved").title = `Decisions are in ${SERVER.file}`;
  window.onfocus = catchUp;
  window.onbeforeunload = (leaving) => void (unsaved && leaving.preventDefault());
  adopt(SERVER.state);
}
// Captured, so that the arrows do not also seek in a video that was clicked.
document.addEventListener("keydown", (press) => {
  const { target } = press, key = press.key?.length === 1 ? press.key.toLowerCase() : press.key;
  const isTyping = target.matches("input:not([type=checkbox], [type=range]), select");
  if (!KEYS[key] || press.altKey || press.ctrlKey || press.metaKey || isTyping) return;
  if (key === " " && (!current || target.matches("input, summary, video"))) return;
  press.preventDefault();
  press.stopPropagation();
  // A key that is held down must not decide rows that nobody saw.
  if (!(press.repeat && "ynu".includes(key))) KEYS[key]();
}, true);
form.oninput = ({ target }) => {
  const row = current;
  if (target.name !== "tracks") return filter();
  turnTo(page);
  play(row);
};
// The keys would otherwise go on choosing in it.
document.addEventListener("change", ({ target }) => target.matches("select") && isPointing && target.blur());
let isPointing = false;
document.addEventListener("pointerdown", () => (isPointing = true));
document.addEventListener("keydown", () => (isPointing = false), true);
form.onsubmit = () => false;
onKey(form.elements.text, "Enter", () => form.elements.text.blur());
byId("all").onclick = () => ((zoom = null), choose(list));
byId("previous").onclick = KEYS.k;
byId("next").onclick = KEYS.j;
byId("page").onchange = ({ target }) => (turnTo(target.selectedIndex), scrollTo(0, 0));
window.onresize = draw;
matchMedia("(prefers-color-scheme: dark)").onchange = draw;

function tabFor(list, verdict) {
  const count = verdict ? list.rows.filter((row) => row.cells.verdict === verdict).length : list.rows.length;
  const text = verdict ? `${count.toLocaleString("en")} ${verdict}` : sources ? counted(count, list.name) : `${list.name}: ${counted(count, "rows")}`;
  const tab = make("button", { className: verdict ?? "", title: VERDICTS[verdict] ?? "", list, verdict }, text);
  tab.onclick = () => (choose(list, verdict), tab.blur());
  return verdict && !count ? [] : tab;
}

byId("tabs").append(...lists.map((each) => tabFor(each)), ...(sources ? Object.keys(VERDICTS) : []).flatMap((verdict) => tabFor(sources, verdict)));
byId("timeline").hidden = !sources;
choose(lists.find((each) => each.rows.length) ?? lists[0]);
