// Keeps a page live, and posts its forms in place. Every page also works without this.

const RETRY_MS = 1000;
/** Presence and leases change without an event. */
const IDLE_MS = 10_000;
/** For the page of all spaces, which has no pulse. */
const POLL_MS = 3000;
/** A form that has just moved or appeared ignores clicks for this long. */
const SETTLE_MS = 700;
const SLOW_MS = 500;
const POST_MS = 15_000;
const CONFIRMATION_MS = 8000;

/** The address of the pulse. It is empty for a page that polls, and missing for one that doesn't change. */
const pulse = document.body.dataset.live;
/** @type {EventSource | undefined} */
let stream;
let isFetching = false;
let isStale = false;
let hasEnded = false;
/** @type {WeakMap<HTMLFormElement, {sent: string, key: string}>} */
const attempts = new WeakMap();

/** @param {boolean} isLost */
function showLost(isLost) {
  const banner = document.getElementById("lost");
  if (banner) banner.hidden = !isLost || hasEnded;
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

/** @param {string} text */
function parse(text) {
  const page = new DOMParser().parseFromString(text, "text/html");
  localise(page);
  return page;
}

/**
 * @param {string} text
 * @param {string} [className]
 */
function note(text, className = "refusal") {
  const role = className === "refusal" ? "alert" : "status";
  return Object.assign(document.createElement("p"), { className, role, textContent: text });
}

/**
 * Shows a message in the corner, where no redraw removes it.
 * @param {Element} message
 */
function keep(message) {
  const close = Object.assign(document.createElement("button"), { className: "small", textContent: "Close" });
  close.onclick = () => message.remove();
  message.append(" ", close);
  document.getElementById("kept")?.append(message);
}

/** @param {Node} node */
function key(node) {
  if (node instanceof HTMLOptionElement) return `OPTION ${node.value}`;
  return `${node.nodeName} ${node instanceof Element ? node.getAttribute("id") : ""}`;
}

/**
 * Makes `old` like `next`, and keeps the nodes that stay, with their focus and what was typed in them.
 * A node with an id is only ever matched with itself, so no form can turn into that of another subject.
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

  const spare = [...old.childNodes].filter((node) => !(node instanceof Element && node.matches("form > [role]")));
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
 * Morphs the page, so that no click lands on a form that has just moved there, and no text is lost.
 * @param {Document} page
 */
function redraw(page) {
  const [old, next] = [document, page].map((it) => it.getElementById("page"));
  // The sign-in has ended, or what the page showed is gone.
  if (!old || !next) return location.reload();
  const forms = () => [...old.querySelectorAll("form.act")];
  const tops = new Map(forms().map((form) => [form, form.getBoundingClientRect().top]));
  const typed = [...old.querySelectorAll("textarea")].filter((area) => area.value !== area.defaultValue);
  const refusals = [...old.querySelectorAll("form > .refusal")];
  morph(old, next);
  document.title = page.title;
  for (const form of forms().filter((it) => tops.get(it) !== it.getBoundingClientRect().top)) {
    form.animate({ pointerEvents: ["none", "none"] }, SETTLE_MS);
  }
  refusals.filter((it) => !it.isConnected).forEach(keep);
  for (const area of typed.filter((it) => !it.isConnected && !it.form?.inert)) {
    keep(note(`What you were writing for has been settled or changed. You had typed: ${area.value}`));
  }
}

/** @param {string} address */
function get(address) {
  return fetch(address, { signal: AbortSignal.timeout(IDLE_MS) });
}

/**
 * Fills in the rows of spaces that are on other nodes.
 * @param {Document} page
 */
async function complete(page) {
  const fill = async (/** @type {Element} */ row) => {
    const response = await get(row.getAttribute("data-from") ?? "");
    if (response.ok) row.replaceChildren(...parse(await response.text()).body.childNodes);
  };
  await Promise.allSettled([...page.querySelectorAll("[data-from]")].map(fill));
}

async function refresh() {
  isStale = true;
  if (isFetching) return;
  isFetching = true;
  try {
    while (isStale && !hasEnded) {
      isStale = false;
      const response = await get(location.href);
      if (response.status >= 500) throw new Error("the server is not answering");
      const page = parse(await response.text());
      // An address that now leads to a space is opened as that, and never drawn in place.
      if (response.redirected) return location.assign(response.url);
      await complete(page);
      if (!hasEnded) redraw(page);
      showLost(Boolean(pulse) && stream?.readyState !== EventSource.OPEN);
    }
  } catch {
    showLost(true);
  } finally {
    isFetching = false;
  }
}

/** A hidden tab lets go of its stream, since a browser has only six connections to a server. */
function listen() {
  const staysOn = document.querySelector("[data-listens-hidden]");
  if (staysOn && stream?.readyState === EventSource.OPEN) return;
  stream?.close();
  if (!pulse || hasEnded || (document.hidden && !staysOn)) return;
  stream = new EventSource(pulse);
  stream.onmessage = ({ data }) => (data === document.querySelector("main")?.dataset.head ? showLost(false) : refresh());
  stream.addEventListener("end", (event) => {
    hasEnded = true;
    stream?.close();
    redraw(parse(JSON.parse(event.data)));
    showLost(false);
    scrollTo(0, 0);
  });
  stream.onerror = () => {
    stream?.close();
    showLost(true);
    setTimeout(() => refresh().then(listen), RETRY_MS);
  };
}

/**
 * The form's fields, with a key that stays the same until they are posted. That makes a second try safe.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
function bodyOf(form, button) {
  const body = new URLSearchParams([...new FormData(form, button)].map(([name, value]) => [name, String(value)]));
  const attempt = attempts.get(form);
  const key = attempt?.sent === `${body}` ? attempt.key : `console-${crypto.getRandomValues(new BigUint64Array(1))}`;
  attempts.set(form, { sent: `${body}`, key });
  body.set("key", key);
  body.set("in_place", "1");
  return body;
}

/**
 * Says what came of it, always. What was typed stays until it is posted.
 * @param {HTMLFormElement} form
 * @param {HTMLElement | null} button
 */
async function post(form, button) {
  const body = bodyOf(form, button);
  const typed = [...form.querySelectorAll("textarea")].filter((area) => area.value !== area.defaultValue);
  const sending = note("Sending…", "sending");
  const slow = setTimeout(() => document.getElementById("kept")?.append(sending), SLOW_MS);
  form.querySelector(".refusal")?.remove();
  form.inert = true;
  /** @type {Element} */
  let said;
  try {
    const response = await fetch(form.action, { method: "POST", body, signal: AbortSignal.timeout(POST_MS) });
    const unknown = response.status === 401 ? "Your sign-in has ended. Sign in again." : "The server refused this.";
    said = parse(await response.text()).querySelector(".done, .refusal") ?? note(unknown);
  } catch {
    said = note("The server has not answered, so this may not have been posted. It is safe to try again.");
  }
  clearTimeout(slow);
  sending.remove();

  if (said.matches(".done")) {
    attempts.delete(form);
    form.reset();
    form.closest("details")?.removeAttribute("open");
    keep(said);
    setTimeout(() => said.remove(), CONFIRMATION_MS);
    await refresh();
  } else if (form.isConnected) {
    form.append(said);
  } else {
    said.append(...typed.map((area) => ` You had typed: ${area.value}`));
    keep(said);
  }
  form.inert = false;
  (button?.checkVisibility() ? button : document.querySelector("main"))?.focus({ preventScroll: true });
}

/** A secret that only this origin can read. A cookie goes to every port of its host, so a change needs both. */
function proof() {
  const secret = localStorage.getItem("proof") ?? crypto.getRandomValues(new BigUint64Array(2)).join("-");
  localStorage.setItem("proof", secret);
  return secret;
}

/** A wide graph opens at the event or the task that the page is about. */
function showSubjects() {
  for (const node of document.querySelectorAll(".node.subject")) {
    const scroller = node.closest(".scroll");
    if (!scroller) continue;
    const [own, frame] = [node, scroller].map((it) => it.getBoundingClientRect());
    scroller.scrollLeft += own.left + own.width / 2 - (frame.left + frame.width / 2);
  }
}

document.addEventListener("formdata", (event) => {
  if (event.target instanceof HTMLFormElement && event.target.method === "post") event.formData.set("proof", proof());
  const when = event.formData.get("when");
  if (when) event.formData.set("when", new Date(String(when)).toISOString());
});
// The second click of a double click may land on whatever has taken the first one's place.
document.addEventListener("click", (event) => {
  if (event.detail > 1 && event.target instanceof Element && event.target.closest("main button, .act button, main a")) {
    event.preventDefault();
  }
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
if (pulse !== undefined) setInterval(() => document.hidden || refresh(), pulse ? IDLE_MS : POLL_MS);
setInterval(() => document.getElementById("indexing") && pulse && refresh(), RETRY_MS);
if (document.querySelector("[data-from]")) refresh();
localise(document);
showSubjects();
listen();
