import type { JSONRPCMessage } from '@modelcontextprotocol/server'

const STREAM_HEADERS = {
  'content-type': 'text/event-stream',
  'cache-control': 'no-cache, no-transform',
  'x-accel-buffering': 'no',
}

/** The response to one HTTP request: plain JSON if its answer is all there is to say, and otherwise an event stream. */
export class Exchange {
  readonly response: Promise<Response>
  private respond!: (response: Response) => void
  private readonly headers: Record<string, string>
  private stream: ReadableStreamDefaultController<Uint8Array> | undefined
  private ended = false

  constructor(sessionId: string) {
    this.headers = { 'mcp-session-id': sessionId }
    this.response = new Promise((resolve) => (this.respond = resolve))
  }

  send(message: JSONRPCMessage): void {
    this.write(`event: message\ndata: ${JSON.stringify(message)}\n\n`)
  }

  /** Shows clients and proxies that a silent response is still alive. */
  keepAlive(): void {
    this.write(': keepalive\n\n')
  }

  answer(message: JSONRPCMessage): void {
    if (this.stream) {
      this.send(message)
      return this.end()
    }
    this.ended = true
    this.respond(
      new Response(JSON.stringify(message), { headers: { ...this.headers, 'content-type': 'application/json' } }),
    )
  }

  end(): void {
    if (this.ended) return
    this.opened().close()
    this.ended = true
  }

  private write(text: string): void {
    if (!this.ended) this.opened().enqueue(Buffer.from(text))
  }

  private opened(): ReadableStreamDefaultController<Uint8Array> {
    if (this.stream) return this.stream
    const body = new ReadableStream<Uint8Array>({
      start: (controller) => void (this.stream = controller),
      cancel: () => void (this.ended = true),
    })
    this.respond(new Response(body, { headers: { ...this.headers, ...STREAM_HEADERS } }))
    return this.stream!
  }
}
