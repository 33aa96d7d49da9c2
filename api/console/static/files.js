// Sends a file as the request's body. A table is checked again after each change, until it is confirmed.
"use strict";

const fileForm = document.querySelector("#import, #upload");
const picker = fileForm.querySelector("input[type=file]");
const busy = document.getElementById("busy");

async function sendFile(extra = []) {
  const query = new URLSearchParams([...new FormData(fileForm), ...extra]);
  const response = await ask(`${fileForm.getAttribute("action")}?${query}`, { method: "POST", body: picker.files[0] });
  return response.json();
}

function store(extra) {
  return whileBusy(fileForm, async () => {
    busy.textContent = "Sending the file…";
    go(`/jobs/${(await sendFile(extra).finally(() => (busy.textContent = ""))).id}`);
    return "leaving";
  });
}

function setUpImport() {
  const preview = document.getElementById("preview");
  const columnOf = new Map(); // By field, what the user chose: `#3`, or nothing to leave the field out.
  const mapping = () => [...columnOf].map(([field, column]) => ["map", `${field}:${column}`]);
  let checks = 0;

  async function check() {
    if (!picker.files.length) return;
    const turn = ++checks;
    const focused = document.activeElement.id;
    // What is on show no longer describes what would be stored.
    preview.inert = true;
    clearRefusal(fileForm);
    busy.textContent = "Checking the file…";
    try {
      const { id } = await sendFile([...mapping(), ["dry_run", "True"], ["on_error", "skip"]]);
      await follow(`/jobs/${id}/progress`, () => {});
      const html = await (await ask(`/jobs/${id}/preview`)).text();
      if (turn !== checks) return;
      preview.innerHTML = html;
      loadPanels(preview);
    } catch (refusal) {
      if (turn !== checks) return;
      preview.replaceChildren();
      showRefusal(fileForm, refusal);
    }
    preview.inert = false;
    busy.textContent = "";
    if (focused.startsWith("column-")) document.getElementById(focused)?.focus();
  }

  fileForm.onsubmit = (event) => {
    event.preventDefault();
    check();
  };
  fileForm.onchange = ({ target }) => {
    if (target === picker || target.name === "kind" || target.name === "sheet") columnOf.clear();
    check();
  };
  preview.onchange = ({ target }) => {
    const { column, readAs } = target.dataset;
    // A count of days and a date are two ways to give one field.
    const bare = (field) => field.replace(/_days$/, "");
    for (const field of [...columnOf.keys()]) {
      if ([readAs, target.value].map(bare).includes(bare(field))) columnOf.delete(field);
    }
    if (readAs && bare(readAs) !== bare(target.value)) columnOf.set(readAs, "");
    if (target.value) columnOf.set(target.value, `#${column}`);
    check();
  };
  preview.onclick = ({ target }) => {
    if (target.id === "confirm") store([...mapping(), ["on_error", target.dataset.onError]]);
  };
}

if (fileForm.id === "import") setUpImport();
else
  fileForm.onsubmit = (event) => {
    event.preventDefault();
    store();
  };

// Anywhere on the page, since a near miss would make the browser leave it to show the file.
document.ondragover = (event) => {
  event.preventDefault();
  picker.parentElement.classList.add("over");
};
document.ondragleave = () => picker.parentElement.classList.remove("over");
document.ondrop = (event) => {
  event.preventDefault();
  picker.parentElement.classList.remove("over");
  if (!event.dataTransfer.files.length) return;
  picker.files = event.dataTransfer.files;
  picker.dispatchEvent(new Event("change", { bubbles: true }));
};
