import type { ServerResponse } from 'node:http'
import type { JSONRPCMessage } from '@modelcontextprotocol/server'

export const TRANSPORT_ERROR = -32000
const MAX_UNSENT_BYTES = 1024 * 1024
const STREAM_HEADERS = { 'content-type': 'text/event-stream', 'cache-control': 'no-store', 'x-accel-buffering': 'no' }

/** The response to one HTTP request: plain JSON if its answer is all there is to say, and otherwise an event stream. */
export class Reply {
  private readonly outgoing: ServerResponse

  constructor(outgoing: ServerResponse) {
    this.outgoing = outgoing
  }

  /** Calls back once the response has ended, or its client has disconnected. */
  onClose(listener: () => void): void {
    if (this.outgoing.closed) listener()
    else this.outgoing.on('close', listener)
  }

  /** A reader that has fallen behind misses notifications, and costs no more memory. */
  send(message: JSONRPCMessage): void {
    if ('id' in message || this.outgoing.writableLength < MAX_UNSENT_BYTES) this.stream().write(eventOf(message))
  }

  /** Shows clients and proxies that a silent response is still alive. */
  keepAlive(): void {
    this.stream().write(':\n\n')
  }

  answer(message: object, status = 200): void {
    const { outgoing } = this
    if (outgoing.headersSent) return void outgoing.end(eventOf(message))
    const body = JSON.stringify(message)
    outgoing
      .writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(body) })
      .end(body)
  }

  refuse(status: number, message: string, code = TRANSPORT_ERROR): void {
    this.answer({ jsonrpc: '2.0', id: null, error: { code, message } }, status)
  }

  acknowledge(status: number): void {
    this.outgoing.writeHead(status, { 'content-length': 0 }).end()
  }

  /** Ends it with no answer. */
  end(): void {
    this.stream().end()
  }

  private stream(): ServerResponse {
    return this.outgoing.headersSent ? this.outgoing : this.outgoing.writeHead(200, STREAM_HEADERS)
  }
}

function eventOf(message: object): string {
  return `event: message\ndata: ${JSON.stringify(message)}\n\n`
}
