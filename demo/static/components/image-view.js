// The preview and its credit, and the maps that are drawn over it.

import { delegateClick } from "../dom.js";

export function mountImageView({ root, store, controller }) {
  const overlay = root.querySelector("#overlay");

  delegateClick(root, "[data-action=remove-image]", () => controller.removeImage());
  store.subscribe(["renderedView"], ({ renderedView: { image, evidenceRow } }) => {
    root.querySelector("#frame").hidden = !image;
    root.classList.toggle("shows-evidence", evidenceRow !== null);
    root.querySelector("#credit").textContent = image?.example?.credit ? `Photo: ${image.example.credit}` : "";
    if (!image) return;
    // The attention maps have an empty image element each, so that the preview is sent only once.
    for (const photo of root.querySelectorAll("#preview, [data-fragment] .photo")) {
      if (photo.getAttribute("src") !== image.preview.url) photo.src = image.preview.url;
      photo.parentElement.style.setProperty("--aspect-ratio", image.preview.aspect_ratio);
    }
  });
  const toggle = root.querySelector("#overlay-toggle");
  const renderOverlay = () => {
    const { result, cropBox, renderedView } = store.state;
    const isRequested = toggle.checked || renderedView.evidenceRow !== null;
    overlay.hidden = !result || !isRequested || cropBox !== renderedView.cropBox;
    if (result) overlay.src = result.overlay;
  };
  toggle.addEventListener("change", renderOverlay);
  store.subscribe(["result", "cropBox"], renderOverlay);
}
