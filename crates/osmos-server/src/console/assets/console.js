// Keeps a page live, and posts its forms in place. Every page also works without this.

const RETRY_MS = 1000;
/** Presence and leases change without an event. */
const IDLE_MS = 10_000;
const SETTLE_MS = 700;

const pulse = document.body.dataset.pulse;
/** @type {EventSource | undefined} */
let stream;
let isFetching = false;
let isStale = false;

/** @param {boolean} isLost */
function showLost(isLost) {
  const banner = document.getElementById("lost");
  if (banner) banner.hidden = !isLost;
}

/** @param {ParentNode} root */
function localise(root) {
  for (const time of root.querySelectorAll("time")) {
    const date = new Date(time.dateTime);
    const isToday = date.toDateString() === new Date().toDateString();
    const day = date.toLocaleDateString([], { month: "short", day: "numeric" });
    const clock = date.toLocaleTimeString([], { timeStyle: isToday ? "medium" : "short", hourCycle: "h23" });
    time.textContent = isToday ? clock : `${day} ${clock}`;
    time.title = time.dateTime;
  }
}

/** @param {Response} response */
async function parse(response) {
  const page = new DOMParser().parseFromString(await response.text(), "text/html");
  localise(page);
  return page;
}

/** @param {Node} node */
function key(node) {
  if (node instanceof HTMLOptionElement) return `OPTION ${node.value}`;
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("id") : ""}`;
}

/**
 * Makes `old` like `next`, and keeps the nodes that stay, with their focus and what was typed in them.
 * A node with an id is only ever matched with itself, so no answer can move to another question.
 * @param {Node} old
 * @param {Node} next
 */
function morph(old, next) {
  if (!(old instanceof Element && next instanceof Element)) {
    if (old.nodeValue !== next.nodeValue) old.nodeValue = next.nodeValue;
    return;
  }
  if (old.isEqualNode(next)) return;
  for (const name of old.getAttributeNames()) {
    if (!next.hasAttribute(name) && name !== "open" && name !== "inert") old.removeAttribute(name);
  }
  for (const { name, value } of next.attributes) old.setAttribute(name, value);

  const spare = [...old.childNodes].filter((node) => !(node instanceof Element && node.matches("form > .refusal")));
  const children = [...next.childNodes].map((child) => {
    const index = spare.findIndex((node) => key(node) === key(child));
    if (index < 0) return child;
    const [kept] = spare.splice(index, 1);
    morph(kept, child);
    return kept;
  });
  // A choice that has gone stays chosen, to be refused. Otherwise it would turn into another.
  spare.filter((node) => !(node instanceof HTMLOptionElement && node.selected)).forEach((node) => node.remove());
  children.forEach((child, index) => {
    if (old.childNodes[index] !== child) old.insertBefore(child, old.childNodes[index] ?? null);
  });
}

/**
 * Morphs the page, so that no click lands on a question that has just moved there, and no typed text is lost.
 * @param {Element} old
 * @param {Element} next
 */
function redraw(old, next) {
  const answers = () => [...old.querySelectorAll(".question .act, .verdict .act")];
  const tops = new Map(answers().map((form) => [form, form.getBoundingClientRect().top]));
  const typed = [...old.querySelectorAll("textarea")].filter((area) => area.value);
  morph(old, next);
  for (const form of answers().filter((it) => tops.get(it) !== it.getBoundingClientRect().top)) {
    form.animate({ pointerEvents: ["none", "none"] }, SETTLE_MS);
  }
  for (const area of typed.filter((it) => !it.isConnected && !it.form?.inert)) {
    const kept = note(`What you were answering has been settled or replaced. You had typed: ${area.value} `);
    kept.append(Object.assign(document.createElement("button"), { textContent: "Close", onclick: () => kept.remove() }));
    document.getElementById("kept")?.append(kept);
  }
}

async function refresh() {
  isStale = true;
  if (isFetching) return;
  isFetching = true;
  try {
    while (isStale) {
      isStale = false;
      const response = await fetch(location.href, { signal: AbortSignal.timeout(IDLE_MS) });
      const page = await parse(response);
      const [old, next] = [document, page].map((it) => it.getElementById("page"));
      if (response.status >= 500) throw new Error("the server is not answering");
      // The sign-in has ended, or what the page showed is gone.
      if (!old || !next) return location.reload();
      redraw(old, next);
      document.title = page.title;
      showLost(stream?.readyState !== EventSource.OPEN);
    }
  } catch {
    showLost(true);
  } finally {
    isFetching = false;
  }
}

/** A hidden tab lets go of its stream, since a browser has only six connections to a server. */
function listen() {
  stream?.close();
  if (!pulse || document.hidden) return;
  stream = new EventSource(pulse);
  stream.onmessage = refresh;
  stream.onerror = () => {
    stream?.close();
    showLost(true);
    setTimeout(() => refresh().then(listen), RETRY_MS);
  };
}

/**
 * What was typed stays in the form until it is posted. The key makes a second try safe.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function post(form, button) {
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  const attempt = attempts.get(form);
  const key = attempt?.sent === `${body}` ? attempt.key : `console-${crypto.getRandomValues(new BigUint64Array(1))}`;
  attempts.set(form, { sent: `${body}`, key });
  body.set("key", key);
  form.querySelector(".refusal")?.remove();
  form.inert = true;
  try {
    const response = await fetch(form.action, { method: "POST", body, redirect: "manual" });
    if (response.type === "opaqueredirect") {
      attempts.delete(form);
      form.reset();
      form.closest("details")?.removeAttribute("open");
      await refresh();
    } else {
      form.append((await parse(response)).querySelector(".refusal") ?? note("The server refused this."));
    }
  } catch {
    form.append(note("This may not have been posted. It is safe to try again."));
  } finally {
    form.inert = false;
    (button?.checkVisibility() ? button : document.querySelector("main"))?.focus({ preventScroll: true });
  }
}

/** @type {WeakMap<HTMLFormElement, {sent: string, key: string}>} */
const attempts = new WeakMap();

/** @param {string} text */
function note(text) {
  return Object.assign(document.createElement("p"), { className: "refusal", role: "alert", textContent: text });
}

/** A secret that only this origin can read. A cookie goes to every port of its host, so a change needs both. */
function proof() {
  const secret = localStorage.getItem("proof") ?? crypto.getRandomValues(new BigUint64Array(2)).join("-");
  localStorage.setItem("proof", secret);
  return secret;
}

document.addEventListener("formdata", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.method === "post") event.formData.set("proof", proof());
});
document.addEventListener("submit", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.matches(".act")) {
    event.preventDefault();
    post(event.target, event.submitter);
  }
});
document.addEventListener("keydown", (event) => {
  if (event.key === "Escape") document.querySelector("details.menu[open]")?.removeAttribute("open");
});
document.addEventListener("visibilitychange", listen);
setInterval(() => pulse && !document.hidden && refresh(), IDLE_MS);
localise(document);
listen();
