import type { OperationsBus } from '../../../shared/nats/operations.ts'
import type { Pulse } from '../live/watch.ts'
import type { Asker } from '../operation.ts'
import { type Hello, LEASE_MS, type Question, type Reply, VERSION } from './messages.ts'

/** How long the first question stays open for coordinators that are not yet known. */
const DISCOVERY_MS = 500
/** How long a question waits for a known coordinator or, if it needs one, for any. */
const PATIENCE_MS = 2000

export interface Gathered {
  answers: unknown[]
  /** Coordinators that replied, with or without something to say. */
  replied: number
  /** Why the answers may be incomplete. */
  warnings: string[]
}

export interface GatherOptions {
  settles(answer: unknown): boolean
  /** With no coordinator in sight, wait for a busy one rather than conclude that there is none. */
  expectsOne: boolean
}

/**
 * The coordinators at the other end of the broker. It learns who they are from their greetings and replies, so that
 * after the first question it waits exactly as long as they take.
 */
export class Peers {
  private readonly bus: OperationsBus
  private readonly known = new Set<string>()
  private readonly open = new Map<number, (from: string, reply: Reply | undefined) => void>()
  private readonly renewals = new Set<() => void>()
  private readonly unlisten: (() => void)[]
  private discovered = false
  private lastNumber = 0

  constructor(bus: OperationsBus) {
    this.bus = bus
    this.unlisten = [
      bus.listen<Reply>(`answer.${bus.id}`, (reply, from) => {
        this.known.add(from)
        this.open.get(reply.number)?.(from, reply)
      }),
      bus.listen<Hello>('hello', ({ leaving }, from) => (leaving ? this.forget(from) : this.meet(from))),
      // Greetings that came meanwhile were missed.
      bus.broker.onReconnect(() => (this.discovered = false)),
    ]
  }

  gather(name: string, params: object, asker: Asker, options: GatherOptions): Promise<Gathered> {
    const gathered: Gathered = { answers: [], replied: 0, warnings: [] }
    if (!this.bus.broker.connected) {
      return Promise.resolve({ ...gathered, warnings: ['NATS is out of reach, so no other coordinator was asked.'] })
    }
    const number = ++this.lastNumber
    const awaited = new Set(this.known)
    let discovering = !this.discovered
    return new Promise((resolve) => {
      const finish = () => {
        clearTimeout(discovery)
        clearTimeout(patience)
        this.open.delete(number)
        resolve(gathered)
      }
      const finishIfComplete = () => {
        if (!discovering && awaited.size === 0 && (gathered.replied > 0 || !options.expectsOne)) finish()
      }
      const discovery = setTimeout(() => {
        this.discovered = true
        discovering = false
        finishIfComplete()
      }, DISCOVERY_MS)
      const patience = setTimeout(() => {
        for (const id of awaited) {
          this.known.delete(id)
          gathered.warnings.push(`Coordinator ${id} did not answer within ${PATIENCE_MS} ms.`)
        }
        finish()
      }, PATIENCE_MS)
      this.open.set(number, (from, reply) => {
        awaited.delete(from)
        if (reply) gathered.replied++
        if (reply?.error !== undefined) gathered.warnings.push(`Coordinator ${from} could not answer: ${reply.error}`)
        if (reply?.answer === undefined) return finishIfComplete()
        gathered.answers.push(reply.answer)
        return options.settles(reply.answer) ? finish() : finishIfComplete()
      })
      this.ask({ number, name, params, asker })
      finishIfComplete()
    })
  }

  /** Takes in coordinators that start later. Returns the way to stop. */
  watch(params: object, asker: Asker, take: (coordinator: string, pulse: Pulse) => void): () => void {
    const number = ++this.lastNumber
    const renew = () => this.ask({ number, name: 'watch', params, asker })
    const timer = setInterval(renew, LEASE_MS / 3)
    this.open.set(number, (from, reply) => {
      if (reply?.error !== undefined) this.bus.broker.warn(`coordinator ${from} cannot be watched: ${reply.error}`)
      else if (reply) take(from, reply.answer as Pulse)
    })
    this.renewals.add(renew)
    renew()
    return () => {
      clearInterval(timer)
      this.open.delete(number)
      this.renewals.delete(renew)
      this.ask({ number, name: 'unwatch', params: {}, asker })
    }
  }

  close(): void {
    for (const stop of this.unlisten) stop()
  }

  private ask(question: Omit<Question, 'version'>): void {
    this.bus.send('ask', { version: VERSION, ...question })
  }

  private meet(id: string): void {
    this.known.add(id)
    for (const renew of this.renewals) renew()
  }

  private forget(id: string): void {
    this.known.delete(id)
    for (const take of this.open.values()) take(id, undefined)
  }
}
