// Mounts "Learn the paper" and the tour. Their code is loaded on first use, so it does not delay the first answer.

import { delegateClick } from "../dom.js";

export function mountLearn({ root, store, controller }) {
  const panel = root.querySelector("[data-panel=learn]");
  let isMounted = false;

  panel.addEventListener("toggle", () =>
    controller.runAction("learn", async () => {
      const { mountFigure } = await import("./figure.js");
      if (!isMounted) mountFigure(panel.querySelector(".learn"), store, controller);
      isMounted = true;
    }),
  );
  delegateClick(root, "[data-start-tour]", (button) =>
    controller.runAction("input", async () => (await import("./tour.js")).startTour(root, button)),
  );
}
