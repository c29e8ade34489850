// @ts-check
// Keeps the open page current by fetching it again.
"use strict";

const intervalMs = 2000;
const timeoutMs = 10000;

/** @param {string} text @param {boolean} healthy @returns {void} */
function showLink(text, healthy) {
  const status = /** @type {HTMLElement} */ (document.getElementById("link"));
  status.textContent = text;
  status.className = healthy ? "good" : "bad";
}

/** Swapping the page would take away what the visitor is typing, copying or pressing. @returns {boolean} */
function visitorIsBusy() {
  return !getSelection()?.isCollapsed || document.querySelector("main :is(input:focus, :focus-visible, :active)") !== null;
}

/** @returns {Promise<void>} */
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(timeoutMs) });
  if (response.status === 401) {
    return showLink("signed out: run miner dashboard", false);
  }
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (!fresh) {
    throw new Error(response.statusText);
  }
  if (visitorIsBusy()) {
    return showLink("paused", true);
  }
  const shown = /** @type {HTMLElement} */ (document.querySelector("main"));
  if (!shown.isEqualNode(fresh)) {
    shown.replaceWith(fresh);
  }
  showLink("live", true);
}

/** @returns {Promise<void>} */
async function keepFresh() {
  if (!document.hidden) {
    await refresh().catch(() => showLink("the miner does not answer", false));
  }
  setTimeout(keepFresh, intervalMs);
}

document.addEventListener("submit", (event) => {
  const question = /** @type {HTMLElement} */ (event.target).dataset.confirm;
  if (question && !confirm(question)) {
    event.preventDefault();
  }
});
showLink("live", true);
setTimeout(keepFresh, intervalMs);
