// Keeps the page fresh, and copies a remedy. Everything else works without scripts.
import { morph, reword } from "./morph.js";

const REFRESH_MS = 10_000;
const page = document.getElementById("page");
const icon = document.querySelector("link[rel=icon]");
let answeredAt = Date.now();
let askedAt = answeredAt;
let pendingRequest;
let nextRefresh = setTimeout(refresh, REFRESH_MS);

// This words an age as the server does.
function duration(seconds) {
  if (seconds < 120) return `${Math.round(seconds)} s`;
  if (seconds < 7200) return `${Math.round(seconds / 60)} min`;
  if (seconds < 172_800) return `${(seconds / 3600).toFixed(1)} h`;
  return `${Math.round(seconds / 86_400)} days`;
}

function showAge() {
  const sinceAnswer = Math.max(0, Date.now() - answeredAt);
  const age = page.querySelector("[data-age]");
  if (age) reword(age.firstChild, duration(Number(age.dataset.age) + sinceAnswer / 1000));
  // After a sleep, no request has failed yet, but the last answer vouches for nothing.
  // A browser may wake a hidden tab only once a minute, so one that comes back gets a moment to ask.
  const hasJustAsked = Date.now() - askedAt < 1000;
  if (sinceAnswer > 3 * REFRESH_MS && !document.hidden && !hasJustAsked) showNoAnswer();
}

// The next answer undoes all of this.
function showNoAnswer() {
  if (page.classList.contains("no-answer")) return;
  page.classList.add("no-answer");
  document.getElementById("offline").hidden = false;
  document.title = "No answer from the reconciler";
  icon.href = icon.dataset.noAnswer;
  Object.assign(page.querySelector("#verdict img"), { src: icon.dataset.noAnswer, alt: "unknown" });
}

// Scrolls as far as the change moved most rows in sight. Safari does not do that by itself, and
// other browsers go by a single row, which may be the one that changed its rank.
function keepingRowsInPlace(change) {
  const top = (row) => row.getBoundingClientRect().top;
  const rows = scrollY > 0 ? [...page.querySelectorAll("main :is([data-key], h2)")] : [];
  const inSight = rows.map((row) => [row, top(row)]).filter(([, y]) => y >= 0 && y < innerHeight);
  change();
  const shifts = inSight.filter(([row]) => row.isConnected).map(([row, y]) => top(row) - y);
  scrollBy(0, shifts.sort((a, b) => a - b)[Math.floor(shifts.length / 2)] ?? 0);
}

function show(answer) {
  // This throws for a proxy's error or log-in page, which has no verdict.
  const fresh = answer.querySelector("#page > #verdict").parentNode;
  keepingRowsInPlace(() => morph(page, fresh));
  morph(icon, answer.querySelector("link[rel=icon]"));
  document.title = answer.title;
  answeredAt = Date.now();
}

async function refresh() {
  clearTimeout(nextRefresh);
  pendingRequest?.abort();
  askedAt = Date.now();
  const request = (pendingRequest = new AbortController());
  const deadline = setTimeout(() => request.abort(), REFRESH_MS);
  try {
    const response = await fetch(location.href, { signal: request.signal });
    show(new DOMParser().parseFromString(await response.text(), "text/html"));
  } catch {
    if (request === pendingRequest) showNoAnswer();
  }
  clearTimeout(deadline);
  if (request === pendingRequest) nextRefresh = setTimeout(refresh, REFRESH_MS);
}

setInterval(showAge, 1000);

document.addEventListener("visibilitychange", () => {
  if (document.hidden) return;
  refresh();
  showAge();
});

// Back and Forward can bring a page back as it was left, with choices that its address lacks.
addEventListener("pageshow", ({ persisted }) => {
  if (persisted) for (const form of document.forms) form.reset();
});

document.addEventListener("click", async ({ target: button }) => {
  if (!button.dataset.copy) return;
  const source = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.textContent = "Copied";
  } catch {
    // Browsers keep the clipboard from pages served over plain HTTP, but for localhost.
    getSelection().selectAllChildren(source);
    button.textContent = "Selected: press Ctrl+C";
  }
});
