// The only requests that the console makes. All are reads, and the token lives here alone.

let token = null;

export class Refusal extends Error {
  constructor(status, reason) {
    super(reason);
    this.status = status;
  }
}

export function useToken(given) {
  token = given;
}

async function read(path, signal) {
  const headers = { Authorization: `Bearer ${token}` };
  let reply, bytes;
  try {
    reply = await fetch(path, { headers, signal, cache: "no-store", credentials: "omit", redirect: "error" });
    bytes = await reply.arrayBuffer();
  } catch {
    throw new Refusal(0, "the gateway does not answer");
  }
  const text = new TextDecoder().decode(bytes);
  const json = JSON.parse(text);
  if (!reply.ok) throw new Refusal(reply.status, json.reason);
  return { bytes, text, json };
}

const incidentPath = (id) => `/incidents/${encodeURIComponent(id)}`;

export async function incidents(before, signal) {
  return (await read(before ? `/incidents?before=${before}` : "/incidents", signal)).json;
}

export async function incident(id, signal) {
  return (await read(incidentPath(id), signal)).json;
}

/** A run's export with the server's own bytes, since reserialising would turn 1.0 into 1. */
export async function run(id, runId, signal) {
  const exported = await read(`${incidentPath(id)}/runs/${encodeURIComponent(runId)}`, signal);
  return { ...exported, intact: await matchesDigest(exported) };
}

/** The bytes are canonical, so without the digest's own field they are what it covers. Null if it cannot tell. */
async function matchesDigest({ text, json }) {
  if (!crypto.subtle) return null; // browsers offer it only on loopback and over TLS
  const covered = text.replace(`"export_sha256":"${json.export_sha256}",`, "");
  const digest = new Uint8Array(await crypto.subtle.digest("SHA-256", new TextEncoder().encode(covered)));
  return Array.from(digest, (byte) => byte.toString(16).padStart(2, "0")).join("") === json.export_sha256;
}
