import { EVERYONE } from '../../dist/shared/wire/link.js'

/** A seeded source of choices (mulberry32). */
export function randomFrom(seed) {
  let state = Math.imul(seed + 1, 0x9e3779b9)
  const next = () => {
    state = (state + 0x6d2b79f5) | 0
    let mixed = Math.imul(state ^ (state >>> 15), state | 1)
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61)
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32
  }
  return {
    chance: (probability) => next() < probability,
    between: (low, high) => low + next() * (high - low),
    integer: (low, high) => low + Math.floor(next() * (high - low + 1)),
    pick: (choices) => choices[Math.floor(next() * choices.length)],
  }
}

/** Simulated time, and a broker that misbehaves as much as `weather` says. */
export class World {
  now = 0
  weather = { drop: 0, duplicate: 0, delay: 0, delayMs: 0 }
  /** Pairs `from>to` between which nothing passes, though both ends believe that they are connected. */
  cuts = new Set()
  sides = { coordinator: new Map(), worker: new Map() }
  frames = 0
  #heap = []
  #order = 0

  constructor(seed, linkSizes) {
    this.random = randomFrom(seed)
    this.linkSizes = linkSizes
  }

  after(delayMs, work) {
    const event = { at: this.now + delayMs, order: this.#order++, work }
    const heap = this.#heap
    let index = heap.length
    for (let parent; index > 0 && isEarlier(event, heap[(parent = (index - 1) >> 1)]); index = parent) {
      heap[index] = heap[parent]
    }
    heap[index] = event
  }

  /** False if `isDone` was still false after `limitMs`. */
  runUntil(isDone, limitMs) {
    const deadline = this.now + limitMs
    while (!isDone()) {
      if (!(this.#heap[0]?.at <= deadline)) return false
      const event = this.#takeEarliest()
      this.now = event.at
      event.work()
    }
    return true
  }

  runFor(durationMs) {
    this.runUntil(() => false, durationMs)
  }

  send(sender, to, frame) {
    const peers = this.sides[sender.side === 'worker' ? 'coordinator' : 'worker']
    if (to !== EVERYONE) return this.#carry(sender, peers.get(to), frame)
    for (const peer of peers.values()) this.#carry(sender, peer, frame)
  }

  #carry(sender, receiver, frame) {
    const { random, weather } = this
    this.frames++
    if (!receiver || random.chance(weather.drop)) return
    if (this.cuts.size > 0 && this.cuts.has(`${sender.id}>${receiver.id}`)) return
    do {
      const delayMs = 0.2 + (random.chance(weather.delay) ? random.between(0, weather.delayMs) : 0)
      receiver.after(delayMs, () => receiver.link.connected && receiver.listener.receive(frame))
    } while (random.chance(weather.duplicate))
  }

  #takeEarliest() {
    const heap = this.#heap
    const earliest = heap[0]
    const last = heap.pop()
    let index = 0
    for (let child = 1; child < heap.length; index = child, child = index * 2 + 1) {
      if (child + 1 < heap.length && isEarlier(heap[child + 1], heap[child])) child++
      if (isEarlier(last, heap[child])) break
      heap[index] = heap[child]
    }
    if (heap.length > 0) heap[index] = last
    return earliest
  }
}

const isEarlier = (one, other) => one.at < other.at || (one.at === other.at && one.order < other.order)

/** A coordinator or a pool process: it can be killed, frozen and disconnected. */
export class Process {
  alive = true
  frozenUntil = 0
  warnings = []
  #outages = 0

  constructor(world, side, id) {
    this.world = world
    this.side = side
    this.id = id
    this.link = {
      ...world.linkSizes,
      connected: true,
      send: (to, frame) => this.link.connected && world.send(this, to, frame),
    }
    this.host = {
      now: () => world.now,
      soon: (work) => this.after(0.01, work),
      warn: (message) => this.warnings.push(message),
    }
    world.sides[side].set(id, this)
  }

  after(delayMs, work) {
    this.world.after(delayMs, () => {
      if (!this.alive) return
      if (this.world.now < this.frozenUntil) this.after(this.frozenUntil - this.world.now + 0.001, work)
      else work()
    })
  }

  /** As in a real process, time spent frozen is not counted. */
  keepTicking(machine) {
    const { tickMs } = machine
    this.after(tickMs, () => {
      machine.tick(tickMs)
      this.keepTicking(machine)
    })
  }

  disconnect(durationMs) {
    this.#outages++
    this.link.connected = false
    this.after(durationMs, () => {
      if (--this.#outages > 0) return
      this.link.connected = true
      this.listener.reconnected()
    })
  }

  kill() {
    this.alive = false
    this.world.sides[this.side].delete(this.id)
  }
}
