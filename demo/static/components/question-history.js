// The questions that were asked about the current image.

import { createElement, scrollToResult } from "../dom.js";

export function mountQuestionHistory({ root, store, controller }) {
  const list = root.querySelector("#history");
  const createItem = ({ question, cropBox, answer }) => {
    const askAgain = () => {
      root.querySelector("#question").value = question;
      scrollToResult(root, controller.askQuestion(question, cropBox));
    };
    const text = cropBox ? `${question} (a part)` : question;
    const labels = [createElement("span", {}, text), createElement("b", {}, answer)];
    const button = createElement("button", { type: "button", onclick: askAgain }, ...labels);
    return createElement("li", {}, button);
  };

  store.subscribe(["history"], ({ history, renderedView }, previousState) => {
    // Existing items are kept, so that a focused button stays focused.
    const isNewImage = renderedView.image !== previousState.renderedView.image;
    if (isNewImage || history.length !== list.children.length) list.replaceChildren(...history.map(createItem));
    for (const [index, { isCurrent }] of history.entries()) list.children[index].classList.toggle("current", isCurrent);
  });
}
