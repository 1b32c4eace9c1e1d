// Keeps a page up to date in place, and stops a form from being sent twice. Every page works
// without it.

/**
 * Changes only what differs, so that focus, typed text and unfolded parts stay as they are.
 * @param {ChildNode} shown
 * @param {ChildNode} fresh
 * @returns {void}
 */
function update(shown, fresh) {
  if (shown.isEqualNode(fresh)) return;
  if (!(shown instanceof Element && fresh instanceof Element) || shown.tagName !== fresh.tagName) {
    shown.replaceWith(fresh);
    return;
  }
  for (const name of new Set([...shown.getAttributeNames(), ...fresh.getAttributeNames()])) {
    if (name === "open" || name === "aria-busy") continue;
    const value = fresh.getAttribute(name);
    if (value === null) shown.removeAttribute(name);
    else shown.setAttribute(name, value);
  }
  const [had, has] = [[...shown.childNodes], [...fresh.childNodes]];
  for (const [index, child] of has.entries()) {
    if (index < had.length) update(had[index], child);
    else shown.append(child);
  }
  for (const gone of had.slice(has.length)) gone.remove();
}

/**
 * @param {HTMLElement} main
 * @returns {Promise<boolean>} Whether Writ answered.
 */
async function refresh(main) {
  const reply = await fetch(location.href, { signal: AbortSignal.timeout(20_000) });
  // The session has ended, and this is the way to sign in.
  if (reply.redirected) location.assign(reply.url);
  if (reply.redirected || !reply.ok) return reply.ok;
  const page = new DOMParser().parseFromString(await reply.text(), "text/html");
  const fresh = page.querySelector("main");
  if (!fresh) return false;
  document.title = page.title;
  update(main, fresh);
  return true;
}

/**
 * A tab in the background still looks now and then, since its title counts what is waiting.
 * @param {number} seconds
 * @returns {Promise<void>}
 */
function pause(seconds) {
  return new Promise((resume) => {
    const timer = setTimeout(resume, 1000 * (document.hidden ? 60 : seconds));
    document.onvisibilitychange = () => {
      if (document.hidden) return;
      clearTimeout(timer);
      resume();
    };
  });
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (!(form instanceof HTMLFormElement) || form.method !== "post") return;
  if (form.ariaBusy) event.preventDefault();
  form.ariaBusy = "true";
  // If the page is still here by then, the person stopped it or came back to it.
  setTimeout(() => form.removeAttribute("aria-busy"), 5000);
});

const main = document.querySelector("main");
const offline = document.getElementById("offline");
while (main?.dataset.refresh && offline) {
  await pause(Number(main.dataset.refresh));
  offline.hidden = await refresh(main).catch(() => false);
}
