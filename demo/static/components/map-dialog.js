// The dialog that shows an enlarged copy of a map with its legend.

import { cloneStatic, delegateClick } from "../dom.js";
import { clonePhoto } from "../snapshot.js";

export function mountMapDialog({ root }) {
  const dialog = root.querySelector("#map-dialog");
  const showDialog = (...content) => {
    dialog.querySelector("div").replaceChildren(...content);
    dialog.showModal();
  };

  delegateClick(root, "[data-action=enlarge-photo]", () => showDialog(clonePhoto(root)));
  delegateClick(root, "[data-action=enlarge-map]", (button) => {
    const legend = button.closest("[data-fragment]").querySelector(".color-scale");
    showDialog(...[...button.children, legend].map(cloneStatic));
  });
  dialog.addEventListener("click", () => dialog.close());
}
