import { readFile } from 'node:fs/promises'
import { createRequire } from 'node:module'
import type { ConnectionOptions, NatsConnection, NatsError } from 'nats'
import type { NatsConfig } from '../config/types.ts'
import { SetupError } from '../setup-error.ts'
import { EVERYONE, type Link, type LinkListener, MAX_FRAME_BYTES } from '../wire/link.ts'
import { type Direction, poolSubject } from './subjects.ts'

const FRAME_HEADER_BYTES = 256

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

/** One connection to NATS, which reconnects for as long as it is open. */
export class Broker {
  readonly connection: NatsConnection
  readonly namespace: string
  connected = true
  private readonly listeners = new Set<Pick<LinkListener, 'reconnected'>>()
  readonly warn: (message: string) => void
  private denial: string | undefined

  static async connect(options: BrokerOptions): Promise<Broker> {
    try {
      return new Broker(await natsLibrary().connect(await connectionOptions(options)), options)
    } catch (error) {
      throw new SetupError(describeConnectFailure(error as NatsError, options.nats))
    }
  }

  private constructor(connection: NatsConnection, options: BrokerOptions) {
    this.connection = connection
    this.namespace = options.namespace
    this.warn = options.warn
    void this.followStatus()
  }

  /** The link of one pool, as seen by the coordinator (which sends `work`) or the worker (which sends `back`). */
  link(pool: string, sends: Direction): Link {
    const maxPayload = this.connection.info?.max_payload ?? MAX_FRAME_BYTES
    const isConnected = () => this.connected
    return {
      frameBytes: Math.min(MAX_FRAME_BYTES, maxPayload - FRAME_HEADER_BYTES),
      get connected() {
        return isConnected()
      },
      send: (to, frame) => this.publish(poolSubject(this.namespace, sends, pool, to), frame),
    }
  }

  /** Hands `listener` the frames of one pool that are for `self` or for everyone. Returns the way to stop. */
  listen(pool: string, receives: Direction, self: string, listener: LinkListener): () => void {
    const subscriptions = [self, EVERYONE].map((address) =>
      this.connection.subscribe(poolSubject(this.namespace, receives, pool, address), {
        callback: (error, message) => {
          if (!error) listener.receive(message.data)
        },
      }),
    )
    this.listeners.add(listener)
    return () => {
      this.listeners.delete(listener)
      for (const subscription of subscriptions) subscription.unsubscribe()
    }
  }

  /** Returns the way to stop. */
  onReconnect(reconnected: () => void): () => void {
    const listener = { reconnected }
    this.listeners.add(listener)
    return () => this.listeners.delete(listener)
  }

  /** Waits until the broker has seen all that was sent, and throws if it denied any of it. */
  async confirmPermissions(): Promise<void> {
    await this.connection.flush()
    // A denial comes before the flush's reply, but reaches the status iterator some microtasks later.
    await new Promise(setImmediate)
    if (this.denial) throw new SetupError(this.denial)
  }

  async close(): Promise<void> {
    // A failed flush means that the connection dropped, and peers will notice the silence instead.
    if (this.connected) await this.connection.flush().catch(() => undefined)
    this.connected = false
    await this.connection.close()
  }

  /** Never throws. What is published while the broker is out of reach is dropped. */
  publish(subject: string, frame: Uint8Array): void {
    if (!this.connected) return
    try {
      this.connection.publish(subject, frame)
    } catch (error) {
      this.warn(`could not publish to ${subject}: ${(error as Error).message}`)
    }
  }

  private async followStatus(): Promise<void> {
    for await (const { type, data, permissionContext } of this.connection.status()) {
      const event: string = type
      if (event === 'disconnect') {
        this.connected = false
        this.warn('lost the connection to NATS; reconnecting')
      } else if (event === 'reconnect') {
        this.connected = true
        for (const listener of this.listeners) listener.reconnected()
      } else if (permissionContext) {
        const { operation, subject } = permissionContext
        this.denial = `NATS denied this user a ${operation} on "${subject}"; grant it in the broker's permissions`
        this.warn(this.denial)
      } else if (event === 'error') {
        this.warn(`NATS reported ${JSON.stringify(data)}`)
      }
    }
  }
}

async function connectionOptions({ nats, name, workerLostMs }: BrokerOptions): Promise<ConnectionOptions> {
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
    authenticator: creds ? natsLibrary().credsAuthenticator(await readFile(creds)) : undefined,
    tls:
      typeof tls === 'object' ? { caFile: tls.ca, certFile: tls.cert, keyFile: tls.key } : demandsTls ? {} : undefined,
    timeout: 5000,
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
