// Sends every form that posts, so that a refusal leaves what was typed in place and is shown beside its field.
"use strict";

class Refusal extends Error {
  constructor(status, problem) {
    super(problem.detail);
    this.status = status;
    this.errors = problem.errors ?? [];
  }
}

function element(tag, properties = {}, ...children) {
  const made = Object.assign(document.createElement(tag), properties);
  made.append(...children);
  return made;
}

async function ask(url, options = {}) {
  const headers = { "X-CSRF-Token": document.querySelector("meta[name=csrf-token]").content };
  const response = await fetch(url, { ...options, headers }).catch(() => {
    throw new Refusal(0, { detail: "The server cannot be reached. Check the connection and try again." });
  });
  if (response.ok) return response;
  const fallback = { detail: `The server answered ${response.status}. Try again.` };
  throw new Refusal(response.status, await response.json().catch(() => fallback));
}

function notice(text) {
  const parts = text.split("`").map((part, at) => (at % 2 ? element("code", {}, part) : part));
  return element("p", { className: "notice bad", role: "alert" }, ...parts);
}

function clearRefusal(form) {
  form.querySelectorAll(".refusal").forEach((each) => each.remove());
  form.querySelectorAll("[aria-invalid]").forEach((each) => each.removeAttribute("aria-invalid"));
}

function fieldNamed(form, path) {
  // An error's path may go on past the control: into a list, or a member of a union.
  const fields = [...form.querySelectorAll("[data-field]")];
  return fields.findLast(({ dataset }) => `${path}.`.startsWith(`${dataset.field}.`));
}

function showRefusal(form, refusal) {
  const elsewhere = refusal.errors?.length ? [] : [refusal.message];
  for (const { field, message } of refusal.errors ?? []) {
    const place = fieldNamed(form, field);
    if (!place) elsewhere.push(field === "body" ? message : `${field}: ${message}`);
    if (!place || place.querySelector(".refusal")) continue;
    const text = message[0].toUpperCase() + message.slice(1).replaceAll("`", "");
    place.append(element("span", { className: "refusal", role: "alert" }, text));
    place.querySelector("input, select, textarea")?.setAttribute("aria-invalid", "true");
    place.closest("details")?.setAttribute("open", "");
  }
  if (elsewhere.length) {
    const shown = notice(elsewhere.join(" "));
    shown.classList.add("refusal");
    form.append(shown);
    shown.scrollIntoView({ block: "nearest" });
  }
  form.querySelector("[aria-invalid]")?.focus();
}

function go(url, say) {
  if (say) sessionStorage.setItem("said", say);
  if (url) location.assign(url);
  else location.reload();
}

// Runs one piece of a form's work at a time, so that a second press sends nothing twice.
async function whileBusy(form, work) {
  if (form.ariaBusy === "true") return;
  form.ariaBusy = "true";
  clearRefusal(form);
  try {
    if ((await work()) === "leaving") return;
  } catch (refusal) {
    showRefusal(form, refusal);
  }
  form.ariaBusy = "false";
}

async function send(form) {
  const body = new URLSearchParams(new FormData(form));
  const response = await ask(form.getAttribute("action"), { method: "POST", body });
  if (response.headers.get("content-type").startsWith("text/html")) {
    const place = document.getElementById(form.dataset.answer) ?? form.querySelector(".answer");
    place.innerHTML = await response.text();
    return "staying";
  }
  const answer = await response.json();
  form.dispatchEvent(new Event("sent"));
  go(answer.go, answer.say);
  return "leaving";
}

document.addEventListener("submit", (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  event.preventDefault();
  if (!form.dataset.confirm || confirm(form.dataset.confirm)) whileBusy(form, () => send(form));
});

addEventListener("pageshow", () => {
  for (const form of document.forms) form.ariaBusy = "false";
  const said = sessionStorage.getItem("said");
  sessionStorage.removeItem("said");
  document.getElementById("said").textContent = said ?? "";
});
