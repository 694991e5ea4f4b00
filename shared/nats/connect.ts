import { readFileSync } from 'node:fs'
import { createRequire } from 'node:module'
import type { ConnectionOptions, NatsConnection, NatsError } from 'nats'
import type { NatsConfig } from '../config/types.ts'
import { SetupError } from '../setup-error.ts'

const DIAL_MS = 5000
const MIN_REDIAL_MS = 500

export interface BrokerOptions {
  nats: NatsConfig
  namespace: string
  /** Shown in the broker's list of connections. */
  name: string
  workerLostMs: number
  warn(this: void, message: string): void
}

/** `require` skips the scan for named exports that `import` would make of this large CommonJS package. */
export function natsLibrary(): typeof import('nats') {
  return createRequire(import.meta.url)('nats') as typeof import('nats')
}

/** Throws a `SetupError` that names the cause. */
export async function connect(options: BrokerOptions): Promise<NatsConnection> {
  let connection: NatsConnection
  try {
    connection = await natsLibrary().connect(connectionOptions(options))
  } catch (error) {
    throw new SetupError(describeConnectFailure(error as NatsError, options.nats))
  }
  // After an outage the first side back waits only `workerLostMs` for the other, which must not sit in a dead dial.
  internalsOf(connection).options.timeout = Math.min(DIAL_MS, Math.max(MIN_REDIAL_MS, options.workerLostMs / 2))
  return connection
}

interface Transport {
  socket?: { destroy(): void }
}

/** What the client offers no other way to reach. */
function internalsOf(connection: NatsConnection) {
  return (connection as unknown as { protocol: { options: ConnectionOptions; transport: Transport } }).protocol
}

/**
 * Gives a way to destroy the connection's present socket. Left to itself, the client keeps the socket of a dial that
 * timed out, and leaves a dead connection only once its last write has drained, which on a cut link takes minutes.
 */
export function socketDestroyer(connection: NatsConnection): () => void {
  const { transport } = internalsOf(connection)
  return () => transport.socket?.destroy()
}

/** Reads the file at each connection, so that credentials can be renewed under a running process. */
function credsReader(path: string): () => Uint8Array {
  const read = () => Buffer.from(`${readFileSync(path, 'utf8').replaceAll('\r', '')}\n`)
  let last = read()
  return () => {
    try {
      last = read()
    } catch {
      // It is being replaced, and the old credentials may still do.
    }
    return last
  }
}

function connectionOptions({ nats, name, workerLostMs }: BrokerOptions): ConnectionOptions {
  const { tls, creds } = nats
  // The client ignores credentials in a URL, where people are used to putting them.
  const url = nats.servers.map((server) => URL.parse(server)).find((parsed) => parsed?.username)
  const [urlUser, urlPassword] = [url?.username, url?.password].map((part) => part && decodeURIComponent(part))
  const demandsTls = tls === true || nats.servers.some((server) => server.startsWith('tls://'))
  return {
    name,
    servers: nats.servers.map(withoutCredentials),
    user: nats.user ?? (urlPassword ? urlUser : undefined),
    pass: nats.password ?? (urlPassword || undefined),
    token: nats.token ?? (urlPassword ? undefined : urlUser),
    authenticator: creds ? natsLibrary().credsAuthenticator(credsReader(creds)) : undefined,
    tls:
      typeof tls === 'object' ? { caFile: tls.ca, certFile: tls.cert, keyFile: tls.key } : demandsTls ? {} : undefined,
    timeout: DIAL_MS,
    maxReconnectAttempts: -1,
    reconnectTimeWait: Math.min(250, workerLostMs / 10),
    reconnectJitter: 50,
    reconnectJitterTLS: 50,
    ignoreAuthErrorAbort: true,
    // A coordinator must find out that its own connection is dead before it blames the silence on its workers.
    pingInterval: workerLostMs / 5,
    maxPingOut: 3,
  }
}

function withoutCredentials(server: string): string {
  return server.replace(/^(\w+:\/\/)?.*@/, '$1')
}

function describeConnectFailure(error: NatsError, nats: NatsConfig): string {
  const servers = nats.servers.map(withoutCredentials).join(', ')
  if (/AUTHORIZATION|AUTHENTICATION|BAD_CREDS/.test(error.code)) {
    return `NATS at ${servers} refused the credentials; check the user, password, token or creds under "nats"`
  }
  const cause = error.chainedError?.message || error.message
  return `cannot connect to NATS at ${servers} (${cause}); check that nats-server runs there and that the "nats" settings match it, or remove "nats" to run embedded`
}
