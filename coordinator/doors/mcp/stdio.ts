import type { Readable, Writable } from 'node:stream'
import { type JSONRPCMessage, serializeMessage } from '@modelcontextprotocol/server'
import { StdioServerTransport, serveStdio } from '@modelcontextprotocol/server/stdio'
import { log } from '../../../shared/log.ts'
import type { Agent } from '../../agents/agent.ts'
import type { Fleet } from '../../fleet.ts'
import { Elicitation } from './elicitation.ts'
import type { McpConnection } from './index.ts'
import { watchToolList } from './list-changes.ts'
import { FleetServer, instructionsFor, maxMessageBytes } from './server.ts'

/** Results come from a pool in batches, and leave in one write, where the SDK would make a system call for each. */
class BatchingTransport extends StdioServerTransport {
  readonly ended: Promise<void>
  private readonly output: Writable
  private batch = ''
  private end!: () => void

  constructor(input: Readable, output: Writable, maxBufferSize: number) {
    super(input, output, { maxBufferSize })
    this.output = output
    this.ended = new Promise((resolve) => (this.end = resolve))
  }

  override async send(message: JSONRPCMessage): Promise<void> {
    const line = serializeMessage(message)
    if (this.batch === '') process.nextTick(() => this.flush())
    this.batch += line
  }

  override async close(): Promise<void> {
    await super.close()
    this.end()
  }

  flush(written?: () => void): void {
    this.output.write(this.batch, written)
    this.batch = ''
  }
}

export function serveStreams(fleet: Fleet, agent: Agent, input: Readable, output: Writable): McpConnection {
  const transport = new BatchingTransport(input, output, maxMessageBytes(fleet))
  const warn = (error: Error) => log().warn(`MCP: ${describeFault(error)}`)
  const elicitation = new Elicitation(fleet, agent)
  void transport.ended.then(() => elicitation.close())
  const handle = serveStdio(
    async () => {
      const server = new FleetServer(fleet, agent, await instructionsFor(fleet, agent), elicitation)
      server.onclose = watchToolList(fleet, agent, () => void server.sendToolListChanged().catch(warn))
      return server
    },
    { transport, onerror: warn },
  )
  return {
    ended: transport.ended,
    async close() {
      await new Promise(setImmediate)
      await handle.close()
      await new Promise<void>((resolve) => transport.flush(resolve))
    },
  }
}

function describeFault({ name, message }: Error): string {
  if (name === 'ZodError') return 'ignored a line that is not a JSON-RPC message'
  return message.startsWith('ReadBuffer exceeded')
    ? 'closing, because the client sent a message larger than limits.maxPayloadBytes'
    : message
}
