// A scripted worker. On the task whose title is its argument, it prints its lease and waits for a line of input.

import { once } from "node:events";

import { Client } from "osmos";

await new Client().work(async (task) => {
  if (task.title === process.argv[2]) {
    console.log(task.lease);
    await once(process.stdin, "data");
  }
  return "typescript";
});
