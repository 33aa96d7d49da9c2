// The check-in page: setting up the phone, ratings, the sleep diary, and staying usable offline.
"use strict";

const RETRY_SECONDS = 15;
const MINUTE = 60_000;
const byId = (id) => document.getElementById(id);

function withOffset(moment) {
  const east = -moment.getTimezoneOffset();
  const two = (number) => String(Math.floor(number)).padStart(2, "0");
  const clock = new Date(moment.getTime() + east * MINUTE).toISOString().slice(0, 19);
  return `${clock}${east < 0 ? "-" : "+"}${two(Math.abs(east) / 60)}:${two(Math.abs(east) % 60)}`;
}

function inWords(moment) {
  return new Date(moment).toLocaleString("en-GB", { weekday: "long", hour: "2-digit", minute: "2-digit" });
}

// The last time that the clock showed `text`, up to `limit`.
function lastShown(text, limit) {
  const [hours, minutes] = text.split(":").map(Number);
  const on = (back) => new Date(limit.getFullYear(), limit.getMonth(), limit.getDate() - back, hours, minutes);
  return on(0) <= limit ? on(0) : on(1);
}

// The code is redeemed only at a press, since a mail scanner that opened the link would otherwise use it up.
function offerCodeFromLink() {
  if (location.hash.length < 2) return;
  byId("code").value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  byId("enrol").hidden = false;
  if (!byId("home")) return;
  // People keep the link and open it again. Its code is spent by then, and the phone is set up.
  byId("enrol").querySelector("h1").textContent = "This phone is already set up";
  byId("enrol").querySelector("p").textContent = "Go on below. Use this code only if it is a new one.";
}

function reportSending({ waiting, sending, sent, trouble, refused, unsaved }) {
  if (refused) {
    byId("refused").append(notice(`An answer could not be stored. Please tell the study. ${refused.message}`));
    return;
  }
  const count = waiting === 1 ? "1 answer is" : `${waiting} answers are`;
  let text = sent ? "The study has your answers." : "";
  if (sending) text = "Sending…";
  else if (unsaved) text = `${count} waiting, and this phone's storage is full. Keep this page open.`;
  else if ([401, 403, 404].includes(trouble?.status)) text = `${count} saved on this phone, but cannot be sent. Reload this page.`;
  else if (waiting) text = `${count} saved on this phone, and will be sent when this page is open and online.`;
  if (byId("sending").textContent !== text) byId("sending").textContent = text;
  byId("sending").classList.toggle("good", !waiting);
}

function openPrompt(prompts, now) {
  return prompts.find(({ opens, closes }) => new Date(opens) <= now && now <= new Date(closes));
}

function tellPrompt(prompts) {
  const now = new Date();
  const open = byId("thanks").hidden && openPrompt(prompts, now);
  const next = prompts.find(({ opens }) => new Date(opens) > now);
  const coming = next ? `Your next check-in is on ${inWords(next.opens)}.` : "";
  byId("prompt").textContent = open ? `This check-in is open until ${inWords(open.closes)}.` : coming;
}

function setUpRatings(outbox, prompts) {
  const [form, thanks] = [byId("ratings"), byId("thanks")];
  const speak = (text) => (byId("spoken").textContent = text);
  const sliders = [...form.querySelectorAll(".slider")].map((box) => new Slider(box, speak));
  const showThanks = (shown) => {
    [form.hidden, thanks.hidden] = [shown, !shown];
    tellPrompt(prompts);
  };
  form.onsubmit = (event) => {
    event.preventDefault();
    if (form.hidden) return;
    clearRefusal(form);
    const given = sliders.filter(({ value }) => value !== null);
    if (!given.length) return showRefusal(form, new Error("Choose at least one rating first."));
    const now = new Date();
    const answer = { time: withOffset(now), prompted_at: openPrompt(prompts, now)?.opens };
    for (const { input, value } of given) answer[input.name] = value;
    outbox.add("checkins", answer.time, answer);
    byId("answered").textContent = `${given.map(({ label, value }) => `${label} ${value}`).join(", ")}.`;
    sliders.forEach((slider) => slider.set(null));
    showThanks(true);
    thanks.focus();
  };
  thanks.querySelector("button").onclick = () => {
    showThanks(false);
    sliders[0].input.focus();
  };
  tellPrompt(prompts);
}

function setUpDiary(outbox) {
  const form = byId("diary");
  form.onsubmit = (event) => {
    event.preventDefault();
    // People round: at 06:55, "07:00" is this morning.
    const wake = lastShown(form.wake.value, new Date(Date.now() + 30 * MINUTE));
    const bedtime = form.bedtime.value && lastShown(form.bedtime.value, wake);
    const answer = { wake: withOffset(wake), bedtime: bedtime ? withOffset(bedtime) : undefined };
    outbox.add("sleep-diary", answer.wake, answer);
    byId("slept").textContent = `${bedtime ? `To bed on ${inWords(bedtime)}. ` : ""}Woke on ${inWords(wake)}.`;
    form.reset();
  };
}

function offerZone(known) {
  const own = Intl.DateTimeFormat().resolvedOptions().timeZone;
  const now = new Date();
  const clockIn = (timeZone) => now.toLocaleString("en-GB", { timeZone });
  if (clockIn(own) === clockIn(known)) return;
  const form = byId("zone");
  form.timezone.value = own;
  form.querySelector("button").textContent = `Use ${own.replaceAll("_", " ")} time`;
  form.hidden = false;
}

// Browsers allow a service worker only over HTTPS, or on the machine itself.
async function keepForOffline() {
  if (!navigator.serviceWorker) return;
  const files = [...document.querySelectorAll("link[href], script[src]")].map((each) => each.href ?? each.src);
  await navigator.serviceWorker.register("/check-in-worker.js", { scope: "/check-in" });
  const cache = await caches.open("check-in");
  await cache.addAll(navigator.serviceWorker.controller ? files : ["/check-in", ...files]);
  await navigator.serviceWorker.ready;
  document.body.dataset.offline = "ready";
}

offerCodeFromLink();
addEventListener("hashchange", offerCodeFromLink);
// The kept page names its person, so it goes when the phone changes hands.
document.addEventListener("sent", () => window.caches?.delete("check-in"), { capture: true });
if (byId("ratings")) {
  const { timezone, prompts } = JSON.parse(byId("home").dataset.schedule);
  const outbox = new Outbox(byId("home").dataset.answers, reportSending);
  const catchUp = () => {
    tellPrompt(prompts);
    outbox.flush();
  };
  setUpRatings(outbox, prompts);
  setUpDiary(outbox);
  catchUp();
  addEventListener("online", catchUp);
  document.addEventListener("visibilitychange", catchUp);
  setInterval(catchUp, 1000 * RETRY_SECONDS);
  keepForOffline().catch(() => {}); // Offline, the copy from last time stays.
  offerZone(timezone);
}
