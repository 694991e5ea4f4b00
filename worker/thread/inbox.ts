import { AsyncResource } from 'node:async_hooks'
import { type MessagePort, receiveMessageOnPort } from 'node:worker_threads'
import type { ToThread } from '../bridge/messages.ts'

const FIRST_NAP_MS = 0.1
const LONGEST_NAP_MS = 5
/** Nothing ever wakes it. */
const PILLOW = new Int32Array(new SharedArrayBuffer(Int32Array.BYTES_PER_ELEMENT))

/** Lets a synchronous method wait for one answer from the pool process. */
export class Inbox {
  private readonly port: MessagePort
  /** What came meanwhile. It is handled in its order, outside any call, before the port's next message. */
  private readonly held: ToThread[] = []
  private readonly release: () => void

  constructor(port: MessagePort, take: (message: ToThread) => void) {
    this.port = port
    this.release = AsyncResource.bind(() => {
      while (this.held.length > 0) take(this.held.shift()!)
    })
    port.on('message', take)
  }

  /** Blocks the thread. Undefined once `isHopeless`. */
  waitForAnswer(request: number, isHopeless: () => boolean): string | undefined {
    for (let napMs = FIRST_NAP_MS; ; ) {
      const message = receiveMessageOnPort(this.port)?.message as ToThread | undefined
      if (message?.type === 'answer' && message.request === request) return message.json
      if (message) {
        if (this.held.push(message) === 1) queueMicrotask(this.release)
      } else if (isHopeless()) {
        return undefined
      } else {
        Atomics.wait(PILLOW, 0, 0, napMs)
        napMs = Math.min(napMs * 1.5, LONGEST_NAP_MS)
      }
    }
  }
}
