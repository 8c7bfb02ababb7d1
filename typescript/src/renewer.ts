// Starts the thread that renews leases, so that work which blocks the event loop keeps its lease too.

import { once } from "node:events";
import { Worker } from "node:worker_threads";

import { keepRenewing, type RenewalJob } from "./renewals.js";

export type Renewer = (job: RenewalJob) => void;

let started: Promise<Renewer> | undefined;

/** All clients share one thread, which never keeps the process alive. Get it before you take a lease. */
export function getRenewer(): Promise<Renewer> {
  started ??= startThread().catch(renewWithoutThread);
  return started;
}

async function startThread(): Promise<Renewer> {
  // The program's own flags, such as --input-type or a loader, are not for this thread.
  const thread = new Worker(new URL("./renewal-thread.js", import.meta.url), { execArgv: [] });
  await once(thread, "message");
  thread.unref();
  thread.on("error", (error) => {
    // Its leases run out, and their holders are told. Later leases get a new thread.
    started = undefined;
    process.emitWarning(`The thread that renews Osmos's leases has failed: ${error.message}`);
  });
  return (job) => thread.postMessage(job, [job.port]);
}

/** A bundler may leave the thread's file behind. */
function renewWithoutThread(error: Error): Renewer {
  process.emitWarning("Osmos renews leases on the main thread, so work that blocks it may lose its lease.", {
    detail: `Its own thread did not start: ${error.message}\nKeep the package "osmos" out of your bundle.`,
  });
  return (job) => void keepRenewing(job);
}
