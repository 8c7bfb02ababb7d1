// A loopback proxy, for the faults that the real server won't produce on demand.
// It also gives a server one address across a restart.

import { once } from "node:events";
import { createServer, type IncomingMessage, request, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import type { TestContext } from "node:test";

import { server } from "./team.ts";

/** What to do with a request. */
export type Fault =
  | "none"
  | "drop_request"
  | "drop_reply"
  | { cutReplyAt: string }
  | { status: number; headers?: Record<string, string>; body?: string };

export interface Proxy {
  url: string;
  /** The method and path of each request so far. */
  seen: string[];
  /** Faults for the next requests, one each. */
  faults: Fault[];
  /** The fault for every request after those. */
  standing: Fault;
}

export async function startProxy(t: TestContext, ...faults: Fault[]): Promise<Proxy> {
  const proxy: Proxy = { url: "", seen: [], faults, standing: "none" };
  const listener = createServer((incoming, outgoing) => {
    proxy.seen.push(`${incoming.method} ${incoming.url}`);
    handle(proxy.faults.shift() ?? proxy.standing, incoming, outgoing);
  });
  await once(listener.listen(0, "127.0.0.1"), "listening");
  t.after(() => listener.close().closeAllConnections());
  proxy.url = `http://127.0.0.1:${(listener.address() as AddressInfo).port}`;
  return proxy;
}

function handle(fault: Fault, incoming: IncomingMessage, outgoing: ServerResponse): void {
  if (fault === "drop_request") {
    outgoing.destroy();
    return;
  }
  if (typeof fault === "object" && "status" in fault) {
    outgoing.writeHead(fault.status, fault.headers).end(fault.body);
    return;
  }

  const upstream = request(server.url + incoming.url, { method: incoming.method, headers: incoming.headers });
  incoming.pipe(upstream);
  outgoing.on("close", () => upstream.destroy());
  upstream.on("error", () => outgoing.destroy());
  upstream.on("response", (reply) => {
    reply.on("error", () => outgoing.destroy());
    if (fault === "drop_reply") {
      outgoing.destroy();
      return;
    }
    outgoing.writeHead(reply.statusCode ?? 500, reply.headers);
    if (fault === "none") reply.pipe(outgoing);
    else passUntil(fault.cutReplyAt, reply, outgoing);
  });
}

/** Passes the reply on, and ends it after the first byte of `text`. */
function passUntil(text: string, reply: IncomingMessage, outgoing: ServerResponse): void {
  let received = Buffer.alloc(0);
  reply.on("data", (chunk: Buffer) => {
    if (outgoing.writableEnded) return;
    const passed = received.length;
    received = Buffer.concat([received, chunk]);
    const found = received.indexOf(text);
    if (found < 0) outgoing.write(chunk);
    else outgoing.end(received.subarray(passed, found + 1));
  });
}
