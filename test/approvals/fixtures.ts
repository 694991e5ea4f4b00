import { startServer } from 'toolfleet'
import { onCleanup } from '../support/cleanup.ts'

const TOOLS = `
import { defineTool } from 'toolfleet/tools'
export const inject = ['tools', 'approval']
const output = { schema: { type: 'string' }, render: (_args, text) => [{ type: 'text', text }] }
export function apply(ctx) {
  ctx.tools.register(defineTool({
    name: 'deploy', description: 'Deploys.', output,
    parameters: { target: { type: 'string', required: true } },
    presentCall: ({ target }) => ({ card: 'generic', title: 'Deploy to ' + target }),
    execute: async ({ target }) => 'deployed ' + target,
  }))
  ctx.tools.register(defineTool({
    name: 'escalate', description: 'Asks while it runs.', output, parameters: {},
    execute: (_args, { agent, callId, signal }) =>
      ctx.approval.request({ agent, callId, signal, toolName: 'escalate', reason: 'needs root' }),
  }))
}`

export const APPROVAL_PROJECT = (config = {}) => ({
  'tools.mjs': TOOLS,
  'toolfleet.yaml': {
    pools: { default: { plugins: ['./tools.mjs'] } },
    scopes: { careful: { requireApproval: ['deploy'] } },
    ...config,
  },
})

export const tokenOf = (name) => `${name}-0123456789abcdef`

export const TOKENS = [
  { name: 'ann' },
  { name: 'bob' },
  { name: 'backend', delegate: true },
  { name: 'ops', operator: true },
].map((token) => ({ ...token, token: tokenOf(token.name) }))

export async function serveHttp(project, options = {}) {
  const server = await startServer(project.config, { port: 0, ...options })
  onCleanup(() => server.close())
  function send(name, request, body?, headers = {}) {
    const [method, path] = request.split(' ')
    return fetch(new URL(path, server.url), {
      method,
      headers: { authorization: `Bearer ${tokenOf(name)}`, 'content-type': 'application/json', ...headers },
      ...(body && { body: JSON.stringify(body) }),
    })
  }
  return {
    server,
    async ask(name, request, body?, headers?): Promise<{ status: number; body: any }> {
      const response = await send(name, request, body, headers)
      return { status: response.status, body: await response.json() }
    },
    /** The data of the first event of a new stream. */
    async nextEvent(name, topic) {
      let text = ''
      for await (const chunk of (await send(name, `GET /v1/events?topics=${topic}`)).body) {
        const data = /^data: (.*)\n/m.exec((text += Buffer.from(chunk).toString()))
        if (data) return JSON.parse(data[1])
      }
    },
  }
}
