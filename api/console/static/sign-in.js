// A link can carry a key in its fragment, which is never sent to a server and so reaches no log.
"use strict";

function takeKeyFromLink() {
  if (!location.hash) return;
  const field = document.getElementById("key");
  field.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname + location.search);
  // Anywhere else, a stranger's link could sign someone in to the stranger's study unnoticed.
  if (["127.0.0.1", "localhost", "[::1]"].includes(location.hostname)) field.form.requestSubmit();
}

addEventListener("pageshow", takeKeyFromLink);
addEventListener("hashchange", takeKeyFromLink);
