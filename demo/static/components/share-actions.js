// "Copy link", "Save as picture" and "Save as web page".

import { createElement, delegateClick } from "../dom.js";
import { createPicture, createSavedPage } from "../downloads.js";
import { formatShareLink } from "../share-link.js";

const CONFIRMATION_DURATION_MS = 1500;
const OBJECT_URL_LIFETIME_MS = 60_000;

export function mountShareActions({ root, store, controller }) {
  const linkButton = root.querySelector("[data-action=copy-link]");
  store.subscribe(["renderedView"], ({ renderedView }) => {
    linkButton.hidden = !renderedView.image?.example;
  });
  linkButton.addEventListener("click", async () => {
    const url = formatShareLink(store.state.renderedView);
    try {
      await navigator.clipboard.writeText(url);
      linkButton.textContent = "Link copied";
      setTimeout(() => linkButton.replaceChildren("Copy link"), CONFIRMATION_DURATION_MS);
    } catch {
      prompt("Copy this link", url); // the clipboard is unavailable on plain HTTP and in some iframes
    }
  });

  const addDownload = (action, fileName, createBlob) => {
    const downloadFile = async () => {
      const href = URL.createObjectURL(await createBlob(await controller.loadSavedStylesheet()));
      createElement("a", { href, download: fileName }).click();
      setTimeout(() => URL.revokeObjectURL(href), OBJECT_URL_LIFETIME_MS);
    };
    delegateClick(root, `[data-action=${action}]`, () => controller.runAction("share", downloadFile));
  };
  addDownload("save-picture", "mutan.png", (stylesheet) => createPicture(root, stylesheet));
  addDownload("save-page", "mutan.html", async (stylesheet) =>
    createSavedPage(root, stylesheet, await controller.callWithView("render_saved_page")),
  );
}
