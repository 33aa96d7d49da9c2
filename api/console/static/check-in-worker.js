// Lets the check-in page open with no connection: the server's copy if it comes in time, else the last one.
"use strict";

const PATIENCE_SECONDS = 4;

addEventListener("install", () => skipWaiting());
addEventListener("activate", (event) => event.waitUntil(clients.claim()));

async function answer(request) {
  const cache = await caches.open("check-in");
  const isPage = request.mode === "navigate";
  const kept = await cache.match(isPage ? "/check-in" : request, { ignoreVary: true });
  if (kept && !isPage) return kept; // A file's address changes with its content.
  const fresh = fetch(request).then(async (response) => {
    if (isPage && response.ok) await cache.put("/check-in", response.clone());
    return response;
  });
  if (!kept) return fresh;
  const late = new Promise((give) => setTimeout(give, 1000 * PATIENCE_SECONDS, kept));
  return Promise.race([fresh.then((response) => (response.ok ? response : kept), () => kept), late]);
}

addEventListener("fetch", (event) => {
  if (event.request.method === "GET") event.respondWith(answer(event.request));
});
