// Selection of a part of the photo. A mouse can drag at any time. Touch and keyboard start from a button.

const MIN_SIDE_PIXELS = 24;
const INITIAL_BOX = [0.25, 0.25, 0.75, 0.75];
const KEY_STEP = 0.05;
const KEY_DIRECTIONS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

const clamp = (value, minimum, maximum) => Math.min(Math.max(value, minimum), maximum);

export function mountCropSelection({ root, store, controller }) {
  const frame = root.querySelector("#frame");
  const selection = root.querySelector("#selection");
  const button = root.querySelector("#crop-button");
  let draftBox = null;
  let dragOrigin = null;

  const setDraft = (box) => {
    draftBox = box;
    selection.hidden = !box;
    if (box) selection.style.inset = formatInset(box);
    button.textContent = box ? "Use this part" : store.state.cropBox ? "Whole photo" : "Select a part";
  };
  const applyBox = (box) => {
    const cropBox = box?.map((value) => Number(value.toFixed(3))) ?? null;
    setDraft(null);
    controller.askQuestion(store.state.question, cropBox);
  };
  const getPoint = ({ clientX, clientY }) => {
    const { left, top, width, height } = frame.getBoundingClientRect();
    return [clamp((clientX - left) / width, 0, 1), clamp((clientY - top) / height, 0, 1)];
  };
  /** Returns null for a box with a side under MIN_SIDE_PIXELS, which is a click or a slip of the hand. */
  const getDraggedBox = (event) => {
    const [[x0, y0], [x1, y1]] = [dragOrigin, getPoint(event)];
    const shortSide = Math.min(Math.abs(x1 - x0) * frame.clientWidth, Math.abs(y1 - y0) * frame.clientHeight);
    if (shortSide < MIN_SIDE_PIXELS) return null;
    return [Math.min(x0, x1), Math.min(y0, y1), Math.max(x0, x1), Math.max(y0, y1)];
  };

  frame.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || (event.pointerType !== "mouse" && !draftBox)) return;
    dragOrigin = getPoint(event);
    frame.setPointerCapture(event.pointerId);
  });
  frame.addEventListener("pointermove", (event) => dragOrigin && setDraft(getDraggedBox(event)));
  frame.addEventListener("pointerup", (event) => {
    const box = dragOrigin && getDraggedBox(event);
    if (box) applyBox(box);
  });
  frame.addEventListener("lostpointercapture", () => {
    dragOrigin = null;
  });

  button.addEventListener("click", () => {
    if (draftBox || store.state.cropBox) return applyBox(draftBox);
    setDraft(INITIAL_BOX);
    selection.focus();
  });
  selection.addEventListener("keydown", (event) => {
    if (event.key in KEY_DIRECTIONS) {
      setDraft(adjustBox(draftBox, KEY_DIRECTIONS[event.key], event.shiftKey));
    } else if (event.key === "Enter" || event.key === "Escape") {
      if (event.key === "Enter") applyBox(draftBox);
      else setDraft(null);
      button.focus();
    } else return;
    event.preventDefault();
  });

  store.subscribe(["cropBox", "image"], ({ cropBox }) => {
    setDraft(null);
    const region = frame.querySelector(".region");
    region.classList.toggle("cropped", cropBox !== null);
    region.style.inset = formatInset(cropBox ?? [0, 0, 1, 1]);
  });
}

/** Moves the box, or its bottom right corner, by one step, and keeps it inside the photo. */
function adjustBox([left, top, right, bottom], [columns, rows], isResize) {
  const dx = clamp(columns * KEY_STEP, isResize ? Math.min(0, left + 2 * KEY_STEP - right) : -left, 1 - right);
  const dy = clamp(rows * KEY_STEP, isResize ? Math.min(0, top + 2 * KEY_STEP - bottom) : -top, 1 - bottom);
  return isResize ? [left, top, right + dx, bottom + dy] : [left + dx, top + dy, right + dx, bottom + dy];
}

function formatInset([left, top, right, bottom]) {
  return [top, 1 - right, 1 - bottom, left].map((value) => `${100 * value}%`).join(" ");
}
