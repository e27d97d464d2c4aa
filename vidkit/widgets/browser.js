// A list that behaves as a file dialog's: a click or an arrow key only selects, and a double
// click or Enter opens.
function render({ model, el }) {
  const list = el.appendChild(document.createElement("select"));
  list.size = 8;
  list.ariaLabel = "Files";
  // Otherwise JupyterLab takes the arrows and letters as commands on cells.
  list.dataset.lmSuppressShortcuts = "true";

  function fill() {
    list.replaceChildren(...model.get("names").map((name) => new Option(name, name)));
    if (list.length) requestAnimationFrame(() => list.focus({ preventScroll: true }));
  }

  list.onchange = () => {
    model.set("selected", list.value);
    model.save_changes();
  };
  list.ondblclick = (event) => event.target !== list && model.send({ open: event.target.value });
  list.onkeydown = (event) => {
    const open = { Enter: list.value, Backspace: "../", Escape: null }[event.key];
    if (open === undefined) return;
    event.preventDefault();
    model.send({ open });
  };
  model.on("change:names", fill);
  fill();
}

export default { render };
