// Answers with its configuration, through jco's own middleware.
import { wasiConfigMiddleware } from "@bytecodealliance/jco-std/wasi/0.2.12/http/adapters/hono/middleware/config";
import { fire } from "@bytecodealliance/jco-std/wasi/0.2.12/http/adapters/hono/server";
import { Hono } from "hono";

const app = new Hono();
app.use(wasiConfigMiddleware());
app.get("/", (c) => c.json(c.get("config").getAllObject()));
app.get("/:key", (c) => c.json(c.get("config").get(c.req.param("key")) ?? null));

fire(app, { useFetchEvent: true });
