// A WASI 0.2 handler that describes its request in JSON.
addEventListener("fetch", (event) => {
  const { pathname, search } = new URL(event.request.url);
  event.respondWith(Response.json({ language: "javascript", path: pathname + search }));
});
