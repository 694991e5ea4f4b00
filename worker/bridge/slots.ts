/** The most calls that one pool process holds at once. */
export const SLOT_COUNT = 32_768

export type StopReason = 'cancel' | 'timeout'

/**
 * The shared memory through which the pool process and a thread agree on whether a call has started.
 *
 * A call has a slot, and a fresh positive ticket each time it is handed to a thread. The slot holds the ticket while
 * the call waits, its negative while it runs, and 0 once it is taken back or done. The thread's claim and the pool's
 * taking back are both a compare-and-swap on the ticket, so exactly one of them succeeds.
 */
export class Slots {
  readonly buffer: SharedArrayBuffer
  private readonly states: Int32Array
  /** The ticket of a call that is cancelled, or its negative if it timed out. */
  private readonly stops: Int32Array

  constructor(buffer = new SharedArrayBuffer(2 * SLOT_COUNT * Int32Array.BYTES_PER_ELEMENT)) {
    this.buffer = buffer
    this.states = new Int32Array(buffer, 0, SLOT_COUNT)
    this.stops = new Int32Array(buffer, buffer.byteLength / 2, SLOT_COUNT)
  }

  offer(slot: number, ticket: number): void {
    this.stops[slot] = 0
    Atomics.store(this.states, slot, ticket)
  }

  claim(slot: number, ticket: number): boolean {
    return Atomics.compareExchange(this.states, slot, ticket, -ticket) === ticket
  }

  takeBack(slot: number, ticket: number): boolean {
    return Atomics.compareExchange(this.states, slot, ticket, 0) === ticket
  }

  finish(slot: number, ticket: number): void {
    Atomics.compareExchange(this.states, slot, -ticket, 0)
  }

  isWaiting(slot: number, ticket: number): boolean {
    return Atomics.load(this.states, slot) === ticket
  }

  isRunning(slot: number, ticket: number): boolean {
    return Atomics.load(this.states, slot) === -ticket
  }

  requestStop(slot: number, ticket: number, reason: StopReason): void {
    Atomics.store(this.stops, slot, reason === 'cancel' ? ticket : -ticket)
  }

  stopRequested(slot: number, ticket: number): StopReason | undefined {
    const stop = Atomics.load(this.stops, slot)
    return stop === ticket ? 'cancel' : stop === -ticket ? 'timeout' : undefined
  }
}
