// The server-rendered fragments, and the message that stands in for them.

import { delegateClick } from "../dom.js";

export function mountResults({ root, store, controller }) {
  const displayedHtml = new Map();

  delegateClick(root, "[data-comparison-answer]", ({ dataset }) => {
    controller.updateView({ comparisonAnswer: dataset.comparisonAnswer }, "answer");
  });
  delegateClick(root, "[data-part-index]", ({ dataset }) => {
    controller.updateView({ partIndex: Number(dataset.partIndex), comparisonAnswer: null }, "answer");
  });

  store.subscribe(["result"], ({ result }) => {
    const restoreFocus = recordFocus(root);
    for (const container of root.querySelectorAll("[data-fragment]")) {
      const html = result?.fragments[container.dataset.fragment] ?? "";
      if (html !== displayedHtml.get(container)) container.innerHTML = html;
      displayedHtml.set(container, html);
    }
    root.dataset.state = result ? "answered" : "empty";
    restoreFocus?.();
  });
  store.subscribe(["image", "renderedView"], ({ image, renderedView }) => {
    const isLoading = image !== renderedView.image;
    root.classList.toggle("loading", isLoading);
    // Until the new image is displayed, these controls belong to the previous one.
    for (const element of root.querySelectorAll(".result > .card, .photo-panel")) element.inert = isLoading;
    const prompt = image
      ? "Now ask a question, or tap one of the suggestions."
      : "Add a photo: upload one, paste one, or pick an example.";
    root.querySelector("#message").textContent = isLoading ? "Reading the photo…" : prompt;
  });
  store.subscribe(["isRequestPending"], ({ isRequestPending }) => {
    if (isRequestPending) root.setAttribute("aria-busy", true);
    else root.removeAttribute("aria-busy");
  });
}

/**
 * If the focus is in a fragment, returns a function that moves it to the control with the same data attributes, or else
 * to the chart. It also scrolls that control back under the pointer, if the text above it has changed in height.
 */
function recordFocus(root) {
  const { activeElement } = document;
  const container = activeElement?.parentElement?.closest("[data-fragment]");
  if (!container) return null;
  const { top } = activeElement.getBoundingClientRect();
  const hasSameData = ({ dataset }) => JSON.stringify(dataset) === JSON.stringify(activeElement.dataset);
  return () => {
    const control = [...container.querySelectorAll("button, input")].find(hasSameData);
    (control ?? root.querySelector(".chart-card")).focus({ preventScroll: true });
    if (control) scrollBy(0, control.getBoundingClientRect().top - top);
  };
}
