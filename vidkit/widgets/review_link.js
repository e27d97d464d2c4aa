// Only the browser knows the address at which this server is reached.
function render({ model, el }) {
  const { baseUrl } = JSON.parse(document.getElementById("jupyter-config-data")?.textContent ?? "{}");
  const link = Object.assign(document.createElement("a"), { target: "_blank", textContent: "Review on a page" });
  const command = document.createElement("code");

  async function show() {
    const folder = model.get("folder"), address = `${baseUrl}vidkit/review`;
    link.href = `${address}?${new URLSearchParams({ list: folder })}`;
    command.textContent = model.get("command");
    // The server may be in an environment without vidkit.
    const isServed = folder && baseUrl && (await fetch(address, { method: "HEAD" })).status !== 404;
    el.replaceChildren(...(!model.get("folder") ? [] : isServed ? [link] : ["To review, run ", command]));
  }

  model.on("change:folder", show);
  show();
}

export default { render };
