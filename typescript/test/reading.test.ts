import assert from "node:assert/strict";
import { test } from "node:test";

import type { Client, LogOptions } from "osmos";

import { startProxy } from "./proxy.ts";
import { collect, newTeam, next, refused, server, until } from "./team.ts";

async function say(client: Client, text: string, to: string[] = []): Promise<number> {
  const message = await client.post({ type: "message", to, body: { text } });
  return message.seq;
}

test("a stream and a wait go on across a crash of the server, with no gap and no repeat", async (t) => {
  const team = await newTeam();
  const proxy = await startProxy(t);
  const ana = team.client("ana", { url: proxy.url, retry_s: Infinity });
  const task = await team.addTask();
  const outcome = ana.outcome(task);
  const stream = ana.follow();
  const before = await say(ana, "before");
  const heard = [await next(stream), await next(stream)];
  assert.equal(heard[1]?.seq, before);

  // The stream has not yet given this one when the server dies.
  await say(ana, "unread");
  proxy.standing = "drop_request";
  await server.kill();
  const during = say(ana, "during");
  await server.start();
  await say(team.client("bo"), "missed");
  proxy.standing = "none";
  await during;
  const [, done] = await team.client("bo").postAll([{ type: "task.take" }, { type: "task.done" }]);

  for await (const event of stream) {
    heard.push(event);
    if (event.seq === done?.seq) break;
  }
  assert.deepEqual(heard, await collect(ana.events()));
  const texts = heard.filter((event) => event.type === "message").map((event) => event.body.text);
  assert.deepEqual(texts, ["before", "unread", "missed", "during"]);
  assert.equal((await outcome).seq, done?.seq);
});

test("a stream that is cut inside a character gives that event once, and whole", async (t) => {
  const team = await newTeam();
  const texts = ["one", `two\u2028lines\ndata: 🦀 ${"é".repeat(20_000)}`, "three"];
  for (const text of texts) await say(team.ana, text);

  const proxy = await startProxy(t, { cutReplyAt: "🦀" });
  const stream = team.client("bo", { url: proxy.url }).follow();
  for (const text of texts) assert.equal((await next(stream)).body.text, text);
  await stream.return();
  assert.equal(proxy.seen.length, 2);
});

test("a stream ends with its token, its signal or its retries", async (t) => {
  const team = await newTeam();
  await say(team.ana, "hello");

  const stop = new AbortController();
  const stopped = team.ana.follow({ signal: stop.signal });
  await next(stopped);
  const pending = stopped.next();
  stop.abort(new Error("enough"));
  await assert.rejects(pending, /enough/);

  const revoked = team.bo.follow();
  await next(revoked);
  await team.admin.request("DELETE", "agents/bo/tokens");
  await refused("unauthenticated", collect(revoked));

  const proxy = await startProxy(t);
  proxy.standing = "drop_request";
  await refused("unavailable", team.client("ana", { url: proxy.url, retry_s: 0.2 }).follow().next());
});

test("pages go on to the end of a long log", async () => {
  const team = await newTeam();
  const posted: number[] = [];
  while (posted.length <= 1000) {
    const drafts = Array.from({ length: 50 }, () => ({ type: "usage", body: { tokens: 1 } }) as const);
    posted.push(...(await team.admin.postAll(drafts)).map((event) => event.seq));
  }
  const read = (await team.log("usage")).map((event) => event.seq);
  assert.deepEqual(read, posted);
});

test("filters choose the events of a page and of a stream", async (t) => {
  const team = await newTeam();
  const odd = "file/a&b=c+d #1.txt";
  const greeting = await say(team.ana, "hello");
  const claim = (await team.bo.post({ type: "claim", about: [odd], body: { size: 1 } })).seq;
  const task = await team.addTask();
  const aside = await say(team.bo, "between us", ["ana"]);

  const cases: [LogOptions, number[]][] = [
    [{ type: "claim" }, [claim]],
    [{ type: ["message", "task"] }, [greeting, task, aside]],
    [{ type: "cl*" }, [claim]],
    [{ type: "message", after: greeting }, [aside]],
    [{ from: "bo" }, [claim, aside]],
    [{ from: "bo", type: "message" }, [aside]],
    [{ room: "ana+bo" }, [aside]],
    [{ about: odd }, [claim]],
  ];
  for (const [filters, expected] of cases) {
    const page = (await collect(team.ana.events(filters))).map((event) => event.seq);
    assert.deepEqual(page, expected, JSON.stringify(filters));

    // The stream's second connection must have the filters too.
    const proxy = await startProxy(t, { cutReplyAt: "data:" });
    const stream = team.client("ana", { url: proxy.url }).follow(filters);
    for (const seq of expected) assert.equal((await next(stream)).seq, seq, JSON.stringify(filters));
    await stream.return();
  }
  await refused("invalid", team.ana.events({ type: [] }).next());
  await refused("unknown_agent", team.ana.follow({ from: "boo" }).next());
});

test("a brief comes again until its reader has returned", async () => {
  const team = await newTeam();
  const mail = await say(team.ana, "Is the backup done?", ["bo"]);
  const failing = team.bo.withBrief({}, () => Promise.reject(new Error("the model is down")));
  await assert.rejects(failing, /the model is down/);

  let later = 0;
  const shown = await team.bo.withBrief({}, async (brief) => {
    later = await say(team.ana, "And the restore?", ["bo"]);
    return brief.events;
  });
  assert.deepEqual(shown, [mail]);
  assert.deepEqual((await team.bo.brief()).events, [later]);
});

test("a loop over briefs waits for news, and acknowledges a brief only by going on", async (t) => {
  const team = await newTeam();
  const proxy = await startProxy(t, "drop_reply");
  const first = await say(team.ana, "Is the backup done?", ["bo"]);
  const briefs = team.client("bo", { url: proxy.url }).briefs();
  assert.deepEqual((await next(briefs)).events, [first]);

  const waiting = next(briefs);
  await until(() => proxy.seen.length === 3);
  const second = await say(team.ana, "And the restore?", ["bo"]);
  assert.deepEqual((await waiting).events, [second]);
  await briefs.return();
  assert.deepEqual((await team.bo.brief()).events, [second]);
});

test("a quiet loop starts with its fresh brief, and then waits through talk for mail", async () => {
  const team = await newTeam();
  const briefs = team.bo.briefs({ fresh: true, quiet: true });
  assert.match((await next(briefs)).text, /You are bo/);

  const waiting = next(briefs);
  await say(team.ana, "The weather is fine");
  const mail = await say(team.ana, "Is the backup done?", ["bo"]);
  const brief = await waiting;
  assert.ok(brief.events.includes(mail));
  assert.doesNotMatch(brief.text, /You are bo/);
});

test("a loop over briefs ends in an archived space, which would repeat its last brief", async () => {
  const team = await newTeam();
  await say(team.ana, "Goodbye", ["bo"]);
  await team.admin.request("PUT", "archive");
  const briefs = team.bo.briefs();
  assert.match((await next(briefs)).text, /Goodbye/);
  await refused("halted", briefs.next());
});
