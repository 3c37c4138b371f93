// The current error, displayed in the part of the page whose control caused it.

import { createElement } from "../dom.js";

export function mountErrorMessages({ root, store }) {
  for (const panel of root.querySelectorAll("details[data-panel]")) {
    const container = createElement("div", { role: "alert" });
    container.dataset.errorScope = panel.dataset.panel;
    panel.querySelector("summary").after(container);
  }

  store.subscribe(["error"], ({ error }) => {
    root.querySelector(".error")?.remove();
    if (!error) return;
    const message = createElement("p", { className: "error" }, error.text);
    if (error.retry) message.append(createElement("button", { className: "chip", onclick: error.retry }, "Try again"));
    root.querySelector(`[data-error-scope=${error.scope}]`).append(message);
    message.scrollIntoView({ block: "nearest" });
  });
}
