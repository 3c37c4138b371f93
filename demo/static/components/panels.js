// The collapsible panels, whose fragments are rendered only while they are open, and the answer pair's inputs.

import { createElement } from "../dom.js";

export function mountPanels({ root, store, controller }) {
  const panels = [...root.querySelectorAll("details[data-panel]")];
  const pairInputs = [...root.querySelectorAll("[data-pair]")];

  for (const panel of panels) {
    const name = panel.dataset.panel;
    panel.addEventListener("toggle", () => {
      const { openPanels } = store.state;
      if (!panel.open) store.update({ openPanels: openPanels.filter((openName) => openName !== name) });
      else if (!openPanels.includes(name)) controller.updateView({ openPanels: [...openPanels, name] }, name);
    });
  }

  for (const input of pairInputs) {
    input.addEventListener("focus", () => controller.runAction("pair", () => controller.loadAnswerVocabulary()));
    input.addEventListener("change", () => {
      controller.updateView({ answerPair: pairInputs.map(({ value }) => value) }, "pair");
    });
  }
  store.subscribe(["answerVocabulary"], ({ answerVocabulary }) => {
    const options = answerVocabulary.map((value) => createElement("option", { value }));
    root.querySelector("#answers").replaceChildren(...options);
  });
}
