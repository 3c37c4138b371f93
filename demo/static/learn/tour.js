// The tour: a non-modal dialog beside each target in turn, so that the visitor can try what it describes.

const MARGIN = 12;

export function startTour(root, startButton) {
  const dialog = root.querySelector(".tour");
  if (dialog.open) return;
  const steps = [...dialog.querySelectorAll("[data-tour-step]")];
  const [backButton, nextButton] = dialog.querySelectorAll("[data-tour-offset]");
  const listeners = new AbortController();
  const resizeObserver = new ResizeObserver(() => positionDialog(dialog, target));
  let stepIndex = 0;
  let target;

  function showStep(index) {
    stepIndex = index;
    target?.classList.remove("tour-target");
    target = root.querySelector(`[data-tour=${steps[index].dataset.tourStep}]`);
    if (!target.offsetParent) target = root.querySelector("#message"); // stands in for the result until there is one
    target.classList.add("tour-target");
    for (const step of steps) step.hidden = step !== steps[index];
    dialog.querySelector("small").textContent = `${index + 1} of ${steps.length}`;
    backButton.hidden = index === 0;
    nextButton.textContent = index === steps.length - 1 ? "Open it" : "Next";
    if (backButton.hidden) nextButton.focus({ preventScroll: true });
    positionDialog(dialog, target);
    for (const element of [target, dialog]) element.scrollIntoView({ block: "nearest" });
  }

  function endTour(focusedElement) {
    listeners.abort();
    resizeObserver.disconnect();
    target.classList.remove("tour-target");
    dialog.close();
    focusedElement.focus();
  }

  function openFigure() {
    target.parentElement.open = true;
    endTour(target);
    target.scrollIntoView();
  }

  const { signal } = listeners;
  const showNextStep = () => (stepIndex < steps.length - 1 ? showStep(stepIndex + 1) : openFigure());
  nextButton.addEventListener("click", showNextStep, { signal });
  backButton.addEventListener("click", () => showStep(stepIndex - 1), { signal });
  dialog.querySelector("[data-action=skip-tour]").addEventListener("click", () => endTour(startButton), { signal });
  document.addEventListener("keydown", ({ key }) => key === "Escape" && endTour(startButton), { signal });
  const { scrollX, scrollY } = window;
  dialog.show();
  scrollTo(scrollX, scrollY); // show() scrolls to the dialog before it is positioned
  showStep(0);
  resizeObserver.observe(root);
}

/** Puts the dialog beside the lower end of `target`, which leaves the photo visible, or else below it. */
function positionDialog(dialog, target) {
  const box = target.getBoundingClientRect();
  const { width, height, left, top } = dialog.getBoundingClientRect();
  const fitsOnScreen = (x) => x >= 0 && x + width <= document.documentElement.clientWidth;
  const sideX = [box.right + MARGIN, box.left - MARGIN - width].find(fitsOnScreen);
  const x = sideX ?? box.left + (box.width - width) / 2;
  const y = sideX === undefined ? box.bottom + MARGIN : Math.max(box.top, box.bottom - height);
  dialog.style.left = `${dialog.offsetLeft + x - left}px`;
  dialog.style.top = `${dialog.offsetTop + y - top}px`;
}
