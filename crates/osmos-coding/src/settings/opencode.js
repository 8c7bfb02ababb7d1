// Written by `osmos setup`, and removed by `osmos setup --undo`.
//
// OpenCode has plug-ins where other clients have hooks. This one runs `osmos hook` at the same moments.
// One OpenCode process is one agent, whichever of its sessions is open.

import { spawn } from "node:child_process";

const OSMOS = "osmos";
/** With this exit code, the hook asks for a new turn. */
const WAKE = 2;

/**
 * @param {string} moment
 * @param {object} input
 * @returns {Promise<{code: number | null, reply: any, stderr: string}>}
 */
function runHook(moment, input) {
  return new Promise((resolve) => {
    const hook = spawn(OSMOS, ["hook", "opencode", moment]);
    let stdout = "";
    let stderr = "";
    hook.stdout.setEncoding("utf8").on("data", (text) => (stdout += text));
    hook.stderr.setEncoding("utf8").on("data", (text) => (stderr += text));
    // An Osmos that was uninstalled must not stop OpenCode.
    hook.on("error", () => resolve({ code: null, reply: {}, stderr: "" }));
    hook.on("close", (code) => resolve({ code, reply: JSON.parse(stdout || "{}"), stderr }));
    hook.stdin.on("error", () => {});
    hook.stdin.end(JSON.stringify(input));
  });
}

/** @param {{client: any, directory: string}} opencode */
export const Osmos = async ({ client, directory }) => {
  /** @type {Set<string>} */
  const subagents = new Set();
  /** @type {Set<string>} */
  const countedCalls = new Set();
  /** The session by which Osmos knows this process, and the one that is open. */
  let first = "";
  let open = "";
  /** The mode and model of the user's last prompt. A turn that names none would leave plan mode. */
  let choices = {};
  let isInTurn = false;
  let isInterrupted = false;

  /** @type {(moment: string, session: string, fields?: object) => ReturnType<typeof runHook>} */
  const hook = (moment, session, fields = {}) => {
    const agent_id = subagents.has(session) ? session : undefined;
    return runHook(moment, { session_id: first || session, cwd: directory, agent_id, ...fields });
  };

  /** @type {(moment: string, session: string) => Promise<string | undefined>} */
  const contextFrom = async (moment, session) => {
    const { reply } = await hook(moment, session);
    if (reply.systemMessage) {
      void client.tui.showToast({ body: { message: reply.systemMessage, variant: "info" } }).catch(() => {});
    }
    return reply.hookSpecificOutput?.additionalContext;
  };

  /** @type {(text: string) => Promise<void>} */
  const beginTurn = (text) =>
    client.session.promptAsync({ path: { id: open }, body: { ...choices, parts: [{ type: "text", text }] } });

  const endTurn = async () => {
    const { reply } = await hook(isInterrupted ? "interrupt" : "stop", open);
    if (reply.decision === "block") {
      return beginTurn(reply.reason);
    }
    const { code, stderr } = await hook("wake", open);
    if (code === WAKE) {
      return beginTurn(stderr);
    }
  };

  /** @type {(message: any) => Promise<void>} */
  const count = async ({ id, sessionID, tokens, cost }) => {
    countedCalls.add(id);
    const spent = {
      input: tokens.input + tokens.cache.read + tokens.cache.write,
      output: tokens.output + tokens.reasoning,
      cached: tokens.cache.read,
      cache_write: tokens.cache.write,
    };
    await hook("usage", sessionID, { spent, spent_money: cost });
  };
  /** @type {Promise<unknown>} */
  let counting = Promise.resolve();

  return {
    /** @type {(input: any, output: any) => Promise<void>} */
    "chat.message": async ({ sessionID }, { message, parts }) => {
      // We ask OpenCode, since a subagent may have been created by an earlier process.
      const session = await client.session.get({ path: { id: sessionID } });
      if (session.data?.parentID) {
        subagents.add(sessionID);
        return;
      }
      choices = { agent: message.agent, model: message.model, variant: message.model?.variant };
      first ||= sessionID;
      const brief = sessionID === open ? undefined : await contextFrom("start", sessionID);
      open = sessionID;
      isInTurn = true;
      isInterrupted = false;
      const text = [brief, await contextFrom("prompt", sessionID)].filter(Boolean).join("\n");
      if (text) {
        // Parts are ordered by their ids.
        const id = `${parts.at(-1).id}x`;
        parts.push({ id, sessionID, messageID: message.id, type: "text", text, synthetic: true });
      }
    },

    /** @type {(input: any, output: any) => Promise<void>} */
    "tool.execute.before": async ({ tool, sessionID, callID }, { args }) => {
      const { reply } = await hook("before-tool", sessionID, { tool_name: tool, tool_input: args, tool_use_id: callID });
      if (reply.hookSpecificOutput?.permissionDecision === "deny") {
        throw new Error(reply.hookSpecificOutput.permissionDecisionReason);
      }
    },

    /** @type {(input: any, result: any) => Promise<void>} */
    "tool.execute.after": async ({ sessionID }, result) => {
      const text = await contextFrom("after-tool", sessionID);
      if (text && result.content) {
        result.content.push({ type: "text", text });
      } else if (text) {
        result.output += `\n\n${text}`;
      }
    },

    /** @type {(input: any) => Promise<void>} */
    event: async ({ event: { type, properties } }) => {
      const { sessionID, info, error } = properties;
      if (type === "message.updated" && info.tokens && info.time.completed && !countedCalls.has(info.id)) {
        counting = Promise.all([counting, count(info)]);
      } else if (type === "session.compacted") {
        await hook("compact", sessionID);
      } else if (type === "session.error" && sessionID === open) {
        isInterrupted ||= error?.name === "MessageAbortedError";
      } else if (type === "session.idle" && subagents.has(sessionID)) {
        await hook("subagent-stop", sessionID);
      } else if (type === "session.idle" && sessionID === open && isInTurn) {
        isInTurn = false;
        // Under the Agent Client Protocol, only the client begins a turn.
        if (process.env.OPENCODE_CLIENT !== "acp") {
          void endTurn();
        }
      }
    },

    dispose: async () => {
      await counting;
      if (first) {
        await hook("end", first);
      }
    },
  };
};
