// "point" reports where the button is pressed or dragged. "shape" reports a dragged rectangle, or
// a polygon whose corners are clicked and which a double click ends.
const DRAG_PIXELS = 6;

function render({ model, el }) {
  el.innerHTML = `<svg viewBox="0 0 1 1" preserveAspectRatio="none">
    <polygon/><path class="stretch"/><path class="band"/><path class="mark"/></svg>`;
  const [layer, outline] = [el.querySelector("svg"), el.querySelector("polygon")];
  let corners = [];
  let pressed = null;

  const tool = () => model.get("tool");
  const draw = (points) => outline.setAttribute("points", points.join(" "));
  const apart = (a, b) => Math.hypot(a.clientX - b.clientX, a.clientY - b.clientY) > DRAG_PIXELS;
  const dragging = (event) => pressed && !corners.length && apart(pressed, event);

  function place(event) {
    const area = layer.getBoundingClientRect();
    const x = (event.clientX - area.left) / area.width;
    const y = (event.clientY - area.top) / area.height;
    return [x, y].map((share) => Math.min(1, Math.max(0, share)));
  }

  function rectangle(event) {
    const [[left, top], [right, bottom]] = [place(pressed), place(event)];
    return [[left, top], [right, top], [right, bottom], [left, bottom]];
  }

  function reset() {
    corners = [];
    draw([]);
    layer.dataset.tool = tool();
  }

  function finish(points) {
    if (points.length > 2) model.send({ points });
    reset();
  }

  layer.onpointerdown = (event) => {
    if (event.button !== 0) return;
    pressed = event;
    layer.setPointerCapture(event.pointerId);
    if (tool() === "point") model.send({ points: [place(event)] });
  };
  layer.onpointermove = (event) => {
    if (tool() === "point" && pressed) model.send({ points: [place(event)] });
    if (tool() !== "shape") return;
    if (dragging(event)) draw(rectangle(event));
    else if (corners.length) draw([...corners, event].map(place));
  };
  layer.onpointerup = (event) => {
    if (tool() === "shape" && pressed) {
      if (dragging(event)) finish(rectangle(event));
      else if (!corners.length || apart(corners.at(-1), event)) corners.push(event);
    }
    pressed = null;
  };
  layer.ondblclick = () => finish(corners.map(place));

  const between = (from, to) => `M${from} 0.17V0.83H${to}V0.17Z`;
  const shapes = {
    mark: (x) => (x === null ? "" : `M${x} 0.17V0.83`),
    band: ([from, to]) => (to === undefined ? "" : between(from, to)),
    stretch: ([from, to]) => between(0, from) + between(to, 1),
  };
  for (const [name, shape] of Object.entries(shapes)) {
    const show = () => el.querySelector(`.${name}`).setAttribute("d", shape(model.get(name)));
    model.on(`change:${name}`, show);
    show();
  }

  model.on("change:tool", reset);
  reset();
}

export default { render };
