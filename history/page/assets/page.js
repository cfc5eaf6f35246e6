// Every page is whole without this script. It adds local times, the / key, a filter, and updates in place.
"use strict";

const main = document.querySelector("main");

function localizeTimes(root) {
  for (const element of root.querySelectorAll("time")) {
    const time = new Date(element.dateTime);
    const shifted = new Date(time - time.getTimezoneOffset() * 60_000);
    if (isNaN(shifted)) continue;
    element.title = element.textContent;
    element.textContent = shifted.toISOString().slice(0, 19).replace("T", " ");
  }
}

function focusSearch(event) {
  const search = document.querySelector("input[type=search]");
  if (search && event.key === "/" && !event.ctrlKey && !event.metaKey && !event.target.matches("input, select")) {
    event.preventDefault();
    search.focus();
    search.select();
  }
}

function offerSettingsFilter(sieve) {
  const groups = [...document.querySelectorAll("details.group")].map((element) => ({
    element,
    wasOpen: element.open,
    rows: [...element.querySelectorAll("tbody tr")].map((row) => [row, [...row.cells].map((cell) => cell.textContent).join(" ").toLowerCase()]),
  }));
  sieve.hidden = false;
  sieve.addEventListener("input", (event) => {
    const words = event.target.value.toLowerCase().split(/\s+/).filter(Boolean);
    let found = 0;
    for (const { element, wasOpen, rows } of groups) {
      const before = found;
      for (const [row, text] of rows) {
        row.hidden = !words.every((word) => text.includes(word));
        if (!row.hidden) found++;
      }
      element.hidden = found === before;
      element.open = wasOpen || words.length > 0;
    }
    sieve.querySelector("[role=status]").textContent = words.length ? `${found} ${found === 1 ? "key matches" : "keys match"}` : "";
  });
}

// A viewer is busy with a form that has the focus, or with a log that they have scrolled back.
function isInUse(element) {
  return (element.matches("form") && element.contains(document.activeElement)) || (element.matches(".from-end") && element.scrollTop < -4);
}

// patch makes a node like another, and keeps what it can, so that focus and scrolling stay put.
function patch(node, wanted) {
  if (node.nodeType !== Node.ELEMENT_NODE) {
    const selection = getSelection();
    const selected = !selection.isCollapsed && selection.containsNode(node, true);
    if (node.data !== wanted.data && !selected) node.data = wanted.data;
    return;
  }
  if (isInUse(node) || node.isEqualNode(wanted)) return;
  for (const name of new Set([...node.getAttributeNames(), ...wanted.getAttributeNames()])) {
    const value = wanted.getAttribute(name);
    if (name === "open" || value === node.getAttribute(name)) continue;
    if (value === null) node.removeAttribute(name);
    else node.setAttribute(name, value);
  }
  patchChildren(node, wanted);
}

// Children are paired by id, or else in order with the next of their kind.
function patchChildren(parent, wanted) {
  const kindOf = (node) => `${node.nodeName}#${node.id ?? ""}`;
  const spare = new Map();
  for (const child of parent.childNodes) {
    if (!spare.has(kindOf(child))) spare.set(kindOf(child), []);
    spare.get(kindOf(child)).push(child);
  }
  const pairs = [...wanted.childNodes].map((child) => [spare.get(kindOf(child))?.shift(), child]);
  for (const child of [...spare.values()].flat()) child.remove();
  let next = parent.firstChild;
  for (const [old, child] of pairs) {
    if (old) patch(old, child);
    if (old && old === next) {
      next = next.nextSibling;
    } else if (old?.contains(document.activeElement)) {
      next = old.nextSibling; // moving it would lose the focus, so what it passes over moves instead
    } else {
      parent.insertBefore(old ?? child, next);
    }
  }
}

function keepCurrent(pause) {
  const stale = document.getElementById("stale");
  let paused = false;
  pause.hidden = false;
  pause.addEventListener("click", () => {
    paused = !paused;
    pause.textContent = paused ? "Resume updates" : "Pause updates";
  });

  // update returns whether there is more to come.
  async function update() {
    const response = await fetch(location.href, { redirect: "manual", signal: AbortSignal.timeout(60_000) });
    if (response.type === "opaqueredirect") {
      // YARN's proxy sends the viewers of a finished job elsewhere.
      const link = Object.assign(document.createElement("a"), { href: document.querySelector(".brand").href, textContent: "See where it leads now" });
      stale.replaceChildren("This page has moved, most likely because the job has ended. ", link);
      return false;
    }
    const page = new DOMParser().parseFromString(await response.text(), "text/html");
    const wanted = page.getElementById("main");
    if (!response.ok || !wanted) throw new Error(`status ${response.status}`);
    localizeTimes(wanted);
    patch(main, wanted);
    document.title = page.title;
    stale.replaceChildren();
    return main.hasAttribute("data-refresh");
  }

  (async () => {
    for (let more = true, took = 0; more; ) {
      await new Promise((resolve) => setTimeout(resolve, Math.min(60_000, Math.max(3000, 10 * took)))); // a slow server is asked less
      if (paused || document.hidden) continue;
      const began = performance.now();
      try {
        more = await update();
      } catch (error) {
        const notice = `This page is out of date (${error.message}). Either the job has ended, or the server cannot be reached.`;
        if (stale.textContent !== notice) stale.textContent = notice; // or a screen reader would say it each time
      }
      took = performance.now() - began;
    }
    pause.hidden = true;
  })();
}

localizeTimes(document);
document.addEventListener("keydown", focusSearch);
if (document.getElementById("sieve")) offerSettingsFilter(document.getElementById("sieve"));
if (document.getElementById("pause")) keepCurrent(document.getElementById("pause"));
