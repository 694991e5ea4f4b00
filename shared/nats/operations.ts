import type { Broker } from './broker.ts'

/**
 * Operators' traffic, all under `<namespace>.ops.`, so that a NATS user can be granted this and nothing else:
 *
 * - `ask`: a question for every coordinator.
 * - `answer.<asker>`: what they say to one asker.
 * - `hello`: a coordinator has come or gone.
 * - `roll` and `here.<pool>`: a question for every worker, and the answers of one pool's.
 *
 * Nobody answers on a subject of the asker's choice, which would let an operator write where only coordinators may.
 */
export type OperationsSubject = 'ask' | 'hello' | 'roll' | `${'answer' | 'here'}.${string}`

const DEFAULT_MAX_PAYLOAD = 1024 * 1024
const PART_HEADER_BYTES = 64
const PART_HEADER = /^(\w+) (\d+) (\d+)$/

/** JSON messages of any size, each sent in parts that fit the broker's `max_payload`. */
export class OperationsBus {
  readonly broker: Broker
  /** The boot id that signs its messages. */
  readonly id: string

  constructor(broker: Broker, id: string) {
    this.broker = broker
    this.id = id
  }

  send(subject: OperationsSubject, message: object): void {
    const bytes = Buffer.from(JSON.stringify(message))
    const partBytes = (this.broker.connection.info?.max_payload ?? DEFAULT_MAX_PAYLOAD) - PART_HEADER_BYTES
    const count = Math.ceil(bytes.length / partBytes)
    for (let index = 0; index < count; index++) {
      const part = bytes.subarray(index * partBytes, (index + 1) * partBytes)
      this.broker.publish(this.fullName(subject), Buffer.concat([Buffer.from(`${this.id} ${index} ${count}\n`), part]))
    }
  }

  /** Skips its own messages, and any that is malformed or lacks a part. Returns the way to stop. */
  listen<Message>(
    subject: OperationsSubject,
    take: (message: Message, from: string) => void,
    denied?: () => void,
  ): () => void {
    const unfinished = new Map<string, Buffer[]>()
    const receive = ({ data }: { data: Uint8Array }) => {
      const bytes = Buffer.from(data)
      const headerEnd = bytes.subarray(0, PART_HEADER_BYTES).indexOf('\n')
      const [, from, index, count] = PART_HEADER.exec(bytes.toString('latin1', 0, headerEnd)) ?? []
      if (from === undefined || from === this.id) return
      const parts = index === '0' ? [] : unfinished.get(from)
      unfinished.delete(from)
      if (parts?.length !== Number(index)) return
      if (parts.push(bytes.subarray(headerEnd + 1)) < Number(count)) return void unfinished.set(from, parts)
      try {
        take(JSON.parse(Buffer.concat(parts).toString()) as Message, from)
      } catch (fault) {
        this.broker.warn(`ignored a message on ${this.fullName(subject)}: ${(fault as Error).message}`)
      }
    }
    return this.broker.subscribe(this.fullName(subject), receive, denied)
  }

  /** Throws unless the broker allows what it has listened to so far, and sending on `subject`. */
  confirm(subject: OperationsSubject): Promise<void> {
    this.broker.publish(this.fullName(subject), new Uint8Array())
    return this.broker.confirmPermissions('operations')
  }

  private fullName(subject: OperationsSubject): string {
    return `${this.broker.namespace}.ops.${subject}`
  }
}
