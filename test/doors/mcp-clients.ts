import { Client, StreamableHTTPClientTransport } from '@modelcontextprotocol/client'
import { StdioClientTransport } from '@modelcontextprotocol/client/stdio'
import { Client as V1Client } from '@modelcontextprotocol/sdk/client/index.js'
import { StdioClientTransport as V1Stdio } from '@modelcontextprotocol/sdk/client/stdio.js'
import { StreamableHTTPClientTransport as V1Http } from '@modelcontextprotocol/sdk/client/streamableHttp.js'
import { onCleanup } from '../support/cleanup.ts'
import { CLI } from '../support/cli.ts'

const v2 = { Client, Stdio: StdioClientTransport, Http: StreamableHTTPClientTransport }

/** The stock clients, and the protocol era that each is made to speak. */
export const CLIENTS = {
  'v1 client, 2025': { Client: V1Client, Stdio: V1Stdio, Http: V1Http, options: {} },
  'v2 client, 2025': { ...v2, options: { versionNegotiation: { mode: 'legacy' } } },
  'v2 client, 2026': { ...v2, options: { versionNegotiation: { mode: { pin: '2026-07-28' } } } },
}

export type Target =
  { cwd: string; args?: string[]; env?: Record<string, string> } | { url: string; token: string; headers?: object }

/** Connects to `/mcp` at a URL, or to a `toolfleet mcp` that it starts. */
export async function connectMcp(kind: string, target: Target, capabilities = {}) {
  const { Client, Stdio, Http, options } = CLIENTS[kind]
  /** The tools' names after each announced change, and whatever the client could not make sense of. */
  const heard = { lists: [] as string[][], errors: [] as Error[] }
  const onChanged = (_error, tools) => heard.lists.push(tools.map((tool) => tool.name))
  const client = new Client(
    { name: 'test', version: '1' },
    { ...options, capabilities, listChanged: { tools: { onChanged, debounceMs: 0 } } },
  )
  client.onerror = (error) => heard.errors.push(error)
  const transport =
    'url' in target
      ? new Http(new URL('/mcp', target.url), {
          requestInit: { headers: { authorization: `Bearer ${target.token}`, ...target.headers } },
        })
      : new Stdio({
          command: process.execPath,
          stderr: 'ignore',
          ...target,
          args: [CLI, 'mcp', ...(target.args ?? [])],
        })
  onCleanup(() => client.close())
  await client.connect(transport)
  const call = (name, args?, requestOptions?, _meta?) => {
    const params = { name, arguments: args, ...(_meta && { _meta }) }
    return Client === V1Client
      ? client.callTool(params, undefined, requestOptions)
      : client.callTool(params, requestOptions)
  }
  return { client, transport, call, heard }
}

export const INITIALIZE = {
  jsonrpc: '2.0',
  id: 'hello',
  method: 'initialize',
  params: { protocolVersion: '2025-11-25', capabilities: {}, clientInfo: { name: 'test', version: '1' } },
}

export const callRequest = (id, name, args: unknown = {}) => ({
  jsonrpc: '2.0',
  id,
  method: 'tools/call',
  params: { name, arguments: args },
})
export const cancelNote = (requestId) => ({ jsonrpc: '2.0', method: 'notifications/cancelled', params: { requestId } })
