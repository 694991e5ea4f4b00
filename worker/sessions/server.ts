import { deliverFrame, encodeFrame, type Frame, type FrameOf, heartbeatMs } from '../../shared/wire/frames.ts'
import { EVERYONE, type Host, type Link, type LinkListener } from '../../shared/wire/link.ts'
import type { MessageOf } from '../../shared/wire/messages.ts'
import type { Executor } from './executor.ts'
import { Session, type SessionOwner } from './session.ts'

const MIN_TICK_MS = 5

export type Offer = Omit<MessageOf<'offer'>, 'type' | 'revision' | 'draining'>

export interface ServerOptions {
  id: string
  link: Link
  host: Host
  executor: Executor
  offer: Offer
  announceMs: number
}

/**
 * A worker's side of the protocol: announces itself, and keeps a session with each coordinator that opens one.
 * Free of I/O and clocks: its owner feeds it frames and ticks.
 */
export class PoolServer implements LinkListener, SessionOwner {
  readonly sessions = new Map<string, Session>()
  draining = false
  private readonly options: ServerOptions
  private offer: Offer
  private revision = 0
  private lastNonce = 0
  private sinceAnnouncingMs = 0
  private flushPending = false
  private onDrained: (() => void) | undefined

  constructor(options: ServerOptions) {
    this.options = options
    this.offer = options.offer
  }

  /** How often `tick` is due, given the heartbeats that coordinators have asked for. */
  get tickMs(): number {
    let tickMs = this.options.announceMs / 4
    for (const session of this.sessions.values()) tickMs = Math.min(tickMs, heartbeatMs(session.lostMs))
    return Math.max(MIN_TICK_MS, tickMs)
  }

  announce(): void {
    this.sinceAnnouncingMs = 0
    if (!this.draining) this.options.link.send(EVERYONE, encodeFrame({ type: 'announce', from: this.options.id }))
  }

  receive(encoded: Uint8Array): void {
    const fault = deliverFrame(encoded, (frame) => this.handle(frame))
    if (!fault) return
    this.options.host.warn(`ignored a message from a coordinator: ${fault.message}`)
    // A message is missing from the session now, so nothing more that it says can be relied on.
    const session = fault.from && this.sessions.get(fault.from)
    if (session) this.abandon(session)
  }

  reconnected(): void {
    this.announce()
    for (const session of this.sessions.values()) {
      // The coordinators have to reconnect too.
      session.ignoredMs = 0
      session.channel.heartbeat()
    }
  }

  tick(elapsedMs: number): void {
    this.sinceAnnouncingMs += elapsedMs
    if (this.sinceAnnouncingMs >= this.options.announceMs) this.announce()
    for (const session of this.sessions.values()) {
      session.tick(elapsedMs)
      // The lease allows for the outage itself and for both sides to reconnect after it.
      const isExpired = session.silentMs > session.leaseMs + session.lostMs / 2
      const delaysDrain =
        this.draining && this.options.link.connected && session.isIdle && session.ignoredMs > session.lostMs
      if (!isExpired && !delaysDrain) continue
      if (session.calls.size > 0) {
        this.options.host.warn(`coordinator ${session.name.peer} has been silent past its lease; stopping its calls`)
      }
      this.abandon(session)
    }
  }

  updateOffer(offer: Offer): void {
    this.offer = offer
    this.revision++
    for (const session of this.sessions.values()) this.sendOffer(session)
  }

  offerRoom(): void {
    for (const session of this.sessions.values()) session.offerRoom()
  }

  /** Coordinators stop sending, and each ends its session once it has all its results. */
  drain(onDrained: () => void): void {
    this.draining = true
    this.onDrained = onDrained
    this.updateOffer(this.offer)
    if (this.sessions.size === 0) onDrained()
  }

  /** Ends every session now, and stops its calls. */
  close(): void {
    for (const session of this.sessions.values()) {
      session.flush()
      this.abandon(session)
    }
  }

  flushSoon(): void {
    if (this.flushPending) return
    this.flushPending = true
    this.options.host.soon(this.flush)
  }

  private readonly flush = (): void => {
    this.flushPending = false
    for (const session of this.sessions.values()) session.flush()
  }

  private handle(frame: Frame): void {
    if (frame.type === 'discover') return this.announce()
    if (frame.type === 'open') return this.open(frame)
    if (frame.type !== 'data' && frame.type !== 'reset') return
    const { from, epoch, nonce } = frame
    const session = this.sessions.get(from)
    if (session?.name.epoch === epoch && session.name.nonce === nonce) {
      if (frame.type === 'data') session.receive(frame)
      else this.forget(session)
    } else if (frame.type === 'data') {
      this.options.link.send(from, encodeFrame({ type: 'reset', from: this.options.id, epoch, nonce }))
    }
  }

  private open(frame: FrameOf<'open'>): void {
    const known = this.sessions.get(frame.from)
    if (known && known.name.epoch >= frame.epoch) return known.channel.heartbeat()
    if (known) this.forget(known)
    if (this.draining) return
    const { id, executor, link } = this.options
    const name = { self: id, peer: frame.from, epoch: frame.epoch, nonce: ++this.lastNonce }
    const session = new Session(this, executor, link, name, frame)
    this.sessions.set(frame.from, session)
    this.sendOffer(session)
  }

  private sendOffer(session: Session): void {
    session.send({ type: 'offer', revision: this.revision, draining: this.draining, ...this.offer })
  }

  private abandon(session: Session): void {
    session.channel.reset()
    this.forget(session)
  }

  private forget(session: Session): void {
    this.sessions.delete(session.name.peer)
    session.close()
    if (this.sessions.size === 0) this.onDrained?.()
  }
}
