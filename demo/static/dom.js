// DOM helpers shared by the components.

export function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

/** Calls `listener(element)` for each click on a match of `selector`, including elements that are added later. */
export function delegateClick(root, selector, listener) {
  root.addEventListener("click", (event) => {
    const element = event.target.closest(selector);
    if (element) listener(element);
  });
}

/** Returns a deep copy of `element` without ids and fragment names, which the page's components do not update. */
export function cloneStatic(element) {
  const clone = element.cloneNode(true);
  for (const node of [clone, ...clone.querySelectorAll("*")]) {
    for (const name of ["id", "data-fragment", "data-tour", "aria-live"]) node.removeAttribute(name);
  }
  return clone;
}

/** In the single-column layout, scrolls to the answer and its chart once `pendingAnswer` has settled. */
export async function scrollToResult(root, pendingAnswer) {
  await pendingAnswer;
  const isAnswered = root.dataset.state === "answered" && !root.querySelector(".error");
  if (!isAnswered || !matchMedia("(max-width: 799px)").matches) return;
  root.querySelector("#question").blur(); // closes the on-screen keyboard
  root.querySelector("[data-fragment=bars]").scrollIntoView({ block: "nearest" });
  // If both do not fit, the answer takes precedence over the end of the chart.
  root.querySelector("[data-fragment=answer]").scrollIntoView({ block: "nearest" });
}
