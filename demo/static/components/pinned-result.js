// A copy of one result, displayed beside the current one.

import { delegateClick } from "../dom.js";
import { cloneResult } from "../snapshot.js";

export function mountPinnedResult({ root, store }) {
  const pinned = root.querySelector(".pinned");
  const unpinButton = pinned.querySelector("[data-action=unpin]");

  delegateClick(root, "[data-action=pin]", () => {
    const { photo, answer, chart } = cloneResult(root);
    answer.prepend(unpinButton, photo.querySelector(".frame"));
    pinned.replaceChildren(answer, chart);
    store.update({ isPinned: true });
    pinned.scrollIntoView({ block: "nearest" });
  });
  unpinButton.addEventListener("click", () => {
    store.update({ isPinned: false });
    pinned.replaceChildren();
    root.querySelector("[data-action=pin]").focus({ preventScroll: true });
  });
  store.subscribe(["isPinned"], ({ isPinned }) => root.classList.toggle("has-pin", isPinned));
}
