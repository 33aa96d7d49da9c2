// Parts of a page that load by themselves, and a running job's progress.
"use strict";

// What a closed <details> hides waits, so nothing is read, or audited as read, until it is opened.
function whenOpen(part, load) {
  const closed = part.closest("details:not([open])");
  if (closed) closed.addEventListener("toggle", () => whenOpen(part, load), { once: true });
  else load(part);
}

async function fill(panel, url = panel.dataset.load) {
  panel.dataset.load = url;
  panel.ariaBusy = "true";
  try {
    const html = await (await ask(url)).text();
    if (panel.dataset.load !== url) return;
    const scrolled = panel.querySelector(".scroll")?.scrollLeft ?? 0;
    panel.innerHTML = html;
    panel.querySelector(".scroll")?.scrollTo(scrolled, 0);
  } catch (refusal) {
    panel.replaceChildren(notice(refusal.message));
  }
  panel.ariaBusy = "false";
}

function loadPanels(within) {
  within.querySelectorAll("[data-load]").forEach((panel) => whenOpen(panel, fill));
}

document.addEventListener("click", async (event) => {
  const link = event.target.closest("[data-load] a[data-swap]");
  if (!link) return;
  event.preventDefault();
  const panel = link.closest("[data-load]");
  await fill(panel, link.getAttribute("href"));
  const links = [...panel.querySelectorAll("a[data-swap]")];
  (links.find((each) => each.textContent === link.textContent) ?? links.at(-1))?.focus({ preventScroll: true });
});

async function follow(url, show) {
  for (;;) {
    try {
      const job = await (await ask(url)).json();
      if (!["queued", "running"].includes(job.status)) return job;
      show(job);
    } catch (refusal) {
      if (refusal.status >= 400 && refusal.status < 429) throw refusal;
      await new Promise((resume) => setTimeout(resume, 2000));
    }
  }
}

function followJob(section) {
  const show = ({ status, progress }) => {
    section.querySelector("progress").value = progress;
    const text = status === "queued" ? "Waiting for a worker" : `Running: ${Math.round(100 * progress)}%`;
    section.querySelector("label").textContent = text;
  };
  const reload = () => location.reload();
  follow(section.dataset.progress, show).then(reload, reload);
}

function openTarget() {
  const target = document.getElementById(location.hash.slice(1));
  if (target?.tagName === "DETAILS") target.open = true;
}

openTarget();
addEventListener("hashchange", openTarget);
loadPanels(document);
document.querySelectorAll("[data-progress]").forEach(followJob);
document.querySelector(".tabs [aria-current]")?.scrollIntoView({ block: "nearest", inline: "center" });
