// Static copies of the displayed result. The pinned result and both downloads are made of these, so they say what the
// page says.

import { cloneStatic, createElement } from "./dom.js";

/** Returns a figure with the photo, the visible map and its legend, and the photo's credit. */
export function clonePhoto(root) {
  const frame = cloneStatic(root.querySelector("#frame"));
  const legend = removeControls(cloneStatic(root.querySelector("[data-fragment=legend]")));
  const showsMap = !root.querySelector("#overlay").hidden;
  frame.querySelector(".selection").remove();
  const credit = cloneStatic(root.querySelector("#credit"));
  return createElement("figure", { className: "snapshot-photo" }, frame, showsMap ? legend : "", credit);
}

export function cloneResult(root) {
  const cloneCard = (name) => removeControls(cloneStatic(root.querySelector(`[data-fragment=${name}]`)));
  return { photo: clonePhoto(root), answer: cloneCard("answer"), chart: cloneCard("bars") };
}

/** Removes the elements that only make sense with a server, and disables the controls that also display a value. */
export function removeControls(element) {
  for (const control of element.querySelectorAll(".live-only")) control.remove();
  for (const control of element.querySelectorAll("button, input")) control.disabled = true;
  return element;
}
