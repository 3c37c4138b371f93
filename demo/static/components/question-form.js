// The question input and the suggested questions.

import { createElement, scrollToResult } from "../dom.js";

export function mountQuestionForm({ root, store, controller, settings }) {
  const input = root.querySelector("#question");
  const submitQuestion = (question) => {
    input.value = question;
    scrollToResult(root, controller.askQuestion(question));
  };
  const createSuggestion = (question) =>
    createElement("button", { type: "button", className: "chip", onclick: () => submitQuestion(question) }, question);

  root.querySelector("#ask").addEventListener("submit", (event) => {
    event.preventDefault();
    submitQuestion(input.value);
  });
  store.subscribe(["image"], ({ image, question }, previousState) => {
    const hasExampleQuestion = previousState.image?.example && input.value === previousState.question;
    if (question !== null) input.value = question;
    else if (image?.blobPromise && hasExampleQuestion) input.value = "";
    const questions = image?.example?.questions ?? settings.defaultQuestions;
    root.querySelector("#suggestions").replaceChildren(...questions.map(createSuggestion));
  });
}
