// The real binary, in a scratch folder and on a free loopback port.

import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";

export const ADMIN_TOKEN = "the-admin-token-of-a-scratch-server";

export class Server {
  url = "";
  readonly #binary: string;
  readonly #home = mkdtempSync(join(tmpdir(), "osmos-"));
  #process: ChildProcess | undefined;

  constructor(binary: string) {
    this.#binary = binary;
  }

  /** After `kill`, it starts with the same data and on another port. */
  async start(): Promise<void> {
    const server = spawn(this.#binary, ["serve", "--listen", "127.0.0.1:0"], {
      cwd: this.#home,
      env: { HOME: this.#home, OSMOS_ADMIN_TOKEN: ADMIN_TOKEN },
      stdio: ["ignore", "ignore", "pipe"],
    });
    this.#process = server;
    await once(server, "spawn");

    this.url = await new Promise((resolve, reject) => {
      const said: string[] = [];
      const lines = createInterface(server.stderr);
      lines.on("close", () => reject(new Error(`The server did not start: ${said.join("\n")}`)));
      lines.on("line", (line) => {
        said.push(line);
        const address = /http:\/\/127\.0\.0\.1:\d+/.exec(line);
        if (address) resolve(address[0]);
      });
    });
  }

  async kill(): Promise<void> {
    const server = this.#process;
    if (server?.kill("SIGKILL")) await once(server, "exit");
  }

  async remove(): Promise<void> {
    await this.kill();
    rmSync(this.#home, { recursive: true });
  }

  /** Calls a route as the admin, and gives its JSON. */
  async call(method: string, path: string, body?: string): Promise<unknown> {
    const headers = { authorization: `Bearer ${ADMIN_TOKEN}` };
    const response = await fetch(`${this.url}/v1/${path}`, { method, headers, body: body ?? null });
    if (!response.ok) throw new Error(`${method} ${path} was refused: ${await response.text()}`);
    return response.json();
  }
}
