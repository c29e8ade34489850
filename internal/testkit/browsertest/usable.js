// Lists what a visitor could not see, read or press on the open page.
(() => {
  const faults = [], width = document.documentElement.clientWidth;
  const name = (e) => `<${e.localName}> "${e.textContent.trim().replace(/\s+/g, " ").slice(0, 40)}"`;
  if (document.documentElement.scrollWidth > width) {
    faults.push(`the page is ${document.documentElement.scrollWidth} px wide`);
  }

  // The bars of the timeline may lie on one another. The marks of failures may not.
  for (const control of document.querySelectorAll("a:not(svg a), a.mark, button, summary, input:not([type=hidden])")) {
    control.scrollIntoView({ block: "center" });
    const box = control.getBoundingClientRect(), line = control.getClientRects()[0];
    const frame = control.closest("section")?.getBoundingClientRect() ?? { left: 0, right: width };
    if (!line || box.left < frame.left || box.right > frame.right) {
      faults.push(`${name(control)} is cut off`);
    } else if (!control.contains(document.elementFromPoint(line.left + line.width / 2, line.top + line.height / 2))) {
      faults.push(`${name(control)} is covered`);
    } else if (control.matches("button, .mark, nav a") && Math.min(box.width, box.height) < 24) {
      faults.push(`${name(control)} is too small for a finger`);
    }
  }
  scrollTo(0, 0);

  for (const block of document.querySelectorAll("td, dd, pre, section p")) {
    const box = block.getBoundingClientRect(), lines = box.height / parseFloat(getComputedStyle(block).lineHeight);
    if (block.checkVisibility() && block.innerText.length > 20 && lines > 2 && box.width < 120) {
      faults.push(`${name(block)} is squeezed into ${Math.round(box.width)} px`);
    }
  }

  let end = -Infinity;
  for (const tick of [...document.querySelectorAll(".ticks span")].filter((e) => e.checkVisibility({ visibilityProperty: true }))) {
    const text = document.createRange();
    text.selectNodeContents(tick);
    if (text.getClientRects().length > 1 || text.getBoundingClientRect().left < end + 4) {
      faults.push(`the axis is unreadable at ${name(tick)}`);
    }
    end = text.getBoundingClientRect().right;
  }
  return faults;
})();
