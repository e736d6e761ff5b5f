// The service in Hono.
import { fire } from "@bytecodealliance/jco-std/wasi/0.2.12/http/adapters/hono/server";
import { Hono } from "hono";
import { streamSSE } from "hono/streaming";

const app = new Hono();
const leaked = [];
const number = (c, name, otherwise = 0) => Number(c.req.query(name) ?? otherwise);
const sleep = (milliseconds) => milliseconds && new Promise((resolve) => setTimeout(resolve, milliseconds));

app.get("/", (c) => c.text("hello\n"));

app.get("/sleep", async (c) => {
  await sleep(number(c, "ms"));
  return c.text(`slept ${number(c, "ms")}`);
});

app.get("/events", (c) =>
  streamSSE(c, async (stream) => {
    for (let index = 0; index < number(c, "count") && !stream.aborted; index++) {
      await sleep(index && number(c, "ms"));
      await stream.writeSSE({ data: String(index) });
    }
  }),
);

app.get("/bytes", (c) => c.body(new Uint8Array(number(c, "count")).fill("x".charCodeAt(0))));

app.post("/upload", async (c) => {
  const reader = c.req.raw.body.getReader();
  let length = 0;
  for (let piece; !(piece = await reader.read()).done; ) length += piece.value.length;
  return c.text(String(length));
});

app.get("/allocate", async (c) => {
  const memory = new Uint8Array(number(c, "mib") << 20).fill(1);
  await sleep(number(c, "ms"));
  return c.text(`allocated ${memory.length >> 20}`);
});

app.get("/leak", (c) => {
  leaked.push(new Uint8Array(number(c, "mib") << 20).fill(1));
  return c.text(`leaked ${leaked.reduce((sum, each) => sum + each.length, 0) >> 20}`);
});

app.get("/log", (c) => {
  const padding = "x".repeat(number(c, "bytes"));
  for (let index = 0; index < number(c, "lines"); index++) console.log(`line ${index} ${padding}`);
  return c.text(`logged ${number(c, "lines")}`);
});

app.get("/call", async (c) => {
  let answer, body;
  try {
    for (let done = 0; done < number(c, "times", 1); done++) {
      answer = await fetch(c.req.query("url"));
      body = await answer.arrayBuffer();
    }
  } catch (error) {
    return c.text(String(error), 502);
  }
  return c.body(body, answer.status);
});

app.get("/fail", () => {
  throw new Error("on purpose");
});

// The adapter's other mode writes the whole body before it sends the head, so it cannot stream.
fire(app, { useFetchEvent: true });
