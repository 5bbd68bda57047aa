// Keeps the status page current, without touching what its reader is typing.
const refreshEvery = 3000;

/** @returns {Promise<Document>} */
async function fetchPage() {
  const url = new URL(location.pathname + location.search, location.origin);
  url.searchParams.delete("id");
  const reply = await fetch(url, { signal: AbortSignal.timeout(2 * refreshEvery) });
  if (!reply.ok) {
    throw new Error(reply.statusText);
  }
  return new DOMParser().parseFromString(await reply.text(), "text/html");
}

/**
 * @param {Element} part
 * @param {Element | null} fresh
 */
function replacePart(part, fresh) {
  const selection = getSelection();
  const selected = selection && !selection.isCollapsed && selection.containsNode(part, true);
  if (!fresh || selected || part.querySelector("input:focus")) {
    return;
  }
  const scrolls = Array.from(part.querySelectorAll(".scroll"), (table) => table.scrollTop);
  part.replaceWith(fresh);
  fresh.querySelectorAll(".scroll").forEach((table, i) => (table.scrollTop = scrolls[i] ?? 0));
}

/** @returns {Promise<void>} */
async function refresh() {
  const stale = document.getElementById("stale");
  try {
    const fresh = await fetchPage();
    for (const part of document.querySelectorAll(".live")) {
      replacePart(part, fresh.getElementById(part.id));
    }
    document.title = fresh.title;
    stale?.setAttribute("hidden", "");
  } catch {
    document.title = "No answer · Firn";
    stale?.removeAttribute("hidden");
  }
  setTimeout(refresh, document.hidden ? 10 * refreshEvery : refreshEvery);
}

setTimeout(refresh, refreshEvery);
