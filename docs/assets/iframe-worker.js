// Browsers refuse to start a Worker from a file:// address, and the search runs in one.
// There, run its script in a hidden frame. The theme's offline plugin looks for this file's name,
// and would otherwise load such a script from the network.
if (location.protocol === "file:") {
  window.Worker = class extends EventTarget {
    #scope;

    constructor(url) {
      super();
      const frame = Object.assign(document.createElement("iframe"), { hidden: true, srcdoc: "" });
      this.#scope = new Promise((resolve) => {
        frame.onload = () => {
          const scope = frame.contentWindow;
          scope.postMessage = (data) => this.dispatchEvent(new MessageEvent("message", { data }));
          const script = Object.assign(scope.document.createElement("script"), { src: url });
          script.onload = () => resolve(scope);
          scope.document.head.append(script);
        };
      });
      document.body.append(frame);
    }

    async postMessage(data) {
      (await this.#scope).dispatchEvent(new MessageEvent("message", { data }));
    }
  };
}
