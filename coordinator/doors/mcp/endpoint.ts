import {
  createMcpHandler,
  INVALID_REQUEST,
  isInitializeRequest,
  isLegacyRequest,
  type JSONRPCMessage,
  type McpHttpHandler,
  parseJSONRPCMessage,
  SUPPORTED_PROTOCOL_VERSIONS,
} from '@modelcontextprotocol/server'
import type { Agent } from '../../agents/agent.ts'
import type { Fleet } from '../../fleet.ts'
import type { Exchange } from '../http/exchange.ts'
import { watchToolList } from './list-changes.ts'
import type { Reply } from './reply.ts'
import { FleetServer, instructionsFor } from './server.ts'
import { Session } from './session.ts'

const KEEP_ALIVE_MS = 15_000
/** Few clients end their sessions, so past this many the longest idle one goes. */
const MAX_SESSIONS = 1000

/** Streamable HTTP for one agent. Its sessions and its list changes are out of every other agent's reach. */
export class McpEndpoint {
  private readonly fleet: Fleet
  private readonly agent: Agent
  /** Serves the 2026 protocol, and a client of the 2025 one that opened no session. */
  private readonly stateless: McpHttpHandler
  /** Least recently used first. */
  private readonly sessions = new Map<string, Session>()
  private readonly stopWatching: () => void
  private readonly keepAlive: NodeJS.Timeout

  constructor(fleet: Fleet, agent: Agent) {
    this.fleet = fleet
    this.agent = agent
    this.stateless = createMcpHandler(async ({ requestInfo }) => {
      const isDiscovery = requestInfo?.headers.get('mcp-method') === 'server/discover'
      return new FleetServer(fleet, agent, isDiscovery ? await instructionsFor(fleet, agent) : undefined)
    })
    this.stopWatching = watchToolList(fleet, agent, () => this.announceChange())
    this.keepAlive = setInterval(() => this.sessions.forEach((session) => session.keepAlive()), KEEP_ALIVE_MS).unref()
  }

  /** `body` is that of a POST, parsed. Gives a response unless it answers through `reply`. */
  async serve(exchange: Exchange, body: unknown, reply: Reply): Promise<Response | void> {
    const request = exchange.context.req.raw
    const isOpening = (body as { method?: unknown } | undefined)?.method === 'initialize'
    if (isOpening && isInitializeRequest(body) && (await isLegacyRequest(request, body))) {
      return this.open(exchange, body as unknown as JSONRPCMessage, reply)
    }
    const sessionId = exchange.header('mcp-session-id')
    if (sessionId === undefined || Array.isArray(body)) return this.stateless.fetch(request, { parsedBody: body })

    const session = this.sessions.get(sessionId)
    if (!session) return reply.refuse(404, 'this session has ended; initialize a new one')
    this.sessions.delete(sessionId)
    this.sessions.set(sessionId, session)
    const version = exchange.header('mcp-protocol-version')
    if (version !== undefined && !SUPPORTED_PROTOCOL_VERSIONS.includes(version)) {
      return reply.refuse(
        400,
        `a session speaks one of the protocol versions ${SUPPORTED_PROTOCOL_VERSIONS.join(', ')}`,
      )
    }
    if (request.method === 'GET') return session.listen(reply)
    if (request.method === 'DELETE') return session.close().then(() => reply.acknowledge(200))
    const message = asMessage(body)
    return message ? session.post(message, reply) : reply.refuse(400, 'POST one JSON-RPC message', INVALID_REQUEST)
  }

  /** Ends its streams and cancels its calls. */
  async close(): Promise<void> {
    clearInterval(this.keepAlive)
    this.stopWatching()
    await Promise.all([this.stateless.close(), ...[...this.sessions.values()].map((session) => session.close())])
  }

  private async open({ outgoing }: Exchange, message: JSONRPCMessage, reply: Reply): Promise<void> {
    const server = new FleetServer(this.fleet, this.agent, await instructionsFor(this.fleet, this.agent))
    if (!this.makeRoom()) return reply.refuse(429, `this agent has ${MAX_SESSIONS} sessions, and all are in use`)
    const session = new Session()
    this.sessions.set(session.sessionId, session)
    server.onclose = () => void this.sessions.delete(session.sessionId)
    await server.connect(session)
    outgoing.setHeader('mcp-session-id', session.sessionId)
    session.post(message, reply)
  }

  private makeRoom(): boolean {
    if (this.sessions.size < MAX_SESSIONS) return true
    const idle = [...this.sessions.values()].find((session) => session.isIdle)
    void idle?.close()
    return idle !== undefined
  }

  private announceChange(): void {
    this.stateless.notify.toolsChanged()
    for (const session of this.sessions.values()) {
      void session.send({ jsonrpc: '2.0', method: 'notifications/tools/list_changed' })
    }
  }
}

function asMessage(body: unknown): JSONRPCMessage | undefined {
  try {
    return parseJSONRPCMessage(body)
  } catch {
    return undefined
  }
}
