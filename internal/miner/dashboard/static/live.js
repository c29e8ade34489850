// @ts-check
// Keeps the open page current. It fetches the page again and changes only what differs, so
// that the focus, typed text, the selection and the scroll position all stay as they are.
"use strict";

const intervalMs = 2000;
const timeoutMs = 10000;

let updatedAt = new Date();

/** @param {string} [problem] why the page is not current, if it is not @returns {void} */
function showStatus(problem) {
  const status = /** @type {HTMLElement} */ (document.getElementById("link"));
  const text = problem ? `${problem}; shown as of ${updatedAt.toLocaleTimeString()}` : "live";
  if (status.textContent !== text) { // or a screen reader would say it again
    status.textContent = text;
  }
  status.className = problem ? "bad" : "good";
  document.body.classList.toggle("stale", Boolean(problem));
}

/** Nodes with the same key stand for the same thing. Among several, they are matched in order. @param {Node} node @returns {string} */
function keyOf(node) {
  return node instanceof Element ? `${node.nodeName} ${node.id} ${node.getAttribute("data-key") ?? ""}` : node.nodeName;
}

/** Replaces only the part that differs, which leaves a selection of the rest alone. @param {CharacterData} shown @param {string} text @returns {void} */
function updateText(shown, text) {
  const old = shown.data, shortest = Math.min(old.length, text.length);
  let head = 0, tail = 0;
  while (head < shortest && old[head] === text[head]) head++;
  while (tail < shortest - head && old.at(-1 - tail) === text.at(-1 - tail)) tail++;
  shown.replaceData(head, old.length - head - tail, text.slice(head, text.length - tail));
}

/** An input's typed text is no attribute, and so stays. @param {Element} shown @param {Element} fresh @returns {void} */
function updateAttributes(shown, fresh) {
  for (const name of shown.getAttributeNames()) {
    if (!fresh.hasAttribute(name) && name !== "open") { // which the visitor sets, on a <details>
      shown.removeAttribute(name);
    }
  }
  for (const { name, value } of fresh.attributes) {
    if (shown.getAttribute(name) !== value) {
      shown.setAttribute(name, value);
    }
  }
}

/** A node that is moved loses the focus and the selection, so it is given them back. @param {Node} parent @param {Node} node @param {Node?} next @returns {void} */
function move(parent, node, next) {
  const focused = document.activeElement, selection = getSelection();
  const { anchorNode = null, anchorOffset = 0, focusNode = null, focusOffset = 0 } = selection ?? {};
  const hadFocus = node.contains(focused), hadSelection = !selection?.isCollapsed && (node.contains(anchorNode) || node.contains(focusNode));
  parent.insertBefore(node, next);
  if (hadFocus) {
    /** @type {HTMLElement} */ (focused).focus({ preventScroll: true });
  }
  if (hadSelection && anchorNode && focusNode) {
    selection?.setBaseAndExtent(anchorNode, anchorOffset, focusNode, focusOffset);
  }
}

/** @param {Node} shown @param {Node} fresh @returns {void} */
function updateChildren(shown, fresh) {
  /** @type {Map<string, ChildNode[]>} */
  const unmatched = new Map();
  for (const child of shown.childNodes) {
    const key = keyOf(child);
    unmatched.get(key)?.push(child) ?? unmatched.set(key, [child]);
  }
  const pairs = [...fresh.childNodes].map((child) => ({ child, match: unmatched.get(keyOf(child))?.shift() }));
  for (const left of unmatched.values()) {
    left.forEach((child) => child.remove());
  }
  // The white space between elements is moved in their place, since it has no state to lose.
  const isBlank = (/** @type {Node?} */ node) => node instanceof Text && node.data.trim() === "";
  let next = shown.firstChild;
  for (const { child, match } of pairs) {
    if (!match) {
      shown.insertBefore(child, next);
      continue;
    }
    while (match instanceof Element && next && isBlank(next)) {
      const blank = next;
      next = blank.nextSibling;
      blank.remove();
    }
    if (match === next) {
      next = match.nextSibling;
    } else {
      move(shown, match, next);
    }
    update(match, child);
  }
}

/** @param {Node} shown @param {Node} fresh @returns {void} */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) {
    return;
  }
  if (shown instanceof Element) {
    updateAttributes(shown, /** @type {Element} */ (fresh));
    updateChildren(shown, fresh);
  } else {
    updateText(/** @type {CharacterData} */ (shown), fresh.textContent ?? "");
  }
}

/** @returns {Promise<string | undefined>} why the page could not be brought up to date */
async function refresh() {
  const response = await fetch(location.href, { signal: AbortSignal.timeout(timeoutMs) });
  if (response.status === 401) {
    return "signed out: run miner dashboard";
  }
  const text = await response.text();
  const fresh = new DOMParser().parseFromString(text, "text/html").querySelector("main");
  // What was shown is worth more than a page that says only that the miner is in trouble.
  if (!fresh || response.status >= 500) {
    return fresh?.querySelector("#problem")?.textContent ?? (text.includes("not in charge") ? "this miner is not in charge" : "the miner is not ready");
  }
  update(/** @type {HTMLElement} */ (document.querySelector("main")), fresh);
  updatedAt = new Date();
  return undefined;
}

/** @returns {Promise<void>} */
async function keepFresh() {
  if (!document.hidden) {
    showStatus(await refresh().catch(() => "the miner does not answer"));
  }
  setTimeout(keepFresh, intervalMs);
}

document.addEventListener("submit", (event) => {
  const question = /** @type {HTMLElement} */ (event.target).dataset.confirm;
  if (question && !confirm(question)) {
    event.preventDefault();
  }
});
showStatus();
setTimeout(keepFresh, intervalMs);
