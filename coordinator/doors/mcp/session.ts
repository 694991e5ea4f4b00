import { randomUUID } from 'node:crypto'
import type { JSONRPCMessage, RequestId, Transport, TransportSendOptions } from '@modelcontextprotocol/server'
import { type Reply, TRANSPORT_ERROR } from './reply.ts'

/**
 * The transport of one client of the 2025 protocol over HTTP, which needs a session for a cancel to find its call. The
 * SDK's own never ends or forgets the stream of a cancelled request, and lets a call run on after its client has gone.
 */
export class Session implements Transport {
  readonly sessionId = randomUUID()
  onmessage: Transport['onmessage']
  onclose: Transport['onclose']
  private readonly replies = new Map<RequestId, Reply>()
  /** For what belongs to no request. */
  private listener: Reply | undefined

  get isIdle(): boolean {
    return this.replies.size === 0 && !this.listener
  }

  async start(): Promise<void> {}

  post(message: JSONRPCMessage, reply: Reply): void {
    if (!('method' in message && 'id' in message)) {
      this.deliver(message)
      return reply.acknowledge(202)
    }
    const requestId = message.id
    if (this.replies.has(requestId)) return reply.refuse(400, 'a running request of this session already has this id')
    this.replies.set(requestId, reply)
    this.deliver(message)
    reply.onClose(() => {
      if (this.replies.get(requestId) !== reply) return
      this.deliver({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId } })
    })
  }

  /** A client that reconnects replaces its old stream, which may be dead without having closed. */
  listen(reply: Reply): void {
    this.listener?.end()
    this.listener = reply
    reply.keepAlive()
    reply.onClose(() => {
      if (this.listener === reply) this.listener = undefined
    })
  }

  async send(message: JSONRPCMessage, options?: TransportSendOptions): Promise<void> {
    if (!('method' in message)) return this.take(message.id!)?.answer(message)
    const related = options?.relatedRequestId
    const reply = related === undefined ? this.listener : this.replies.get(related)
    reply?.send(message)
  }

  keepAlive(): void {
    for (const reply of this.replies.values()) reply.keepAlive()
    this.listener?.keepAlive()
  }

  /** The server then cancels the calls that are left. */
  async close(): Promise<void> {
    for (const id of this.replies.keys()) {
      this.take(id)!.answer({ jsonrpc: '2.0', id, error: { code: TRANSPORT_ERROR, message: 'the session was closed' } })
    }
    this.listener?.end()
    this.listener = undefined
    this.onclose?.()
  }

  private deliver(message: JSONRPCMessage): void {
    this.onmessage?.(message)
    if ('method' in message && !('id' in message) && message.method === 'notifications/cancelled')
      this.take(message.params?.requestId as RequestId)?.end()
  }

  private take(id: RequestId): Reply | undefined {
    const reply = this.replies.get(id)
    this.replies.delete(id)
    return reply
  }
}
