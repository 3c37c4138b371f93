// The sources of an image: file chooser, paste, drop, camera and examples.

import { delegateClick, scrollToResult } from "../dom.js";
import { UserFacingError } from "../errors.js";
import { captureImage } from "./camera.js";

const NO_FILE_MESSAGE =
  "That was a link or text, not a photo. Save the picture first, or copy the picture and paste it.";

const isLink = (text) => /^[a-z]+:\S+$/i.test(text.trim());

export function mountImageInput({ root, store, controller, settings }) {
  delegateClick(root, "[data-action=choose-file]", () => root.querySelector("#file").click());
  for (const input of root.querySelectorAll("input[type=file]")) {
    input.addEventListener("change", () => {
      if (input.files.length) controller.selectFile(input.files[0]);
      input.value = "";
    });
  }

  const selectTransferredFile = (event, file, text) => {
    if (!file && event.target.matches?.("input[type=text]") && !(event.type === "drop" && isLink(text))) return;
    event.preventDefault();
    if (file) controller.selectFile(file);
    else if (event.type === "drop" || isLink(text)) controller.showError(new UserFacingError(NO_FILE_MESSAGE));
  };
  document.addEventListener("paste", (event) => {
    const [file] = event.clipboardData.files;
    const text = event.clipboardData.getData("text/plain").trim();
    // Office programs add a picture of the copied text. File managers and browsers add a file's name or address.
    if (!text || isLink(text) || text.includes(file?.name)) selectTransferredFile(event, file, text);
  });
  document.addEventListener("drop", (event) => {
    const { files } = event.dataTransfer;
    const text = event.dataTransfer.getData("text/uri-list") || event.dataTransfer.getData("text/plain");
    selectTransferredFile(event, files[0], text);
  });
  // A dragged image of the page would be dropped as a file.
  root.addEventListener("dragstart", (event) => event.target.matches?.("a") || event.preventDefault());
  document.addEventListener("dragover", (event) => event.preventDefault());

  delegateClick(root, "[data-action=open-camera]", () => {
    // Plain HTTP has no mediaDevices; the capture input opens a phone's camera app instead.
    if (!navigator.mediaDevices) return root.querySelector("#capture").click();
    captureImage(root.querySelector("#camera")).then(
      (blob) => blob && controller.selectFile(blob),
      (error) => controller.showError(error),
    );
  });

  root.querySelectorAll("[data-example]").forEach((button, index) => {
    const example = settings.examples[index];
    button.addEventListener("click", () => scrollToResult(root, controller.selectExample(example)));
    store.subscribe(["image"], ({ image }) => button.setAttribute("aria-pressed", image?.example === example));
  });
}
