// Entry point. Components call the controller on DOM events and render from the store; only the controller calls the
// API. The server renders every result as HTML.

import { ApiClient } from "./api-client.js";
import { mountChart } from "./components/chart.js";
import { mountCropSelection } from "./components/crop-selection.js";
import { mountErrorMessages } from "./components/error-messages.js";
import { mountImageInput } from "./components/image-input.js";
import { mountImageView } from "./components/image-view.js";
import { mountMapDialog } from "./components/map-dialog.js";
import { mountPanels } from "./components/panels.js";
import { mountPinnedResult } from "./components/pinned-result.js";
import { mountQuestionForm } from "./components/question-form.js";
import { mountQuestionHistory } from "./components/question-history.js";
import { mountResults } from "./components/results.js";
import { mountShareActions } from "./components/share-actions.js";
import { Controller } from "./controller.js";
import { mountLearn } from "./learn/main.js";
import { parseShareLink } from "./share-link.js";
import { Store } from "./state.js";

export function mountPage(element, settings) {
  const root = element.querySelector(".mutan");
  const store = new Store();
  const controller = new Controller(store, new ApiClient(settings), settings);
  const mountFunctions = [
    mountResults, // first, because the others read the fragments that it inserts
    mountImageInput,
    mountImageView,
    mountCropSelection,
    mountQuestionForm,
    mountPinnedResult,
    mountChart,
    mountMapDialog,
    mountQuestionHistory,
    mountPanels,
    mountLearn,
    mountShareActions,
    mountErrorMessages,
  ];
  for (const mountComponent of mountFunctions) mountComponent({ root, store, controller, settings });
  root.querySelector("#api-docs").href = `${settings.baseUrl}api-docs`;
  controller.openLink(parseShareLink(location.search, settings));
}
