// The camera dialog.

import { UserFacingError } from "../errors.js";
import { encodeDownscaledJpeg } from "../image-file.js";

/** Resolves to an unmirrored JPEG, or to null if the visitor cancels. */
export async function captureImage(dialog) {
  const video = dialog.querySelector("video");
  const constraints = { video: { facingMode: "environment", width: { ideal: 1280 } } };
  const stream = await navigator.mediaDevices.getUserMedia(constraints).catch(() => {
    throw new UserFacingError("The camera cannot be used. Allow it in the browser, or upload a photo.");
  });
  try {
    video.srcObject = stream;
    await video.play();
    dialog.returnValue = "";
    dialog.showModal();
    await new Promise((resolve) => dialog.addEventListener("close", resolve, { once: true }));
    return dialog.returnValue === "take"
      ? await encodeDownscaledJpeg(video, video.videoWidth, video.videoHeight)
      : null;
  } finally {
    for (const track of stream.getTracks()) track.stop();
  }
}
