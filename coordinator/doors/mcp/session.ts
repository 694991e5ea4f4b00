import { randomUUID } from 'node:crypto'
import type { JSONRPCMessage, RequestId, Transport, TransportSendOptions } from '@modelcontextprotocol/server'
import { Exchange } from './exchange.ts'

/** Calls back when a request's client disconnects before the whole response is sent. */
export type OnDisconnect = (listener: () => void) => void

/**
 * The transport of one client of the 2025 protocol over HTTP, which needs a session for a cancel to find its call. The
 * SDK's own never ends or forgets the stream of a cancelled request, and lets a call run on after its client has gone.
 */
export class Session implements Transport {
  readonly sessionId = randomUUID()
  onmessage: Transport['onmessage']
  onclose: Transport['onclose']
  private readonly exchanges = new Map<RequestId, Exchange>()
  /** For what belongs to no request. */
  private listener: Exchange | undefined

  get isIdle(): boolean {
    return this.exchanges.size === 0 && !this.listener
  }

  async start(): Promise<void> {}

  post(message: JSONRPCMessage, onDisconnect: OnDisconnect): Response | Promise<Response> {
    if (!('method' in message && 'id' in message)) {
      this.deliver(message)
      return new Response(null, { status: 202 })
    }
    const requestId = message.id
    if (this.exchanges.has(requestId)) return refusal(400, 'a running request of this session already has this id')
    const exchange = new Exchange(this.sessionId)
    this.exchanges.set(requestId, exchange)
    this.deliver(message)
    onDisconnect(() => {
      if (this.exchanges.get(requestId) !== exchange) return
      this.deliver({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId } })
    })
    return exchange.response
  }

  /** A client that reconnects replaces its old stream, which may be dead without having closed. */
  listen(onDisconnect: OnDisconnect): Promise<Response> {
    this.listener?.end()
    const exchange = (this.listener = new Exchange(this.sessionId))
    exchange.keepAlive()
    onDisconnect(() => {
      if (this.listener === exchange) this.listener = undefined
    })
    return exchange.response
  }

  async send(message: JSONRPCMessage, { relatedRequestId }: TransportSendOptions = {}): Promise<void> {
    if (!('method' in message)) this.take(message.id!)?.answer(message)
    else (relatedRequestId === undefined ? this.listener : this.exchanges.get(relatedRequestId))?.send(message)
  }

  keepAlive(): void {
    for (const exchange of this.exchanges.values()) exchange.keepAlive()
    this.listener?.keepAlive()
  }

  /** The server then cancels the calls that are left. */
  async close(): Promise<void> {
    for (const id of this.exchanges.keys()) {
      this.take(id)!.answer({ jsonrpc: '2.0', id, error: { code: TRANSPORT_ERROR, message: 'the session was closed' } })
    }
    this.listener?.end()
    this.onclose?.()
  }

  private deliver(message: JSONRPCMessage): void {
    this.onmessage?.(message)
    if ('method' in message && !('id' in message) && message.method === 'notifications/cancelled')
      this.take(message.params?.requestId as RequestId)?.end()
  }

  private take(id: RequestId): Exchange | undefined {
    const exchange = this.exchanges.get(id)
    this.exchanges.delete(id)
    return exchange
  }
}

const TRANSPORT_ERROR = -32000

export function refusal(status: number, message: string, code = TRANSPORT_ERROR): Response {
  return Response.json({ jsonrpc: '2.0', id: null, error: { code, message } }, { status })
}
